//! Screening: afl-fuzz's pipes, not the engine, limit how many inputs are tried. So a custom mutator
//! in afl-fuzz has a second shim, the screener, try mutants beside the engine, and passes on only
//! those that do something new. afl-fuzz runs each of those itself before it keeps it.

#![forbid(unsafe_code)]

mod allowance;
mod checks;
mod checksums;
mod climb;
mod corpus;
mod cut_offs;
mod dead_ends;
mod equalities;
pub mod far;
mod fields;
mod filter;
mod first_input;
mod lengths;
pub mod library;
mod mutations;
mod novelty;
mod operands;
mod parts;
mod replacements;
mod reports;
mod runner;
pub mod screener;
mod search;
mod share;
mod signatures;
mod stretch;
mod text;
#[path = "../mutator/wire.rs"]
mod wire;

pub use first_input::find_first_input;
pub use reports::Archive;
pub use search::orders::{Order, Searcher};
pub use search::turns::{Search, SearchLimits};
