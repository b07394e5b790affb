//! The Raspberry Pi 4 as a kind of target, and the `afl-shim pi` tools.

pub mod backend;
pub mod commands;
pub mod diff;
pub mod exec;
pub mod logs;
pub mod news;
pub mod options;
pub mod reboot;
pub mod score;
pub mod sweep;
