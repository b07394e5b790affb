//! A fuzzing campaign on any [`shim_target::Target`]: its output [`Folder`], its [`seeds`],
//! the afl-fuzz instances that [`supervise`] runs, and what they found.

#![deny(unsafe_code)]

pub mod afl;
mod aliases;
mod cores;
mod corpus_check;
pub mod files;
mod findings;
mod folder;
mod instance;
mod live;
mod log;
#[allow(unsafe_code)]
mod process;
mod queue;
mod record;
mod rejections;
mod review;
pub mod same_bug;
pub mod screening;
pub mod seeds;
mod status;
mod supervise;

pub use corpus_check::CorpusCheck;
pub use findings::{FiledInput, FindingKind, Findings, Tally};
pub use folder::{Access, Claim, Folder, History};
pub use instance::Instance;
pub use record::{Fault, State};
pub use rejections::{DoubtfulRejection, doubtful_rejections};
pub use review::{Bug, GLANCE, Review, Verdicts};
pub use status::Status;
pub use supervise::supervise;
