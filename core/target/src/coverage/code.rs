//! The coverage of code: edges by function, and lines by file. Any text in it may come from the target.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::coverage::tally::Tally;
use crate::frame::Frame;

#[derive(Default)]
pub struct CodeCoverage {
    pub programs: Vec<Program>,
    /// Of all programs, each in its own order.
    pub functions: Vec<Function>,
    /// By path. Empty without debugging information.
    pub files: BTreeMap<String, SourceFile>,
    /// Each says what may be missing, and why.
    pub warnings: Vec<String>,
}

/// A piece of the target that numbers its functions and offsets by itself.
pub struct Program {
    /// `None` if the program is the whole target.
    pub name: Option<String>,
    pub lister: Box<dyn Lister>,
}

/// Shows a program's code, for functions whose source is not at hand.
pub trait Lister {
    /// Gives `sink` each line of the functions with these numbers, in order, with its function's number.
    fn list(&self, functions: &[u32], sink: &mut dyn FnMut(u32, ListingLine));
}

pub struct ListingLine {
    pub offset: u32,
    pub text: String,
    /// How often it ran.
    pub count: u64,
    pub went_one_way: bool,
}

pub struct Function {
    /// A position in [`CodeCoverage::programs`].
    pub program: usize,
    /// As in [`Frame::function`].
    pub number: u32,
    pub name: Option<String>,
    pub code_bytes: usize,
    /// Where it starts in the source.
    pub home: Option<Frame>,
    /// Whether it belongs to libc, or to another language's own library.
    pub is_library: bool,
    /// Like every count here, the sum over all inputs, each of which gives at most 255.
    pub calls: u64,
    pub edges: Tally,
    pub one_way_branches: Vec<OneWayBranch>,
}

/// A branch that was reached, and went the same way each time.
pub struct OneWayBranch {
    pub place: Frame,
    pub times_reached: u64,
    pub untaken: UntakenWay,
}

pub enum UntakenWay {
    Return,
    To(Frame),
    /// All but one of a switch's cases, of which it has this many.
    OtherCases(usize),
}

#[derive(Default)]
pub struct SourceFile {
    pub is_library: bool,
    /// For each line that has code, how often it ran.
    pub lines: BTreeMap<u32, u64>,
    pub branches: Vec<SourceBranch>,
}

pub struct SourceBranch {
    pub line: u32,
    /// How often it went each way. For a condition, true comes first.
    pub ways: Vec<u64>,
}

impl CodeCoverage {
    /// Of the library's functions, or of the rest.
    pub fn edges(&self, of_library: bool) -> Tally {
        self.functions_of(of_library).map(|function| function.edges).sum()
    }

    /// Of the library's functions, or of the rest.
    pub fn functions_entered(&self, of_library: bool) -> Tally {
        Tally::of(self.functions_of(of_library).map(|function| function.calls))
    }

    fn functions_of(&self, library: bool) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(move |function| function.is_library == library)
    }

    /// Those that were entered come first, and among them those with the most left to reach.
    pub fn functions_by_unreached_edges(&self) -> Vec<&Function> {
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by_key(|one| (one.calls == 0, Reverse(one.edges.total - one.edges.reached)));
        functions
    }

    /// The function's name, and its program's where the target has several.
    pub fn label(&self, function: &Function) -> String {
        let name = function.name.clone().unwrap_or_else(|| format!("function {}", function.number));
        match &self.programs[function.program].name {
            Some(program) if self.programs.len() > 1 => format!("{name} in {program}"),
            _ => name,
        }
    }
}
