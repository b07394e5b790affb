//! What the host, the hypervisor and the rebooter say to each other. Every end uses this one crate.
//!
//! The host sends a [`Request`] in a [`frame`] and waits for the [`Reply`]. The board never speaks first.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

mod bytes;
pub mod card;
pub mod frame;
mod message;
pub mod rebooter;
mod report;
mod state;
pub mod sweep;

pub use bytes::{MAX_PAYLOAD_BYTES, Payload};
pub use message::{Greeting, LogStatus, OnFault, Reply, Request, Run, RunSettings};
pub use report::{Breach, Changed, Ending, Exception, MAX_TRACE_STEPS, Report, Step, class};
pub use state::{
    CODE_ADDRESS, PAGE_BYTES, PAGE_WORDS, SCRATCH_ADDRESS, Scratch, Start, State, VECTOR_ADDRESS, digest, scramble,
};

/// Raised with any change to a message or to a start state.
pub const VERSION: u16 = 1;

/// The rate after a boot, and the one that both ends fall back to.
pub const BASE_BAUD: u32 = 115_200;

/// The rates that the board offers, fastest first.
pub const BAUD_RATES: [u32; 5] = [3_000_000, 2_000_000, 921_600, 460_800, BASE_BAUD];

/// The board returns to [`BASE_BAUD`] this long after a change of rate or a damaged frame,
/// unless a sound frame arrives first.
pub const BAUD_FALLBACK_MILLIS: u64 = 400;

/// A real board restarts itself when it has been stuck for this long.
pub const WATCHDOG_MILLIS: u64 = 4000;

/// A run that has not ended after this many instructions is pre-empted.
pub const STEP_BUDGET: u32 = 4096;

/// The cores that run guests. Core 0 serves the link.
pub const GUEST_CORES: core::ops::RangeInclusive<u8> = 1..=3;
