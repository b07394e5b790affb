//! The host's end of a Raspberry Pi 4 that runs hv-firmware, or of QEMU standing in for one.
//!
//! Bytes pass over a [`Wire`]. A link turns them into exchanges that survive noise, a [`Board`]
//! adds recovery from silence, and a [`PiTarget`] turns its reports into coverage for AFL++.

#![deny(unsafe_code)]

pub mod armv8;
mod board;
mod connect;
pub mod diff;
pub mod disassembly;
pub mod emulator;
pub mod explain;
pub mod features;
pub mod inputs;
mod kernel;
mod link;
pub mod logs;
pub mod mutator;
pub mod plot;
mod rebooter;
pub mod score;
pub mod self_test;
mod serial;
#[allow(unsafe_code)]
mod spawn;
pub mod sweep;
mod target;
mod wire;

pub use board::{Answer, BOOT_TIME, Board, Notify, PowerSwitch, Recovery};
pub use connect::{Connection, Place};
pub use link::Traffic;
pub use rebooter::Rebooter;
pub use serial::Serial;
pub use target::{Guidance, PiTarget};
pub use wire::Wire;
