//! Reads the arguments of one of clang's handlers.

use wasm_wasi::LinearMemory;

use crate::state::guest_memory::GuestMemory;

/// A file name, a line and a column.
pub const POSITION_BYTES: u32 = 12;
const LONGEST_TEXT: usize = 1000;
/// What the program was doing with a pointer, in clang's numbering.
const USES: [&str; 12] = [
    "load of",
    "store to",
    "reference to",
    "member access within",
    "member call on",
    "constructor call on",
    "downcast of",
    "downcast of",
    "upcast of",
    "cast to a virtual base of",
    "_Nonnull binding to",
    "dynamic_cast or typeid of",
];

/// One call of a handler.
pub struct Call<'a> {
    pub memory: &'a GuestMemory<'a>,
    pub arguments: &'a [u64],
}

impl Call<'_> {
    pub fn argument(&self, position: usize) -> Option<u32> {
        self.arguments.get(position).map(|&argument| argument as u32)
    }

    pub fn word(&self, address: u32) -> Option<u32> {
        self.memory.read_number(address, 4).ok().map(|word| word as u32)
    }

    pub fn text(&self, address: u32) -> Option<&[u8]> {
        let room = self.memory.len().checked_sub(address as usize)?;
        self.memory.read(address, room.min(LONGEST_TEXT)).ok()?.split(|&byte| byte == 0).next()
    }

    /// One of the words that follow the position in the record.
    pub fn field(&self, position: u32) -> Option<u32> {
        self.word(self.argument(0)?.checked_add(POSITION_BYTES + 4 * position)?)
    }

    /// Of the type that a field points to. It comes in quotes.
    pub fn type_name(&self, field: u32) -> Option<String> {
        Some(String::from_utf8_lossy(self.text(self.field(field)?.checked_add(4)?)?).into_owned())
    }

    pub fn position(&self, address: u32) -> Option<String> {
        let [file, line, column] = [0, 4, 8].map(|offset| self.word(address.wrapping_add(offset)));
        let file = String::from_utf8_lossy(self.text(file.filter(|&file| file != 0)?)?);
        Some(format!("{file}:{}:{}", line?, column?))
    }

    /// An argument, of the type that a field points to.
    pub fn value(&self, field: u32, argument: usize) -> Option<String> {
        const INTEGER: u32 = 0;
        const FLOAT: u32 = 1;
        let descriptor = self.word(self.field(field)?)?;
        let (kind, details) = (descriptor & 0xffff, descriptor >> 16);
        let width = if kind == FLOAT { details } else { 1u32.checked_shl(details >> 1)? };
        let argument = self.argument(argument)?;
        let bits = match width {
            1..=32 => argument.into(),
            64 | 128 => {
                let bytes = self.memory.read(argument, width as usize / 8).ok()?;
                bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
            }
            _ => return None,
        };
        Some(match (kind, width) {
            (INTEGER, _) if details & 1 == 1 => ((bits << (128 - width)) as i128 >> (128 - width)).to_string(),
            (INTEGER, _) => bits.to_string(),
            (FLOAT, 32) => f32::from_bits(bits as u32).to_string(),
            (FLOAT, 64) => f64::from_bits(bits as u64).to_string(),
            _ => "a value".to_owned(),
        })
    }
}

pub fn use_of_pointer(kind: u32) -> &'static str {
    USES.get(kind as usize & 0xff).unwrap_or(&"use of")
}
