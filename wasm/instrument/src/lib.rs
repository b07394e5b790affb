//! The wasm-to-wasm pass that serves both engines.
//!
//! It only appends to each index space, so every original instruction keeps its bytes, and a
//! function is rewritten by inserting code between them: [`edges`] counts branches, [`accesses`]
//! marks what is written, [`sites`] ties traps to the original, and [`comparisons`] logs operands.
//! [`helpers`] adds the functions that those and the host call.

#![forbid(unsafe_code)]

mod accesses;
mod additions;
mod body;
mod checker;
mod checks;
mod checks_runtime;
pub mod comparison_log;
mod comparisons;
mod edges;
mod emit;
mod facts;
mod helpers;
pub mod layout;
mod linked;
mod linked_helpers;
mod pass;
mod plan;
mod rewriter;
pub mod shadow;
mod site_table;
mod sites;

pub use additions::constant;
pub use pass::{Instrumented, instrument};
pub use plan::InstrumentPlan;
