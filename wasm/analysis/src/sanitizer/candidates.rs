//! Which functions may be members of an allocator. Only running them tells, which is the runtime's job.

use std::collections::{BTreeSet, HashSet, VecDeque};

use wasm_module::operators::access_of;
use wasm_module::types::shape;
use wasmparser::Operator;

use crate::analysed::AnalysedModule;
use crate::call_graph::{CallGraph, Variable};
use crate::shadow_size::NULL_PAGE_BYTES;
use crate::toolchain::runtime::{code, is_dlmalloc};

/// mimalloc has the most functions: some 80, and the parts of libc that they call.
const LARGEST_ALLOCATOR: usize = 200;
/// A function that reaches more than this beyond what `malloc` reaches has another job.
const MOST_OWN_HELPERS: usize = 16;
/// An allocator keeps its variables in structs, which are no larger than this.
const STATE_BYTES: u32 = 512;

pub struct Candidates<'a> {
    pub module: &'a AnalysedModule,
    pub graph: &'a CallGraph,
}

impl Candidates<'_> {
    /// The functions that may hand out blocks. Those with the shortest way to new memory come first.
    pub fn allocating(&self) -> impl Iterator<Item = u32> {
        let is_source = |&function: &u32| self.graph.get(function).sizes_memory || is_dlmalloc(self.module, function);
        let mut waiting: VecDeque<u32> = self.defined().filter(is_source).collect();
        let mut seen: HashSet<u32> = waiting.iter().copied().collect();
        let outwards = std::iter::from_fn(move || {
            let function = waiting.pop_front()?;
            waiting.extend(self.graph.get(function).callers.iter().filter(|&&caller| seen.insert(caller)));
            Some(function)
        });
        outwards.filter(|&function| {
            self.has_shape(function, &["i:i", "ii:i"])
                && self.reach(function, &HashSet::new(), LARGEST_ALLOCATOR).is_some()
        })
    }

    /// The functions that may be mimalloc's `free`, each with the mask that takes a block to its segment.
    pub fn freeing_by_segment(&self) -> Vec<(u32, u32)> {
        let mask_of = |function| {
            let start: Vec<_> = code(self.module, function).take(24).collect();
            masks(start.into_iter()).find(|&mask| is_segment_mask(mask))
        };
        let fitting = self.defined().filter(|&function| self.has_shape(function, &["i:"]));
        fitting.filter_map(|function| Some((function, mask_of(function)?))).collect()
    }

    /// The functions that work on the same state as `malloc` and on no other, each after those that it calls.
    /// `segment_mask` is mimalloc's, whose members also keep statistics and call handlers.
    pub fn relatives(&self, malloc: u32, segment_mask: Option<u32>) -> Vec<u32> {
        let core = self.reach(malloc, &HashSet::new(), LARGEST_ALLOCATOR).unwrap_or_default();
        let state: BTreeSet<u32> = core.iter().flat_map(|&function| self.addresses(function)).collect();
        let stack_pointer = self.module.stack_pointer.map(|export| self.module.exports[export].index);
        let is_state = |variable: &Variable| match *variable {
            Variable::Address(at) => {
                state.range(at.saturating_sub(STATE_BYTES)..at.saturating_add(STATE_BYTES)).next().is_some()
            }
            Variable::Global(global) => Some(global) == stack_pointer,
        };
        let has_no_other_job = |&function: &u32| {
            let facts = self.graph.get(function);
            self.module.body(function).is_none() || !facts.calls_unknown && facts.writes.iter().all(is_state)
        };
        let is_inside = |&function: &u32| {
            self.addresses(function).any(|address| state.contains(&address))
                || segment_mask.is_some_and(|wanted| masks(code(self.module, function)).any(|mask| mask == wanted))
                || self.graph.get(function).callees.iter().any(|callee| *callee == malloc)
        };
        let fitting = self
            .defined()
            .filter(|&function| function != malloc && self.has_shape(function, &["i:", "ii:", "iii:", "i:i", "ii:i"]));
        let mut found: Vec<(usize, u32)> = fitting
            .filter_map(|function| {
                let own = self.reach(function, &core, MOST_OWN_HELPERS)?;
                let is_pure = segment_mask.is_some() || own.iter().all(has_no_other_job);
                let is_related = || is_inside(&function) || own.iter().any(is_inside);
                (is_pure && is_related()).then_some((own.len(), function))
            })
            .collect();
        found.sort_unstable();
        found.into_iter().map(|(_, function)| function).collect()
    }

    /// Whether `function` leads to `callee`, if it is small enough to be a member.
    pub fn leads_to(&self, function: u32, callee: u32) -> bool {
        self.reach(function, &HashSet::new(), LARGEST_ALLOCATOR).is_some_and(|reached| reached.contains(&callee))
    }

    /// `start` and all that it leads to outside `known`, short of an abort. `None` if that is over `limit` functions.
    fn reach(&self, start: u32, known: &HashSet<u32>, limit: usize) -> Option<HashSet<u32>> {
        let count = std::cell::Cell::new(0);
        let reached = CallGraph::closure([start], |function| {
            count.set(count.get() + 1);
            let callees = self.graph.get(function).callees.iter().copied();
            callees.filter(|callee| {
                count.get() <= limit && !known.contains(callee) && !self.graph.get(*callee).seems_to_abort
            })
        });
        (reached.len() <= limit).then_some(reached)
    }

    /// The constants that may be addresses of variables, or their offsets in a relocatable module.
    fn addresses(&self, function: u32) -> impl Iterator<Item = u32> {
        let constants = code(self.module, function).filter_map(|operator| match operator {
            Operator::I32Const { value } => u32::try_from(value).ok(),
            _ => access_of(&operator).map(|access| access.offset as u32),
        });
        let is_round = |value: u32| value.is_power_of_two() || value.wrapping_add(1).is_power_of_two();
        constants.filter(move |&value| value == NULL_PAGE_BYTES || value > NULL_PAGE_BYTES && !is_round(value))
    }

    fn defined(&self) -> std::ops::Range<u32> {
        self.module.imported_function_count()..self.module.functions.len() as u32
    }

    fn has_shape(&self, function: u32, shapes: &[&str]) -> bool {
        shapes.contains(&shape(self.module.signature(function)).as_str())
    }
}

/// The constants with which `code` masks a value.
pub fn masks<'a>(code: impl Iterator<Item = Operator<'a>>) -> impl Iterator<Item = u32> {
    let mut constant = None;
    code.filter_map(move |operator| {
        let mask = constant.take().filter(|_| operator == Operator::I32And);
        if let Operator::I32Const { value } = operator {
            constant = Some(value as u32);
        }
        mask
    })
}

/// Segments are aligned to their size, which is from 1 to 64 MiB.
fn is_segment_mask(mask: u32) -> bool {
    mask.wrapping_neg().is_power_of_two() && (20..=26).contains(&mask.trailing_zeros())
}
