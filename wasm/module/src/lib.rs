//! Parses and validates a WebAssembly module. It never changes afterwards.

#![forbid(unsafe_code)]

pub mod atomics;
mod changes;
mod features;
mod host_throws;
pub mod libraries;
mod load;
mod mix;
mod module;
pub mod operators;
mod parse;
mod string_builtins;
mod survey;
mod switches;
pub mod types;
mod used_features;

pub use changes::{ObjectWrite, Segment};
pub use features::{Engine, MissingFeature, explain_invalid, features_of};
pub use load::read_binary;
pub use mix::mix;
pub use module::{Export, ExportId, Import, Module, PAGE_BYTES, position_of_export, reach};
pub use shim_settings::{files, suggest};
pub use string_builtins::StringBuiltin;
pub use switches::Ways;
