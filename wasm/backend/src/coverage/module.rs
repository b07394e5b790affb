//! The coverage of one module, from its part of the map.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use shim_target::Frame;
use shim_target::coverage::{
    CodeCoverage, Function, OneWayBranch, Program, SourceBranch, SourceFile, Tally, UntakenWay,
};
use wasm_analysis::AnalysedModule;
use wasm_instrument::{InstrumentPlan, Instrumented, instrument};
use wasm_module::libraries;

use crate::coverage::flow::{Branch, Flow};
use crate::coverage::listing::{TracedFunction, WatLister};
use crate::symbols::Symbols;

/// A module, and where its counters are in its target's map.
pub struct MappedModule {
    /// `None` if the module is the whole target.
    pub name: Option<String>,
    pub module: Arc<AnalysedModule>,
    /// The one by which the target instruments it, so that edges get the same numbers.
    pub plan: InstrumentPlan,
    pub first_edge_byte: usize,
}

pub struct ModuleCounts {
    pub mapped: MappedModule,
    pub edges_reached: usize,
    instrumented: Instrumented,
    /// By edge.
    counts: Vec<u64>,
}

impl ModuleCounts {
    pub fn new(mapped: MappedModule) -> Result<Self> {
        let (_, instrumented) = instrument(&mapped.module, InstrumentPlan { locate_edges: true, ..mapped.plan })?;
        Ok(Self { mapped, edges_reached: 0, counts: vec![0; instrumented.layout.edges.count], instrumented })
    }

    pub fn add(&mut self, map: &[u8]) -> Result<()> {
        let start = self.mapped.first_edge_byte;
        let own = map.get(start..start + self.counts.len()).context("a module's counters lie outside the map")?;
        for (total, &count) in self.counts.iter_mut().zip(own) {
            self.edges_reached += usize::from(*total == 0 && count > 0);
            *total += u64::from(count);
        }
        Ok(())
    }

    pub fn add_to(self, coverage: &mut CodeCoverage) -> Result<()> {
        let Self { mapped: MappedModule { name, module, .. }, instrumented, counts, .. } = self;
        let symbols = Symbols::new(&module);
        let mut traced = Vec::new();
        let mut located = instrumented.edge_offsets.as_slice();
        for (entry, covered) in instrumented.layout.edges.functions.iter().enumerate() {
            let Some(body) = module.body(covered.index) else { continue };
            let own;
            (own, located) = located.split_at(covered.branches.len());
            let branch_edges: Vec<_> = own.iter().map(|&(edge, offset)| (offset, counts[edge])).collect();
            let flow = Flow::trace(&module.code(body), counts[entry], &branch_edges)?;
            let code = body.range.start as u32..body.range.end as u32;
            let one_way = flow.branches.iter().filter(|branch| branch.went_one_way());
            let function = Function {
                program: coverage.programs.len(),
                number: covered.index,
                name: symbols.name(covered.index),
                code_bytes: code.len(),
                home: symbols.home_of(covered.index).filter(|home| home.file.is_some()),
                is_library: symbols.is_library(covered.index),
                calls: counts[entry],
                edges: Tally::of([entry].into_iter().chain(covered.branches.clone()).map(|edge| counts[edge])),
                one_way_branches: one_way.map(|branch| locate(branch, &code, &symbols)).collect(),
            };
            add_lines(coverage, &function, &code, &flow, &symbols);
            coverage.functions.push(function);
            traced.push(TracedFunction { index: covered.index, code, flow });
        }
        if symbols.is_damaged() {
            let whose = name.as_deref().unwrap_or("the module");
            coverage
                .warnings
                .push(format!("some of {whose}'s DWARF cannot be read, so files and lines may be missing"));
        }
        coverage.programs.push(Program { name, lister: Box::new(WatLister { module: module.clone(), traced }) });
        Ok(())
    }
}

/// `code` is that of the branch's function.
fn locate(branch: &Branch, code: &Range<u32>, symbols: &Symbols<'_>) -> OneWayBranch {
    let innermost = |offset| -> Frame { symbols.places_at(offset).swap_remove(0) };
    let untaken = match branch.missed_target() {
        Some(target) if target >= code.end => UntakenWay::Return,
        Some(target) => {
            let first_line = symbols.lines_in(target..code.end).next();
            UntakenWay::To(innermost(first_line.map_or(target, |line| line.0)))
        }
        None => UntakenWay::OtherCases(branch.ways.len()),
    };
    OneWayBranch { place: innermost(branch.offset), times_reached: branch.times_reached(), untaken }
}

fn add_lines(coverage: &mut CodeCoverage, function: &Function, code: &Range<u32>, flow: &Flow, symbols: &Symbols<'_>) {
    // Its first line counts even if all that it has is a call that was inlined.
    let home = function.home.as_ref().and_then(|home| Some((code.start, home.file.as_deref()?, home.line?)));
    let rows: Vec<_> = home.into_iter().chain(symbols.lines_in(code.clone())).collect();
    for (position, &(start, path, line)) in rows.iter().enumerate() {
        if !coverage.files.contains_key(path) {
            coverage.files.insert(path.to_owned(), SourceFile { is_library: true, ..SourceFile::default() });
        }
        let Some(file) = coverage.files.get_mut(path) else { continue };
        file.is_library &= function.is_library || libraries::is_library_file(path);
        let count = file.lines.entry(line).or_default();
        *count = flow.count_at(start).max(*count);
        let end = rows.get(position + 1).map_or(code.end, |next| next.0);
        let branches = flow.branches_in(start..end).iter();
        file.branches.extend(branches.map(|branch| SourceBranch { line, ways: branch.ways.clone() }));
    }
}
