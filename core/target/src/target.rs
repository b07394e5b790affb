//! What every back end implements in order to be fuzzed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::outcome::{Crash, Outcome, Rejection};
use crate::seen::SeenCoverage;

/// AFL++'s own limit on an input.
pub const MAX_INPUT_BYTES: usize = 1 << 20;

/// The map byte that a target sets to 1 in every run, since AFL++ refuses an empty map.
/// Byte 0 stays unused: AFL++'s tools give it meanings of their own.
pub const RAN_BYTE: usize = 1;

/// The first map byte that a target may use as it likes.
pub const FIRST_FREE_BYTE: usize = 2;

/// Stops the run in progress, which then ends as [`Outcome::Hang`]. Does nothing between runs.
pub type Interrupter = Arc<dyn Fn() + Send + Sync>;

/// Something that runs inputs and reports their coverage.
///
/// An `Err` means that the target itself is broken (bad code, a lost link), and is never a finding.
///
/// No method has a default, so a wrapper cannot drop one in silence. A target names what it lacks with
/// [`without!`](crate::without).
pub trait Target {
    /// The bytes of coverage map that a run may write. Known before [`Target::prepare`].
    fn map_size(&self) -> usize;

    /// Does the slow part of starting, such as compiling and set-up. Call it before the first run.
    fn prepare(&mut self) -> Result<()>;

    /// Does the work for `input` that must not count against AFL++'s clock. Callers that keep
    /// a clock call it just before running the same input; others may leave it out.
    fn settle(&mut self, input: &[u8]) -> Result<()>;

    /// Whether [`Target::settle`] does the whole run, so that no clock need watch what follows.
    fn runs_when_settling(&self) -> bool;

    /// Runs one input. `map` holds [`Target::map_size`] zeros on entry, and the coverage on return.
    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome>;

    /// As [`Target::run`], but may leave the map empty where the run is no finding and not new to
    /// `seen`. That is most runs.
    fn run_screened(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened>;

    /// A copy that starts each run from the state which `inputs` leave when they run in a row, if the target can make
    /// one. It may be quicker, and it may be wrong. The two share their time limit.
    fn warmed_up(&mut self, inputs: &[&[u8]]) -> Result<Option<Box<dyn Target>>>;

    /// How often a run has had to stop and load more of the target's code. `None` if all is loaded beforehand.
    fn code_loads(&self) -> Option<u64>;

    /// Whether [`Target::check`] can see faults that [`Target::run`] cannot.
    fn adds_checks(&self) -> bool;

    /// As [`Target::prepare`], for a target that will be asked to [`Target::check`].
    fn prepare_checks(&mut self) -> Result<()>;

    /// Runs one input under the checks that are too slow for every run. It gives no coverage.
    fn check(&mut self, input: &[u8]) -> Result<Checked>;

    /// Changes the time after which a run is a hang, if the target can.
    fn set_timeout(&mut self, timeout: Duration);

    /// As [`Target::prepare`], for a target that will be asked to [`Target::run_comparing`].
    fn prepare_comparing(&mut self) -> Result<()>;

    /// As [`Target::run`], and reports the comparisons that the run made.
    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome>;

    /// A handle for stopping runs from another thread. Valid for the target's whole life.
    fn interrupter(&self) -> Interrupter;

    /// How far the latest run was from each value that it is wanted to reach, as far as it got.
    fn distances(&self) -> &[f64];

    /// Tokens worth splicing into inputs, the most promising first.
    fn dictionary(&self) -> Vec<Vec<u8>>;

    fn input_shape(&self) -> InputShape;
}

/// A target in another process, which can screen there.
pub trait FarTarget {
    fn target(&mut self) -> &mut dyn Target;

    /// Carries one of the screener's messages to the search beside the target, and gives the answer.
    fn ask_search(&mut self, message: &[u8]) -> Result<Vec<u8>>;
}

/// What [`Target::run_screened`] has to say of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Screened {
    /// Nothing is new. The map is still empty.
    Ordinary,
    /// Nothing is new, but this rejection may hide a bug and must be counted. The map is still empty.
    Doubtful(Rejection),
    /// The map holds the run's coverage.
    Notable(Outcome),
    /// It crashed with the same stack as a run that was [`Screened::Notable`], and hit no edge that such crashes had
    /// not. The map is still empty.
    KnownCrash,
    /// It reached [`SeenCoverage::most_turns`]. The map holds its coverage so far.
    CutOff,
}

impl Screened {
    /// Of a run that is no finding, and whose coverage is not new.
    #[inline]
    pub fn with_no_news(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Rejected(rejection) if rejection.kind.is_doubtful() => Self::Doubtful(rejection),
            _ => Self::Ordinary,
        }
    }
}

/// How a run under the checks ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checked {
    /// No check failed. The input may still crash in an ordinary run.
    Passed,
    Failed(Box<Crash>),
    /// The time limit came first, so the rest of the run is unchecked.
    TooSlow,
}

/// How a target reads its input, for those who make or show inputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputShape {
    Bytes,
    /// These little-endian values in order, then free bytes if `tail` is set.
    Typed {
        fields: Vec<Scalar>,
        tail: bool,
    },
    /// Any bytes, read as one value of this form. Only a mutator in the target's own process has a use for it.
    #[serde(skip)]
    Nested(Arc<Form>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    I32,
    I64,
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}

/// Receives the comparisons of one run, in order.
pub trait ComparisonSink {
    /// `site` names the comparing instruction, and is the same in every run.
    fn record(&mut self, site: u32, comparison: Comparison<'_>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison<'a> {
    /// The operands' bits, zero-extended from `bytes` (1, 2, 4 or 8).
    Numbers { left: u64, right: u64, bytes: u8, relation: Relation, float: bool },
    /// The starts of two byte strings, at most 32 bytes of each.
    Bytes { left: &'a [u8], right: &'a [u8] },
}

/// What a comparison asks of its left operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}
