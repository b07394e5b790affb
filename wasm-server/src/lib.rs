//! Runs a WebAssembly module on input after input, with edge coverage and exact reset.
//!
//! The modules are the stages: [`module`] loads, `harness` resolves the steps, [`instrument`]
//! rewrites, `engine` compiles, `session` sets up and runs, `state` reads coverage and resets,
//! and `verdict` says what a run's end means.

pub mod backend;
mod dictionary;
mod engine;
mod files;
mod harness;
mod imports;
pub mod inspect;
pub mod instrument;
pub mod module;
mod near_names;
mod options;
pub mod sanitizer;
pub mod serve;
mod session;
pub mod settings;
mod state;
mod target;
mod toolchain;
pub mod trace;
pub mod typed;
mod verdict;
mod wasi;

pub use harness::{Harness, Step, WasiSetup};
pub use imports::Role;
pub use options::{Engine, Options};
pub use session::Stopped;
pub use state::coverage::{FIRST_EDGE_BYTE, edges_hit};
pub use target::WasmTarget;
pub use toolchain::find_glue;

/// Runs `work` on a stack that holds a module's deepest calls.
///
/// Each run does this for itself, which maps a new stack unless the current one will do. So wrap
/// `main`, and each thread that runs many inputs.
pub fn with_large_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 20, 256 << 20, work)
}

/// Scrambles a word, as SplitMix64 does. Crash sites are made with it, so it never changes.
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
