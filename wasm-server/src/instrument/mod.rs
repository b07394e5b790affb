//! The wasm-to-wasm pass that serves both engines.
//!
//! It only appends to each index space, so every original instruction keeps its bytes, and a
//! function is rewritten by inserting code between them: [`edges`] counts branches, [`accesses`]
//! marks what is written, [`sites`] ties traps to the original, and [`comparisons`] logs operands.
//! [`helpers`] adds the functions that those and the host call.

mod accesses;
pub(crate) mod additions;
mod body;
mod checks;
mod checks_runtime;
pub(crate) mod comparisons;
mod edges;
mod facts;
mod helpers;
pub mod layout;
pub(crate) mod operators;
mod sites;

use anyhow::Result;
use wasmparser::{FuncValidatorAllocations, Parser, ValidPayload, Validator};

use crate::module::{ExportId, Module, explain_invalid, features_of};
use crate::{Engine, Options};
use additions::Additions;
use comparisons::Switches;
use helpers::Helpers;
use layout::Layout;
pub use sites::Sites;

/// What to build into a module.
#[derive(Clone, Debug)]
pub struct Plan {
    pub engine: Engine,
    /// The size past which no memory grows.
    pub max_pages: u64,
    pub skip_libc: bool,
    /// If not, only calls and loops pass a counter, by which a run is stopped.
    pub counts_edges: bool,
    /// For wasmi, which has no backtraces and cannot shrink a memory: keep a stack of sites, and
    /// check each access against a size of our own.
    pub interpreted: bool,
    /// A second level of write marks, so that finding them costs little in a large memory.
    pub coarse_marks: bool,
    pub comparisons: bool,
    /// Insert nothing into the module's functions. Such an instance cannot be reset.
    pub untouched: bool,
    /// Fill in [`Instrumented::edge_offsets`].
    pub locate_edges: bool,
}

impl Plan {
    pub fn new(options: &Options) -> Self {
        Self {
            engine: options.engine,
            max_pages: options.max_memory_mib.saturating_mul(16).min(1 << 16),
            skip_libc: options.skip_libc,
            counts_edges: !options.without_coverage,
            interpreted: options.engine == Engine::Wasmi,
            coarse_marks: false,
            comparisons: false,
            untouched: options.untouched,
            locate_edges: false,
        }
    }
}

/// What the host needs to know of an instrumented module.
pub struct Instrumented {
    pub plan: Plan,
    pub layout: Layout,
    pub controls: Controls,
    pub sites: Sites,
    pub(crate) switches: Switches,
    /// By [`ExportId`].
    pub export_names: Vec<String>,
    /// Each branch edge, in order, with the original offset of its instruction. A `br_if` has the
    /// taken edge first, a `br_table` one for each of its `distinct_targets`, and the second edge
    /// of an `if` lies at its `else` or `end`.
    pub edge_offsets: Vec<(usize, u32)>,
}

/// The exports that the instrumenter adds for the host.
pub struct Controls {
    pub scratch: ExportId,
    /// Remembers the globals and tables.
    pub save: ExportId,
    /// Puts them back.
    pub restore: ExportId,
    /// The stack pointer, if that is all that `restore` puts back. Most runs leave it as it was.
    pub sole_global: Option<ExportId>,
    /// For each memory, `memory.grow` under our cap.
    pub grow: Vec<ExportId>,
    /// For each memory of an interpreted module, the global with the size that the module sees.
    pub visible_bytes: Vec<ExportId>,
}

/// Gives the new binary. Its start function does not run by itself: call [`Module::start`].
pub fn instrument(module: &Module, plan: Plan) -> Result<(Vec<u8>, Instrumented)> {
    let layout = Layout::new(module, &plan);
    let mut additions = Additions::new(module);
    let (helpers, controls) = Helpers::add(module, &plan, &layout, &mut additions)?;
    let context = body::Context { module, plan: &plan, layout: &layout, helpers: &helpers };

    let mut output = body::Output::default();
    let mut validator = Validator::new_with_features(features_of(plan.engine));
    let mut allocations = FuncValidatorAllocations::default();
    for payload in Parser::new(0).parse_all(&module.bytes) {
        if let ValidPayload::Func(function, code) = validator.payload(&payload?)? {
            let mut validator = function.into_validator(allocations);
            body::rewrite(&context, &code, &mut validator, &mut output).map_err(explain_invalid)?;
            allocations = validator.into_allocations();
        }
    }

    let body::Output { code, mut sites, switches, edge_offsets, .. } = output;
    let (binary, code_offset, export_names) = additions.assemble(module, &code)?;
    sites.place(code_offset, code.len());
    Ok((binary, Instrumented { plan, layout, controls, sites, switches, export_names, edge_offsets }))
}
