//! Makes a [`shim_target::Target`] look like an instrumented native program to AFL++'s tools.
//!
//! Call [`act_as_decoy_if_asked`] first thing in `main`, and then [`serve`].

#![deny(unsafe_code)]

mod arguments;
mod checks;
mod cmplog;
mod decoy;
mod environment;
mod errors;
mod forkserver;
mod handshake;
mod hangs;
mod input;
mod one_shot;
mod pipes;
mod recheck;
mod rehearsals;
#[allow(unsafe_code)]
mod segment;
mod serve;
mod session;
#[allow(unsafe_code)]
mod system;
mod time_share;

pub use arguments::{escape_argument, unescape_argument};
pub use decoy::act_as_decoy_if_asked;
pub use environment::{instance_folder, is_target_of_afl, under_afl};
pub use errors::show;
pub use serve::serve;
pub use session::{ExtraRuns, Service};
