//! The [`Target`] trait, which every back end implements, and the [`Outcome`] of one input.

#![forbid(unsafe_code)]

mod outcome;
mod seen;
mod target;
mod text;

pub use outcome::{Crash, CrashKind, Event, Frame, Outcome, Rejection, RejectionKind};
pub use seen::Seen;
pub use target::{
    Checked, Comparison, ComparisonSink, FIRST_FREE_BYTE, InputShape, Interrupter, MAX_INPUT_BYTES, RAN_BYTE, Relation,
    Scalar, Screened, Target,
};
pub use text::printable;
