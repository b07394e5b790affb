//! What the user asked for: flags, over the environment, over `.env`, over the defaults.

mod arguments;
mod env_file;
mod logging;
mod resolved;
mod variables;

pub use arguments::{TargetArgs, command_line};
pub use logging::start_logging;
pub use resolved::Settings;
pub use variables::{KEYS, Setting, Variables, parse_switch};
