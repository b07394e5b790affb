//! The host's work on a running instance: reading its coverage, timing it, and resetting it.

pub mod counters;
pub mod coverage;
pub mod guest_memory;
pub mod marks;
#[allow(unsafe_code)]
pub mod scratch;
pub mod stop_flag;
#[allow(unsafe_code)]
pub mod vectors;
