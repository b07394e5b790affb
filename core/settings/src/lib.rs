//! What the user asked for: flags, over the environment, over `.env`, over the defaults.

#![forbid(unsafe_code)]

mod env_file;
mod flags;
mod keys;
pub mod logging;
mod setting;
mod values;
mod variables;

pub use flags::{Declaration, Declared, Flags, Named};
pub use keys::Keys;
pub use setting::Setting;
pub use values::{Switch, parse_switch, parse_within, switch};
pub use variables::Variables;
