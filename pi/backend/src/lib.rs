//! The Raspberry Pi 4 as a kind of target, and the `afl-shim pi` tools.

#![forbid(unsafe_code)]

mod backend;
mod commands;
mod coverage;
mod diff;
mod exec;
mod kind;
mod logs;
mod news;
mod options;
mod reboot;
mod score;
mod stored;
mod sweep;

pub use kind::Boards;
