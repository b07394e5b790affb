//! The [`Target`] trait, which every back end implements, and the [`Outcome`] of one input.

#![forbid(unsafe_code)]

mod backend;
pub mod coverage;
mod diagnosis;
mod form;
mod frame;
mod kinds;
mod outcome;
mod runner;
mod seen;
mod target;
pub mod text;
mod trial;
mod without;

pub use backend::{Agreement, Backend, Description, Opinion, Reporter, ShimSetup, Traits};
pub use diagnosis::{Blame, Diagnosis, Evidence, Locus};
pub use form::{Form, Part};
pub use frame::{Frame, Related};
pub use kinds::{CrashKind, RejectionKind, Signal};
pub use outcome::{Crash, Outcome, Rejection};
pub use runner::{ActiveChecks, MAX_REPLAY_BYTES, Observations, Probe, Runner, SOME_MEMORY_CHECK};
pub use seen::SeenCoverage;
pub use target::{
    Checked, Comparison, ComparisonSink, FIRST_FREE_BYTE, FarTarget, InputShape, Interrupter, MAX_INPUT_BYTES,
    RAN_BYTE, Relation, Scalar, Screened, Target,
};
pub use trial::Trial;
