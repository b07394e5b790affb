//! `afl-shim fuzz`: a whole campaign.

pub mod args;
pub mod command;
pub mod opening;
pub mod progress;
pub mod stop;
pub mod summary;
pub mod watch;
