//! How one input ended.

use serde::{Deserialize, Serialize};

use crate::frame::{Frame, Related};
use crate::kinds::{CrashKind, RejectionKind};

/// How one input ended. Text in it may come from the target: escape it before showing it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Ok,
    Rejected(Rejection),
    Crash(Box<Crash>),
    Hang,
    Goal,
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Rejected(_) => "rejected",
            Self::Crash(_) => "crash",
            Self::Hang => "hang",
            Self::Goal => "goal",
        }
    }

    pub fn kind(&self) -> Option<&str> {
        match self {
            Self::Rejected(rejection) => Some(rejection.kind.name()),
            Self::Crash(crash) => Some(crash.kind.name()),
            Self::Ok | Self::Hang | Self::Goal => None,
        }
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Rejected(rejection) => Some(&rejection.message),
            Self::Crash(crash) => Some(&crash.message),
            Self::Ok | Self::Hang | Self::Goal => None,
        }
    }

    /// Whether nothing but its coverage can make such a run of interest.
    pub fn is_ordinary(&self) -> bool {
        match self {
            Self::Ok => true,
            Self::Rejected(rejection) => !rejection.kind.is_doubtful(),
            Self::Crash(_) | Self::Hang | Self::Goal => false,
        }
    }

    pub fn is_finding(&self) -> bool {
        matches!(self, Self::Crash(_) | Self::Hang)
    }
}

/// The input was turned down, which is no fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: RejectionKind,
    /// For a kind whose name starts with `unknown-`, exactly the name of what is unknown.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    pub kind: CrashKind,
    /// What the target said as it stopped, or else what happened. A source position in it reads `file:line`.
    pub message: String,
    /// With `kind`, tells one place of crashing from another. The same in every run.
    pub site: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// The stand-ins that this run called and that only return 0, any of which may be the true cause.
    pub stubs: Vec<String>,
    /// Earlier events that led to it.
    pub related: Vec<Related>,
}
