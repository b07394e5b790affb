//! Device registers, always accessed 32 bits at a time.

#[derive(Clone, Copy)]
pub struct Register(usize);

impl Register {
    pub const fn at(address: usize) -> Self {
        assert!(address >= 0xfe00_0000 && address <= 0xffff_fffc && address.is_multiple_of(4));
        Self(address)
    }

    pub const fn plus(self, bytes: usize) -> Self {
        Self::at(self.0 + bytes)
    }

    pub fn read(self) -> u32 {
        // SAFETY: `at` admits only aligned addresses among the peripherals, which boot.s maps.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: as for `read`; and no device is ever told to write to memory.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }

    /// Replaces the bits in `mask`.
    pub fn modify(self, mask: u32, value: u32) {
        self.write(self.read() & !mask | value);
    }
}
