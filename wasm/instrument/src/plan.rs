//! What is built into a module, and the exports through which the host uses it.

use std::collections::BTreeMap;

use wasm_analysis::AnalysedModule;
use wasm_harness::Options;
use wasm_module::{Engine, ExportId};
use wasmparser::{MemoryType, TypeRef};

/// What to build into a module.
#[derive(Clone, Debug)]
pub struct InstrumentPlan {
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
    /// The instance shares a store with others and is never replaced, so the host keeps its tables.
    pub linked: bool,
    /// Leave most functions out, for [`crate::parts`] of about this many bytes. The module must be valid without typed
    /// references.
    pub part_bytes: Option<usize>,
}

impl InstrumentPlan {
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
            linked: false,
            part_bytes: None,
        }
    }

    /// The type of the shadow, if it is the module's last import. The instances of several threads can then share it.
    pub fn imported_shadow(&self, module: &AnalysedModule) -> Option<MemoryType> {
        let imported = module.imports.iter().filter(|import| matches!(import.ty, TypeRef::Memory(_))).count();
        let is_shared = self.linked && module.shared_memories.contains(&(module.main_memory as u32));
        let shadow = module.active_sanitizer()?.shadow as usize;
        (is_shared && shadow == imported).then(|| module.memories[shadow])
    }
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
    /// In a linked module with tables, the table whose one slot takes the host's function to resize them.
    pub resizer: Option<ExportId>,
    /// Logs a write of `intoCharCodeArray` before the host makes it. It takes the array, a start and a length.
    pub string_logger: Option<ExportId>,
    /// The global with the newest entry of the log of writes to objects, which is null while that is empty.
    pub newest_write: Option<ExportId>,
    /// For each table whose growth a reset undoes, the i32 global with the number of its last slots that are hidden.
    pub hidden_slots: BTreeMap<u32, ExportId>,
    /// In a module with a shared memory.
    pub threads: Option<ThreadControls>,
}

pub struct ThreadControls {
    /// The table whose one slot takes the host's function of a request, a memory, an address and an i64 operand.
    pub host: ExportId,
    /// The mutable globals that hold numbers.
    pub globals: Vec<ExportId>,
}
