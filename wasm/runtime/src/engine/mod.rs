//! Wasmtime and wasmi behind one interface.

mod ahead;
#[allow(unsafe_code)]
pub mod cache;
pub mod code_units;
pub mod compiled;
pub mod handle;
mod js_strings;
#[allow(unsafe_code)]
pub mod mapped_memory;
mod merging;
mod part_code;
pub mod parts;
pub mod provider;
#[allow(unsafe_code)]
pub mod threads;
pub mod untouched;
#[allow(unsafe_code)]
pub mod wasmi;
#[allow(unsafe_code)]
pub mod wasmtime;
