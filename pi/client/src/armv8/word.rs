//! An instruction word, and what the architecture says of it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Every Armv8.0 processor with floating point and CRC-32, as the Cortex-A72, runs it at EL1.
    Valid,
    /// Every one treats it as undefined.
    Unallocated,
    /// Part of the optional cryptographic extension, which QEMU has and a Pi 4 lacks.
    Crypto,
    /// The architecture leaves a choice, such as for a load that writes back to its own target.
    Unpredictable,
    /// A system register or operation, or a debug instruction: it depends on the processor.
    System,
}

#[derive(Clone, Copy)]
pub struct Word(pub u32);

impl Word {
    pub fn bits(self, high: u32, low: u32) -> u32 {
        self.0 >> low & (u32::MAX >> (31 - high + low))
    }

    pub fn bit(self, place: u32) -> bool {
        self.0 >> place & 1 == 1
    }
}

pub fn valid_if(is_valid: bool) -> Status {
    if is_valid { Status::Valid } else { Status::Unallocated }
}

pub fn valid_unless_open(is_valid: bool, is_open: bool) -> Status {
    if is_valid && is_open { Status::Unpredictable } else { valid_if(is_valid) }
}
