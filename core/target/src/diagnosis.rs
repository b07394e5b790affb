//! One run as people are told of it, in terms that suit any target.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::frame::{Frame, Related};
use crate::outcome::Outcome;

/// All that a target can say about one run. Any text in it may come from the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub outcome: Outcome,
    /// The outcome's own message, or where a hang spins.
    pub message: Option<String>,
    /// Of a crash or a hang, innermost first. It starts in the user's code.
    pub stack: Vec<Frame>,
    /// The library function that the first frame of `stack` had called, such as `memcpy`.
    pub called: Option<String>,
    pub related: Vec<Related>,
    /// What tells this fault from others. It means nothing unless the outcome is a finding.
    pub evidence: Evidence,
    /// Whether the fault shows only with a check that other builds or options may lack.
    pub needs_check: bool,
    /// Whether the target was called in a way that we guessed, so that the fault may be the call's.
    pub is_call_guessed: bool,
    /// A failed check that came before the fault, and may be its cause.
    pub earlier_fault: Option<String>,
    /// Why a fault could have passed unseen in this run.
    pub unchecked: Option<String>,
    /// What the user can do to settle a rejection that may hide a bug.
    pub advice: Option<String>,
    /// The input as the values that the target reads from it, if it is no plain string of bytes.
    pub arguments: Option<Vec<String>>,
    /// What the last call returned.
    pub results: Vec<String>,
    /// The end of what the target printed.
    pub output: String,
    /// The stand-ins that the run called and that only return 0.
    pub stubs: Vec<String>,
    pub edges: usize,
    pub elapsed: Duration,
}

impl Diagnosis {
    /// Holds only what the outcome itself says.
    pub fn of(outcome: Outcome, elapsed: Duration) -> Self {
        Self {
            message: outcome.message().map(str::to_owned),
            stack: Vec::new(),
            called: None,
            related: Vec::new(),
            evidence: Evidence {
                family: outcome.kind().unwrap_or(outcome.name()).to_owned(),
                label: String::new(),
                locus: Locus::Stack(Vec::new()),
            },
            needs_check: false,
            is_call_guessed: false,
            earlier_fault: None,
            unchecked: None,
            advice: None,
            arguments: None,
            results: Vec::new(),
            output: String::new(),
            stubs: Vec::new(),
            edges: 0,
            elapsed,
            outcome,
        }
    }

    /// The last `most` lines of the output.
    pub fn last_lines(&self, most: usize) -> Vec<String> {
        let lines: Vec<_> = self.output.lines().collect();
        lines[lines.len().saturating_sub(most)..].iter().map(|&line| line.to_owned()).collect()
    }
}

/// The facts from which two faults are judged to be the same bug or not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// The kind, or one name for the several kinds in which the same mistake can end.
    pub family: String,
    /// The part of the message that no input can change, such as an assertion's position.
    pub label: String,
    pub locus: Locus,
}

/// Where a fault lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Locus {
    /// At the innermost of these calls, or in one of its callers.
    Stack(Vec<(Frame, Blame)>),
    /// In whichever of these calls recur, innermost first.
    Recursion(Vec<Frame>),
    /// In the loop that starts here.
    Loop(Frame),
}

/// How far a function on a stack answers for the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// It belongs to the language's own library.
    Library,
    /// It acts for its callers, as a `fatal` or a small accessor does, so each of them may have a bug of its own.
    Helper,
    Own,
}
