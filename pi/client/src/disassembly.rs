//! What yaxpeax-arm makes of an instruction word.

use std::hash::{Hash, Hasher};

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode};

use crate::inputs;

/// Above the number of opcodes.
pub const OPCODE_LIMIT: usize = 1024;

pub fn decode(word: u32) -> Option<Instruction> {
    let bytes = word.to_le_bytes();
    let instruction = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok()?;
    (instruction.opcode != Opcode::Invalid).then_some(instruction)
}

pub fn text(word: u32) -> String {
    decode(word).map_or("(unallocated)".to_owned(), |instruction| instruction.to_string())
}

/// The word's bytes in memory order, as `pi exec` takes them, and then its text.
pub fn line(word: u32) -> String {
    format!("{}  {}", inputs::to_hex(&word.to_le_bytes()), text(word))
}

/// The number of the word's opcode; 0 if it has none. What some opcodes carry, such as the
/// condition of a branch, is left out.
pub fn opcode_number(word: u32) -> u16 {
    /// A discriminant gives its number only to a hasher.
    struct Number(u64);
    impl Hasher for Number {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = u16::from_ne_bytes(bytes.try_into().expect("Opcode is repr(u16)")).into();
        }
        fn finish(&self) -> u64 {
            self.0
        }
    }
    let opcode = decode(word).map_or(Opcode::Invalid, |instruction| instruction.opcode);
    let mut number = Number(0);
    std::mem::discriminant(&opcode).hash(&mut number);
    number.finish() as u16
}

/// The name that goes with [`opcode_number`].
pub fn opcode_name(word: u32) -> String {
    decode(word).map_or("(unallocated)".to_owned(), |instruction| {
        let name = format!("{:?}", instruction.opcode).to_lowercase();
        name.split('(').next().unwrap_or_default().to_owned()
    })
}
