//! Where things lie in the scratch memory: one that the instrumenter adds, out of the module's reach.

use std::ops::Range;

use wasm_analysis::AnalysedModule;
use wasm_module::PAGE_BYTES;

use crate::plan::InstrumentPlan;

/// Set once something has changed that only a fresh instance undoes.
pub const STRUCTURE_CHANGED: usize = 0;
/// Set once a table was written or grown, or a segment was dropped.
pub const TABLES_WRITTEN: usize = 1;
/// Set once our own cap has refused to grow a memory.
pub const GROWTH_REFUSED: usize = 2;
/// Why added code has ended the run with `unreachable`, if it has: one of the values below.
pub const STOP_REASON: usize = 3;
pub const UNALIGNED_ATOMIC: u8 = 1;
pub const UNSHARED_WAIT: u8 = 2;
pub const ENDLESS_WAIT: u8 = 3;
pub const TOO_MANY_TURNS: u8 = 4;
/// The offset in the site stack of the slot for the next function to be entered.
pub const NEXT_FRAME: usize = 4;
/// The bytes of the comparison log that are in use.
pub const LOG_LENGTH: usize = 8;
/// The function that is being called, for the code that has its part loaded.
pub const CALLEE: usize = 12;
/// A run ends once the counter of an edge back to a loop has one of the bits of this word.
pub const TURN_MASK: usize = 32;
/// How many atomic reads of a shared memory there have been.
pub const ATOMIC_READS: usize = 36;
/// From here on, the header is the sanitizer's.
pub const SANITIZER: usize = 40;
pub const HEADER_BYTES: usize = 64;

/// What a thread asks of the host. A wait's operand is its time limit, and a notify's is its count.
pub const WAIT: i32 = 0;
pub const NOTIFY: i32 = 1;
pub const SPIN: i32 = 2;
/// What a wait gives, beside 0 for one that was notified. The last is only the host's answer, and ends the run.
pub const NOT_EQUAL: i32 = 1;
pub const TIMED_OUT: i32 = 2;
pub const NEVER_WOKEN: i32 = 3;

/// A write mark stands for `1 << MARK_SHIFT` bytes of memory and the `MARK_SLACK` bytes after them.
/// The slack lets a store be marked by its base address alone, and cross a boundary.
pub const MARK_SHIFT: u32 = 10;
pub const MARK_SLACK: u64 = 256;
/// A coarse mark says that some of `1 << COARSE_SHIFT` marks may be set.
pub const COARSE_SHIFT: u32 = 8;
/// Enough for any address, since a store is marked before it can trap.
const MARKS_PER_MEMORY: usize = 1 << (32 - MARK_SHIFT);
const COARSE_MARKS_PER_MEMORY: usize = MARKS_PER_MEMORY >> COARSE_SHIFT;

/// The deepest call stack on wasmi. A call from an import starts a new one, if it is no deeper
/// than this itself, so the site stack holds twice as many.
pub const MAX_FRAMES: usize = 100_000;

pub const COMPARISON_SITES: usize = 1 << 16;
const LOG_BYTES: usize = 4 << 20;

/// Counters are read in groups of this many, whose bytes in the map fill the widest vector.
pub const COUNTER_GROUP: usize = 64;

#[derive(Clone)]
pub struct Layout {
    marks: usize,
    coarse_marks: usize,
    /// The original offset of the instruction that each active function is at, then a zero.
    pub site_stack: Range<usize>,
    /// A byte for each comparison site: how often it was logged.
    pub log_hits: Range<usize>,
    pub log: Range<usize>,
    /// A 32-bit counter for each edge. Alone on their pages, which are protected to stop a run.
    pub counters: Range<usize>,
    pub edges: Edges,
}

impl Layout {
    pub fn new(module: &AnalysedModule, plan: &InstrumentPlan) -> Self {
        let mut end = HEADER_BYTES;
        let mut take = |bytes: usize, alignment: usize| {
            let start = end.next_multiple_of(alignment);
            end = start + bytes.next_multiple_of(alignment);
            start..end
        };
        let only_if = |wanted: bool, bytes: usize| if wanted { bytes } else { 0 };
        let edges = Edges::new(module, plan.skip_libc);
        Self {
            coarse_marks: take(module.memories.len() * COARSE_MARKS_PER_MEMORY, 64).start,
            marks: take(module.memories.len() * MARKS_PER_MEMORY, 64).start,
            site_stack: take(only_if(plan.interpreted, (2 * MAX_FRAMES + 4) * 4), 64),
            log_hits: take(only_if(plan.comparisons, COMPARISON_SITES), 64),
            log: take(only_if(plan.comparisons, LOG_BYTES), 64),
            counters: take((edges.count + COUNTER_GROUP + 1) * 4, PAGE_BYTES as usize),
            edges,
        }
    }

    pub fn pages(&self) -> u64 {
        self.counters.end as u64 / PAGE_BYTES
    }

    pub fn marks(&self, memory: usize) -> Range<usize> {
        let start = self.marks + memory * MARKS_PER_MEMORY;
        start..start + MARKS_PER_MEMORY
    }

    pub fn coarse_marks(&self, memory: usize) -> Range<usize> {
        let start = self.coarse_marks + memory * COARSE_MARKS_PER_MEMORY;
        start..start + COARSE_MARKS_PER_MEMORY
    }

    pub fn counter(&self, edge: usize) -> usize {
        self.counters.start + edge * 4
    }

    /// A counter that is never read, for code that is left out of coverage but must be stoppable.
    pub fn idle_counter(&self) -> usize {
        self.counters.end - 4
    }
}

/// The numbering of edges: every covered function's entry, then each one's branches. So the first
/// few counters say which of the rest are worth reading.
#[derive(Clone)]
pub struct Edges {
    pub count: usize,
    /// A function's position here is the number of its entry edge.
    pub functions: Vec<CoveredFunction>,
}

#[derive(Clone)]
pub struct CoveredFunction {
    pub index: u32,
    pub branches: Range<usize>,
}

impl Edges {
    pub fn new(module: &AnalysedModule, skip_libc: bool) -> Self {
        let bodies = (module.imported_function_count()..).zip(&module.bodies);
        let covered: Vec<_> = bodies.filter(|&(index, _)| !(skip_libc && module.is_libc(index))).collect();
        let mut count = covered.len();
        let functions = covered
            .into_iter()
            .map(|(index, body)| {
                let first = count;
                count += body.survey.branch_edges as usize;
                CoveredFunction { index, branches: first..count }
            })
            .collect();
        Self { count, functions }
    }

    /// The entry edge and the branch edges of a function, unless it is left out.
    pub fn of(&self, function: u32) -> Option<(usize, Range<usize>)> {
        let entry = self.functions.binary_search_by_key(&function, |covered| covered.index).ok()?;
        Some((entry, self.functions[entry].branches.clone()))
    }
}
