//! WebAssembly as a back end: its flags, `inspect`, names and lines for its stacks, and second opinions.

#![forbid(unsafe_code)]

mod backend;
mod blame;
pub mod coverage;
pub mod flags;
mod inspect;
mod kind;
mod label;
mod opinions;
mod probes;
mod runner;
mod settings;
mod spin;
mod symbols;

pub use backend::ModuleBackend;
pub use kind::Modules;
pub use runner::ModuleRunner;
pub use settings::Settings;
