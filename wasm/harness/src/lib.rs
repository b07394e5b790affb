//! What the user asks for: a harness with its steps and roles, and the options of a run.

#![forbid(unsafe_code)]

mod checks;
mod file;
mod heap;
mod options;
mod role;
pub mod syntax;
pub mod typed;
pub mod ubsan;
mod value;

pub use checks::Checks;
pub use file::{Harness, Step};
pub use heap::{FAMILY, FunctionName, HeapFunction};
pub use options::{CheckChoice, Options};
pub use role::Role;
pub use value::{Operator, Value};
