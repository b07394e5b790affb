//! A JavaScript harness as a back end.

mod backend;
mod copy;
mod reproducer;
mod subject;

pub use backend::JavaScriptBackend;
pub use copy::stored_harness;
