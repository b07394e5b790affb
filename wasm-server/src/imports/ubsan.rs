//! The runtime of clang's `-fsanitize=undefined` and its kin, whose handlers a module imports.
//!
//! Each handler's first argument points to a record that starts with a source position and goes
//! on with the types involved. Its others are values, or pointers to those that need over 32 bits.

use shim_target::CrashKind;
use wasmparser::{FuncType, ValType};

use super::ubsan_casts;
use crate::engine::{Cause, Fault, Stop};
use crate::state::GuestMemory;

const PREFIX: &str = "__ubsan_handle_";
/// A file name, a line and a column.
const POSITION_BYTES: u32 = 12;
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

type Describe = fn(&Call<'_>) -> Option<String>;

/// Each handler's name, and what it says; `None` if its record cannot be read.
const HANDLERS: [(&str, Describe); 23] = [
    ("dynamic_type_cache_miss", |_| None),
    ("type_mismatch", bad_pointer),
    ("add_overflow", |call| overflow(call, "+")),
    ("sub_overflow", |call| overflow(call, "-")),
    ("mul_overflow", |call| overflow(call, "*")),
    ("negate_overflow", |call| Some(format!("-({}) does not fit {}", call.value(0, 1)?, call.type_name(0)?))),
    ("divrem_overflow", |call| match call.value(0, 2)?.as_str() {
        "0" | "-0" => Some("division by zero".to_owned()),
        _ => overflow(call, "/"),
    }),
    ("shift_out_of_bounds", |call| {
        let (value, distance) = (call.value(0, 1)?, call.value(1, 2)?);
        Some(format!("shift of {value} by {distance} places is out of range for {}", call.type_name(0)?))
    }),
    ("out_of_bounds", |call| Some(format!("index {} is out of bounds for {}", call.value(1, 1)?, call.type_name(0)?))),
    ("local_out_of_bounds", |_| Some("access outside an object".to_owned())),
    ("builtin_unreachable", |_| Some("__builtin_unreachable() was reached".to_owned())),
    ("missing_return", |_| Some("a function ended without returning its value".to_owned())),
    ("vla_bound_not_positive", |call| Some(format!("an array's variable length is {}", call.value(0, 1)?))),
    ("float_cast_overflow", |call| Some(format!("{} does not fit {}", call.value(0, 1)?, call.type_name(1)?))),
    ("load_invalid_value", |call| Some(format!("{} is no value of {}", call.value(0, 1)?, call.type_name(0)?))),
    ("implicit_conversion", |call| {
        let (from, to) = (call.type_name(0)?, call.type_name(1)?);
        Some(format!("conversion from {from} to {to} changed {} into {}", call.value(0, 1)?, call.value(1, 2)?))
    }),
    ("invalid_builtin", |_| Some("a builtin such as clz or ctz was given 0, or an assumption is false".to_owned())),
    ("nonnull_arg", null_argument),
    ("nullability_arg", null_argument),
    ("nonnull_return", |_| Some("null is returned by a function that promises not to".to_owned())),
    ("nullability_return", |_| Some("null is returned by a function that promises not to".to_owned())),
    ("pointer_overflow", |call| {
        Some(format!("pointer arithmetic from {:#x} gives {:#x}", call.argument(1)?, call.argument(2)?))
    }),
    ("alignment_assumption", |call| {
        Some(format!("{:#x} is not aligned to {} bytes, as was assumed", call.argument(1)?, call.argument(2)?))
    }),
];

/// A position in [`HANDLERS`], or past them for one that we know only by its prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler(u8);

impl Handler {
    const CHECK_CAST: Self = Self(0);

    pub fn of_import(name: &str) -> Option<Self> {
        let name = name.strip_prefix(PREFIX)?;
        let suffixes = ["_abort", "_minimal", "_v1"];
        Some(Self::named(suffixes.iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))))
    }

    pub fn named(name: &str) -> Self {
        Self(HANDLERS.iter().position(|(known, _)| *known == name).unwrap_or(HANDLERS.len()) as u8)
    }

    pub fn name(self) -> &'static str {
        HANDLERS.get(usize::from(self.0)).map_or("other", |(name, _)| name)
    }

    pub fn has_type(self, signature: &FuncType) -> bool {
        signature.results().is_empty() && signature.params().iter().all(|&ty| ty == ValType::I32)
    }

    /// All handlers but one are called only when something is wrong.
    pub fn call(self, memory: &GuestMemory<'_>, arguments: &[u64]) -> Result<(), Stop> {
        let call = Call { memory, arguments };
        let (kind, what) = if self == Self::CHECK_CAST {
            let Some(what) = ubsan_casts::check(&call) else {
                return Ok(());
            };
            (CrashKind::BadCast, what)
        } else {
            let what = HANDLERS.get(usize::from(self.0)).and_then(|(_, describe)| describe(&call));
            let failed = || format!("clang's check `{}` failed", self.name().replace('_', "-"));
            (CrashKind::UndefinedBehavior, what.unwrap_or_else(failed))
        };
        // The position of a `return` is an argument of its own.
        let position = call.argument(usize::from(self.name().ends_with("_return") && arguments.len() > 1));
        let message = match position.and_then(|position| call.position(position)) {
            Some(position) => format!("{position}: {what}"),
            None => what,
        };
        Err(Cause::Fault(Box::new(Fault::new(kind, message))).into())
    }
}

/// One call of a handler.
pub(super) struct Call<'a> {
    memory: &'a GuestMemory<'a>,
    arguments: &'a [u64],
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

    fn position(&self, address: u32) -> Option<String> {
        let [file, line, column] = [0, 4, 8].map(|offset| self.word(address.wrapping_add(offset)));
        let file = String::from_utf8_lossy(self.text(file.filter(|&file| file != 0)?)?);
        Some(format!("{file}:{}:{}", line?, column?))
    }

    /// An argument, of the type that a field points to.
    fn value(&self, field: u32, argument: usize) -> Option<String> {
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

pub(super) fn use_of_pointer(kind: u32) -> &'static str {
    USES.get(kind as usize & 0xff).unwrap_or(&"use of")
}

fn overflow(call: &Call<'_>, operator: &str) -> Option<String> {
    Some(format!("{} {operator} {} does not fit {}", call.value(0, 1)?, call.value(0, 2)?, call.type_name(0)?))
}

fn null_argument(call: &Call<'_>) -> Option<String> {
    Some(format!("argument {} is null, which its function forbids", call.field(POSITION_BYTES / 4)?))
}

fn bad_pointer(call: &Call<'_>) -> Option<String> {
    let (ty, details, address) = (call.type_name(0)?, call.field(1)?, call.argument(1)?);
    let (alignment, usage) = (1u32.checked_shl(details & 0xff)?, use_of_pointer(details >> 8));
    Some(match address {
        0 => format!("{usage} a null pointer to {ty}"),
        _ if address % alignment != 0 => {
            format!("{usage} {address:#x}, which lacks the alignment of {alignment} for {ty}")
        }
        _ => format!("{usage} {address:#x}, where there is too little room for {ty}"),
    })
}
