//! WASI 0.2, served by the files, clock and random source of preview 1. No call reaches the host.

mod files;
mod http;
mod interfaces;
mod request;
mod streams;
mod system;

pub use interfaces::find;
pub use request::{METHODS, Request, SAMPLE_REQUEST};
pub use system::{HostFunction, System};
