//! What the user asked for: flags, over the environment, over `.env`, over the defaults.

#![forbid(unsafe_code)]

mod env_file;
pub mod logging;
mod variables;

pub use variables::{KEYS, Setting, Variables, parse_switch};
