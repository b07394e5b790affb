//! One run as people are told of it, in terms that suit any target.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::outcome::Outcome;

/// All that a target can say about one run. Any text in it may come from the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub outcome: Outcome,
    /// The outcome's own message, or where a hang spins.
    pub message: Option<String>,
    /// Of a crash or a hang, innermost first. It starts in the user's code.
    pub stack: Vec<Place>,
    /// The library function that the first frame of `stack` had called, such as `memcpy`.
    pub called: Option<String>,
    pub related: Vec<Related>,
    /// What tells this fault from others. It means nothing unless the outcome is a finding.
    pub evidence: Evidence,
    /// Whether the fault shows only with a check that other builds or options may lack.
    pub needs_check: bool,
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

/// An earlier event that led to a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    /// What happened to the memory in question: "allocated" or "freed".
    pub what: String,
    /// Empty if the harness did it.
    pub stack: Vec<Place>,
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
    Stack(Vec<(Place, Blame)>),
    /// In whichever of these calls recur, innermost first.
    Recursion(Vec<Place>),
    /// In the loop that starts here.
    Loop(Place),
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

/// One frame of a stack. Each target fills in what it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The function's number, where functions have numbers.
    pub function: Option<u32>,
    pub name: Option<String>,
    /// Of the instruction, from the start of the target's code.
    pub offset: Option<u32>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// An inlined function has the number and the offset of the function that holds it.
    pub inlined: bool,
}

impl Place {
    /// As in "src/parse.c:12:7".
    pub fn source(&self) -> Option<String> {
        let numbers = self.line.iter().chain(self.line.and(self.column.as_ref()));
        Some(numbers.fold(self.file.clone()?, |text, number| format!("{text}:{number}")))
    }
}

/// As in "parse (function 7) at 0x1a2, src/parse.c:12:7".
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name.as_deref(), self.function) {
            (name, _) if self.inlined => write!(f, "{} (inlined)", name.unwrap_or("a function"))?,
            (Some(name), Some(function)) => write!(f, "{name} (function {function})")?,
            (None, Some(function)) => write!(f, "function {function}")?,
            (name, None) => f.write_str(name.unwrap_or("a function"))?,
        }
        if let Some(offset) = self.offset.filter(|_| !self.inlined) {
            write!(f, " at {offset:#x}")?;
        }
        self.source().map_or(Ok(()), |source| write!(f, ", {source}"))
    }
}
