//! Stacks, in terms that suit any target.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One frame of a stack. Each target fills in what it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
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

impl Frame {
    /// As in "src/parse.c:12:7".
    pub fn source(&self) -> Option<String> {
        let numbers = self.line.iter().chain(self.line.and(self.column.as_ref()));
        Some(numbers.fold(self.file.clone()?, |text, number| format!("{text}:{number}")))
    }
}

/// As in "parse (function 7) at 0x1a2, src/parse.c:12:7".
impl fmt::Display for Frame {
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

/// An earlier event that led to a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    /// What happened to the memory in question: "allocated" or "freed".
    pub what: String,
    /// Empty if the harness did it.
    pub stack: Vec<Frame>,
}
