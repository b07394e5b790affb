//! An AFL++ custom mutator that knows where the fields of an A64 instruction lie.

mod fields;
// `build.rs` compiles this file by itself. It is a module only so that lints reach it.
#[cfg(test)]
#[allow(unsafe_code, clippy::duplicate_mod)]
mod plugin;

pub use fields::{LEADS_FILE, Mutator};

/// The shared library, for `AFL_CUSTOM_MUTATOR_LIBRARY`.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mutator.so"));
