//! The wasm-to-wasm pass that serves both engines.
//!
//! It only appends to each index space, so nearly every original instruction keeps its bytes, and a
//! function is rewritten by inserting code between them: [`edges`] counts branches, [`accesses`], [`tables`] and
//! [`objects`] record what is written, [`sites`] ties traps to the original, and [`comparisons`] logs operands.
//! [`legacy_exceptions`] and [`atomics`] translate what the engines lack.
//! [`helpers`] adds the functions that those and the host call. A large module is split into a [`skeleton`] and [`parts`].

#![forbid(unsafe_code)]

mod accesses;
mod additions;
mod atomics;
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
mod labels;
pub mod layout;
mod legacy_exceptions;
mod legacy_tries;
mod linked;
mod linked_helpers;
mod objects;
mod part;
pub mod parts;
mod pass;
mod plan;
mod rewriter;
pub mod shadow;
pub mod site_table;
mod sites;
mod skeleton;
mod structure;
mod tables;
mod thread_helpers;
mod undo_log;

pub use additions::constant;
pub use pass::{Instrumented, instrument};
pub use plan::InstrumentPlan;
