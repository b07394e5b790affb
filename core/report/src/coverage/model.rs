//! What a campaign's inputs reach: edges by function, lines by file, and growth over time.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use findings::{Bug, Folder};
use shim_target::Frame;
use wasm_backend::Symbols;
use wasm_instrument::{InstrumentPlan, instrument};
use wasm_module::libraries;
use wasm_runtime::WasmTarget;

use crate::coverage::flow::{Branch, Flow};
use crate::coverage::replay;

pub struct Coverage {
    /// In the module's order.
    pub functions: Vec<Function>,
    /// By path. Empty without DWARF.
    pub files: BTreeMap<String, File>,
    /// Milliseconds into the campaign, and the edges that its queue had reached by then.
    pub growth: Vec<(u64, usize)>,
    pub inputs: usize,
}

pub struct Function {
    pub index: u32,
    pub name: Option<String>,
    pub code: Range<u32>,
    /// Where it starts in the source.
    pub home: Option<Frame>,
    pub is_library: bool,
    /// Counts of runs add up those of all inputs, each of which gives at most 255.
    pub calls: u64,
    pub edges: Tally,
    pub flow: Flow,
}

#[derive(Default)]
pub struct File {
    pub is_library: bool,
    /// For each line that has code, how often it ran.
    pub lines: BTreeMap<u32, u64>,
    pub branches: Vec<(u32, Branch)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub reached: usize,
    pub total: usize,
}

impl Coverage {
    /// Replays the queue, the goals and the findings.
    pub fn measure(folder: &Folder, target: &mut WasmTarget, symbols: &Symbols<'_>, bugs: &[Bug]) -> Result<Self> {
        let module = target.module().clone();
        let (_, instrumented) =
            instrument(&module, InstrumentPlan { locate_edges: true, ..InstrumentPlan::new(target.options()) })?;
        let edges = &instrumented.layout.edges;
        let replay::Totals { counts, growth, inputs } = replay::replay(folder, target, edges.count, bugs)?;

        let mut coverage = Self { functions: Vec::new(), files: BTreeMap::new(), growth, inputs };
        let mut located = instrumented.edge_offsets.as_slice();
        for (entry, covered) in edges.functions.iter().enumerate() {
            let Some(body) = module.body(covered.index) else { continue };
            let own;
            (own, located) = located.split_at(covered.branches.len());
            let branch_edges: Vec<_> = own.iter().map(|&(edge, offset)| (offset, counts[edge])).collect();
            let function = Function {
                index: covered.index,
                name: symbols.name(covered.index),
                code: body.range.start as u32..body.range.end as u32,
                home: symbols.home_of(covered.index).filter(|home| home.file.is_some()),
                is_library: symbols.is_library(covered.index),
                calls: counts[entry],
                edges: Tally::of([entry].into_iter().chain(covered.branches.clone()).map(|edge| counts[edge])),
                flow: Flow::trace(&module.code(body), counts[entry], &branch_edges)?,
            };
            coverage.add_lines(&function, symbols);
            coverage.functions.push(function);
        }
        Ok(coverage)
    }

    fn add_lines(&mut self, function: &Function, symbols: &Symbols<'_>) {
        // Its first line counts even if all that it has is a call that was inlined.
        let home =
            function.home.as_ref().and_then(|home| Some((function.code.start, home.file.as_deref()?, home.line?)));
        let rows: Vec<_> = home.into_iter().chain(symbols.lines_in(function.code.clone())).collect();
        for (position, &(start, path, line)) in rows.iter().enumerate() {
            if !self.files.contains_key(path) {
                self.files.insert(path.to_owned(), File { is_library: true, ..File::default() });
            }
            let Some(file) = self.files.get_mut(path) else { continue };
            file.is_library &= function.is_library || libraries::is_library_file(path);
            let count = file.lines.entry(line).or_default();
            *count = function.flow.count_at(start).max(*count);
            let end = rows.get(position + 1).map_or(function.code.end, |next| next.0);
            file.branches.extend(function.flow.branches_in(start..end).iter().map(|branch| (line, branch.clone())));
        }
    }

    /// Of the library's functions, or of the rest.
    pub fn edges(&self, of_library: bool) -> Tally {
        let functions = self.functions.iter().filter(|function| function.is_library == of_library);
        functions.fold(Tally::default(), |sum, one| Tally {
            reached: sum.reached + one.edges.reached,
            total: sum.total + one.edges.total,
        })
    }

    pub fn functions_entered(&self, of_library: bool) -> Tally {
        Tally::of(
            self.functions.iter().filter(|function| function.is_library == of_library).map(|function| function.calls),
        )
    }

    /// Those that were entered come first, and among them those with the most left to reach.
    pub fn functions_by_promise(&self) -> Vec<&Function> {
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by_key(|one| (one.calls == 0, std::cmp::Reverse(one.edges.total - one.edges.reached)));
        functions
    }
}

impl Function {
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("function {}", self.index))
    }
}

impl Tally {
    pub fn of(counts: impl IntoIterator<Item = u64>) -> Self {
        let add = |sum: Self, count| Self { reached: sum.reached + usize::from(count > 0), total: sum.total + 1 };
        counts.into_iter().fold(Self::default(), add)
    }

    /// Rounded down, so that 100 means all.
    pub fn percent(self) -> usize {
        (self.reached * 100).checked_div(self.total).unwrap_or(0)
    }
}
