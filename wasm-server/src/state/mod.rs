//! The host's work on a running instance: reading its coverage, timing it, and resetting it.

mod clock;
pub mod counters;
pub mod coverage;
mod guest_memory;
mod marks;
mod scratch;
mod snapshot;
mod vectors;

pub use clock::{Clock, ClockHandle};
pub use guest_memory::{GuestMemory, OutOfBounds};
pub use scratch::Scratch;
pub use snapshot::Snapshot;
