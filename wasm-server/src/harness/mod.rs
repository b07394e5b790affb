//! What a module is fed: a harness is read ([`file`]), its steps are parsed ([`syntax`]) and
//! resolved against the module once ([`resolve`]), and the result runs for each input ([`run`]).

mod allocator;
mod file;
mod program;
mod resolve;
mod run;
mod short_forms;
mod syntax;
mod value;

pub use file::{Harness, Step, WasiSetup};
pub use program::Program;
pub use run::{Ending, Interpreter};
pub use value::Value;
