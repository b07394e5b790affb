//! A fuzzing campaign on any [`shim_target::Target`]: its output [`Folder`], its [`seeds`],
//! the afl-fuzz instances that [`supervise`] runs, and what they found.

#![deny(unsafe_code)]

pub mod afl;
mod aliases;
mod cores;
pub mod files;
mod findings;
mod folder;
mod instance;
mod live;
mod log;
#[allow(unsafe_code)]
mod process;
mod queue;
mod rejections;
mod replay;
pub mod sanitizer;
pub mod screening;
pub mod seeds;
mod status;
mod supervise;

pub use findings::{Finding, FindingKind, Findings, Group, Review};
pub use folder::{Access, Claim, Description, Folder, History};
pub use instance::Instance;
pub use rejections::{DoubtfulRejection, doubtful_rejections};
pub use replay::{Replayer, Trial};
pub use status::Status;
pub use supervise::supervise;
