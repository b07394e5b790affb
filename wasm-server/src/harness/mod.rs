//! What a module is fed: a harness is read ([`file`]), its steps are parsed ([`syntax`]) and
//! resolved against the module once ([`resolve`]), and the result runs for each input ([`run`]).

pub mod allocator;
mod file;
mod program;
mod resolve;
mod run;
pub mod short_forms;
mod syntax;
mod tracing;
mod value;

pub use file::{Harness, Step, WasiSetup};
pub use program::Program;
pub use run::{Ending, Interpreter, StepFault};
pub use syntax::quoted;
pub use value::Value;
