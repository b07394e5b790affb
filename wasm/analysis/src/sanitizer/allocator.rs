//! How far an allocator can be followed.
//!
//! The optimiser may have copied `realloc`, `free` or `malloc_usable_size` into any function, where
//! nothing tells it from a bug. So a heap is checked only if it is known what such a copy would touch.

use std::collections::{BTreeSet, HashSet};

use wasm_module::operators::access_of;
use wasmparser::{FunctionBody, Operator, Result};

use crate::analysed::AnalysedModule;
use crate::call_graph::{CallGraph, Variable};
use crate::sanitizer::candidates::masks;
use crate::sanitizer_facts::{Design, Heap};
use crate::toolchain::runtime::{code, is_dlmalloc};

/// A variable may be a member of a struct that starts this far before it.
const STRUCT_BYTES: u32 = 32;

impl Design {
    /// `mallocs` are the functions that are `malloc`, and `core` is those, `free`, and what they call.
    pub fn of(
        module: &AnalysedModule,
        graph: &CallGraph,
        mallocs: &[u32],
        core: &HashSet<u32>,
        is_declared: bool,
    ) -> Option<Self> {
        let is_real = |function| is_dlmalloc(module, function) || module.name_of(function) == Some("dlmalloc");
        if mallocs.iter().all(|&function| is_real(function) || graph.get(function).forwards_to.is_some_and(is_real)) {
            Some(Self::Dlmalloc)
        } else if is_declared {
            Some(Self::Declared)
        } else {
            core.iter().all(|&function| !graph.get(function).writes_through_pointer).then_some(Self::Bump)
        }
    }
}

/// The optimiser passes any value at all for a parameter that is never read, as that of an empty `free`.
pub fn ignores_its_argument(module: &AnalysedModule, function: u32) -> bool {
    !code(module, function).any(|operator| operator == Operator::LocalGet { local_index: 0 })
}

/// Whether `function` writes one of `variables`, or may take its address.
pub fn may_rewind(module: &AnalysedModule, graph: &CallGraph, function: u32, variables: &BTreeSet<Variable>) -> bool {
    let is_near = |address: u32| {
        let last = Variable::Address(address.saturating_add(STRUCT_BYTES));
        variables.range(Variable::Address(address)..=last).next().is_some()
    };
    let names_one = |operator| match operator {
        Operator::I32Const { value } => is_near(value as u32),
        _ => access_of(&operator).is_some_and(|access| variables.contains(&Variable::Address(access.offset as u32))),
    };
    !graph.get(function).writes.is_disjoint(variables) || code(module, function).any(names_one)
}

/// The loads of one function by which a copy of the allocator's code may read the header of a block's chunk.
#[derive(Default)]
pub struct HeaderReads {
    known: HashSet<u32>,
    /// Whether any load may.
    all: bool,
}

impl HeaderReads {
    pub fn of(body: &FunctionBody<'_>, heap: &Heap) -> Result<Self> {
        Ok(match heap.allocator.design {
            Design::Dlmalloc => {
                // A header is of no use until its flags and its size are told apart.
                let mut masks = masks(body.get_operators_reader()?.into_iter().map_while(Result::ok));
                let all = !heap.is_known_by_name && masks.any(|mask| matches!(mask as i32, 3 | -8));
                Self { known: header_reads(body)?, all }
            }
            design => Self { all: design == Design::Emmalloc, ..Self::default() },
        })
    }

    /// `offset` is that of a load.
    pub fn include(&self, offset: u32) -> bool {
        self.all || self.known.contains(&offset)
    }
}

/// The offsets of the loads by which an inlined `calloc` or `malloc_usable_size` of dlmalloc reads
/// the word before a block. Each takes the flags from that word, or the size from the flags.
fn header_reads(body: &FunctionBody<'_>) -> Result<HashSet<u32>> {
    use Operator::*;
    let operators = body.get_operators_reader()?.into_iter_with_offsets().collect::<Result<Vec<_>>>()?;
    let starts_with_mask =
        |code: &[(Operator<'_>, _)]| matches!(code, [(I32Const { value: 3 | -8 }, _), (I32And, _), ..]);
    let is_masked = |from: usize| match operators.get(from) {
        Some(&(LocalSet { local_index } | LocalTee { local_index }, _)) => {
            let is_at =
                |at: usize, operator| operators[at].0 == operator || operators[at].0 == LocalTee { local_index };
            let mut held = (from..operators.len()).take_while(|&at| at == from || !is_at(at, LocalSet { local_index }));
            held.any(|at| is_at(at, LocalGet { local_index }) && starts_with_mask(&operators[at + 1..]))
        }
        _ => starts_with_mask(&operators[from..]),
    };
    let reads = operators.windows(3).enumerate().filter_map(|(position, window)| match window {
        [(I32Const { value: -4 }, _), (I32Add, _), load] | [(I32Const { value: 4 }, _), (I32Sub, _), load] => {
            let is_load = matches!(load.0, I32Load { memarg } | I32Load8U { memarg } if memarg.offset == 0);
            (is_load && is_masked(position + 3)).then_some(load.1 as u32)
        }
        _ => None,
    });
    Ok(reads.collect())
}

/// The offsets of the loads by which Emscripten's `munmap` reads the flags of a mapping from the block that it has just
/// freed. That does no harm, and is no fault of the program's, which natively would call the kernel.
pub fn reads_of_unmapped_flags(body: &FunctionBody<'_>) -> Result<HashSet<u32>> {
    use Operator::*;
    const FLAGS: u64 = 16;
    const MAP_ANONYMOUS: i32 = 32;
    let operators = body.get_operators_reader()?.into_iter_with_offsets().collect::<Result<Vec<_>>>()?;
    let reads = operators.windows(10).filter_map(|window| match window {
        [before @ .., (I32Load8U { memarg }, offset), (I32Const { value: MAP_ANONYMOUS }, _), (I32And, _)] => {
            let follows_call = before.iter().any(|(operator, _)| matches!(operator, Call { .. }));
            (memarg.offset == FLAGS && follows_call).then_some(*offset as u32)
        }
        _ => None,
    });
    Ok(reads.collect())
}
