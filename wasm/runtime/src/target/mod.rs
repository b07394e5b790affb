//! A module and its harness as a target.

pub mod checked;
mod known_crashes;
pub mod loaded;
pub mod probes;
mod warm;
pub mod wasm_target;
