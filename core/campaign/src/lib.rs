//! Starts afl-fuzz on any target, and watches it.

#![deny(unsafe_code)]

pub mod afl;
mod aliases;
mod cores;
mod live;
mod log;
#[allow(unsafe_code)]
mod process;
pub mod seeds;
mod status;
mod supervise;

pub use status::Status;
pub use supervise::supervise;
