//! Finds where a hang spins. Runs are deterministic, so two runs that are stopped at different times
//! differ only in the counts of what is still going on. The outermost loop among that is the one that never ends.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use wasm_analysis::AnalysedModule;
use wasm_harness::Options;
use wasm_instrument::{InstrumentPlan, Instrumented, instrument};
use wasm_runtime::Stopped;
use wasmparser::Operator;

use crate::blame::operators;

pub enum Spin {
    /// In the loop that begins at `start`. `at` is an instruction in it.
    Loop {
        start: u32,
        at: u32,
    },
    Recursion,
}

#[derive(Default)]
pub struct SpinFinder {
    /// Says where each edge lies. That takes a pass over all code.
    located: OnceCell<Option<Instrumented>>,
}

impl SpinFinder {
    /// `late` is the run that was stopped at the time limit, and `early` the same run stopped sooner.
    pub fn find(&self, module: &AnalysedModule, options: &Options, early: &Stopped, late: &Stopped) -> Option<Spin> {
        let locate = || instrument(module, InstrumentPlan { locate_edges: true, ..InstrumentPlan::new(options) }).ok();
        let located = self.located.get_or_init(|| locate().map(|(_, located)| located)).as_ref()?;
        let goes_on = |edge: usize| early.counts.get(edge) != late.counts.get(edge);
        for &offset in late.stack.iter().rev() {
            let function = module.frame_at(offset).function;
            let Some((entry, branches)) = located.layout.edges.of(function) else { continue };
            if goes_on(entry) {
                return Some(Spin::Recursion);
            }
            // Branch edges are numbered after the entries of all functions.
            let first = branches.start - located.layout.edges.functions.len();
            let edges = located.edge_offsets.get(first..first + branches.len())?;
            let busy: Vec<u32> = edges.iter().filter(|(edge, _)| goes_on(*edge)).map(|&(_, at)| at).collect();
            if let Some(range) = innermost_loop_around(module, function, &busy) {
                // The innermost frame has the offset of its last call or access, which may lie before the loop.
                let at = if range.contains(&offset) { offset } else { busy[0] };
                return Some(Spin::Loop { start: *range.start(), at });
            }
        }
        None
    }
}

/// The smallest loop that holds all of `offsets`, which are in order.
fn innermost_loop_around(module: &AnalysedModule, function: u32, offsets: &[u32]) -> Option<RangeInclusive<u32>> {
    let (first, last) = (offsets.first()?, offsets.last()?);
    // For each open label, the start of its loop if it is one.
    let mut labels: Vec<Option<u32>> = Vec::new();
    operators(module, function).find_map(|(operator, at)| {
        match operator {
            Operator::Loop { .. } => labels.push(Some(at)),
            Operator::Block { .. } | Operator::If { .. } | Operator::TryTable { .. } => labels.push(None),
            Operator::End => {
                return labels
                    .pop()?
                    .map(|start| start..=at)
                    .filter(|range| range.contains(first) && range.contains(last));
            }
            _ => {}
        }
        None
    })
}
