//! What a back end needs to take part in the command line.

#![forbid(unsafe_code)]

pub mod shell;
pub mod terminal;
mod verdict;

pub use verdict::Verdict;
