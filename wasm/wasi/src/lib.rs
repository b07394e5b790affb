//! WASI preview 1, wholly in memory: no call reaches the host's files, network, clock or randomness.
//!
//! The libraries for it are built on real descriptors and cannot be reset between inputs. Here a
//! reset copies a few words, and the tree of files only if it was changed.

#![forbid(unsafe_code)]

pub mod abi;
mod calls;
mod descriptor;
mod descriptors;
mod dialect;
mod exchange;
mod memory;
mod posix;
pub mod setup;
pub mod state;
mod tree;

pub use calls::Halt;
pub use dialect::Dialect;
pub use memory::{LinearMemory, OutOfBounds};
pub use posix::{CURRENT_DIRECTORY, StatLayout};
