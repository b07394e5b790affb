//! A harness's steps: resolved once against the module, and then carried out for each input.

pub mod program;
pub mod resolve;
pub mod run;
pub mod tracing;
