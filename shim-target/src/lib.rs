//! The [`Target`] trait, which every back end implements, and the [`Outcome`] of one input.

#![forbid(unsafe_code)]

mod backend;
mod diagnosis;
mod outcome;
mod runner;
mod seen;
pub mod shell;
mod target;
mod text;
mod trial;

pub use backend::{Agreement, Backend, Description, Opinion, Reporter, ShimSetup, Traits};
pub use diagnosis::{Blame, Diagnosis, Evidence, Locus, Place, Related};
pub use outcome::{Crash, CrashKind, Event, Frame, Outcome, Rejection, RejectionKind};
pub use runner::{ActiveChecks, MAX_REPLAY_BYTES, Observations, Probe, Runner, SOME_MEMORY_CHECK};
pub use seen::Seen;
pub use target::{
    Checked, Comparison, ComparisonSink, FIRST_FREE_BYTE, InputShape, Interrupter, MAX_INPUT_BYTES, RAN_BYTE, Relation,
    Scalar, Screened, Target,
};
pub use text::{count, one_line, printable, with_commas};
pub use trial::Trial;
