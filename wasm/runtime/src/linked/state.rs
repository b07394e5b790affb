//! The records of one store. Each is found by the index that its id holds.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use memmap2::MmapMut;
use wasmtime::{ExnRefPre, Extern, Func, Global, Memory, RefType, StoreContextMut, StoreLimits, Table, Tag};

use crate::engine::mapped_memory::Mapping;
use crate::engine::parts::Upkeep;
use crate::guest::Host;
use crate::linked::build::Compiler;
use crate::linked::items::{
    FunctionId, GlobalId, ImportHandler, InstanceId, Item, Kind, MemoryId, ModuleId, Signature, TableId, ThreadHandler,
};
use crate::linked::loaded::LoadedModule;
use crate::linked::modules::Modules;
use crate::linked::placement::MapPart;
use crate::linked::references::References;
use crate::state::scratch::CounterPages;

/// A borrowed store.
pub struct Linked<'a>(pub(super) StoreContextMut<'a, State>);

impl Linked<'_> {
    #[inline]
    pub(super) fn state(&mut self) -> &mut State {
        self.0.data_mut()
    }

    pub fn module(&self, module: ModuleId) -> &Arc<LoadedModule> {
        &self.0.data().modules[module.index()]
    }

    pub fn module_of(&self, instance: InstanceId) -> &Arc<LoadedModule> {
        &self.0.data().instances[instance.index()].module
    }
}

pub struct State {
    pub shared: Modules,
    pub compiler: Arc<Compiler>,
    pub handler: ImportHandler,
    pub thread_handler: Option<ThreadHandler>,
    /// Until the snapshot, how many threads are paused in a call of a module, or were ended in one.
    pub paused_in_calls: i64,
    /// Points to the [`Linked`] of the innermost import, while its handler runs and has not borrowed it.
    pub lent: Arc<AtomicPtr<()>>,
    pub limits: StoreLimits,
    pub has_snapshot: bool,
    /// Set once something has happened that no reset undoes.
    pub is_spoiled: bool,
    /// The weight of the things that the runs have made and that a new store would free.
    pub made_in_runs: usize,

    pub modules: Vec<Arc<LoadedModule>>,
    pub instances: Vec<InstanceRecord>,
    /// The instances that exist for the embedder, oldest first.
    pub live: Vec<InstanceId>,
    /// Of each instance that has code.
    pub counter_pages: Vec<CounterPages>,
    pub functions: Vec<(Func, Arc<Signature>)>,
    pub functions_by_address: HashMap<usize, FunctionId>,
    pub memories: Vec<MemoryRecord>,
    pub tables: Vec<TableRecord>,
    /// For each kind of table, the module that works on one.
    pub table_keepers: HashMap<Kind, wasmtime::Module>,
    pub globals: Vec<GlobalRecord>,
    pub constants: HashMap<(Kind, u64), GlobalId>,
    /// The embedder's own globals that the run may have changed behind the instances of set-up.
    pub touched_globals: Vec<GlobalId>,
    pub tags: Vec<TagRecord>,
    /// By `TypeId`.
    pub reference_types: Vec<RefType>,
    pub references: References,

    /// An error of each sort that has a backtrace. Wasmtime would walk the whole stack again for a new one,
    /// at each level of nesting.
    pub traced_throw: Option<wasmtime::Error>,
    pub traced_unwind: Option<wasmtime::Error>,
    /// Where a module last threw an exception of its own.
    pub thrown_at: Vec<(ModuleId, u32)>,
    /// Whether the counters have been cleared since the latest run began.
    pub is_coverage_read: bool,
    /// A map of zeros, for coverage that has to be merged.
    pub spare_map: Vec<u8>,
    /// Of each instance that is compiled in parts.
    pub upkeeps: Vec<Upkeep>,
}

/// Whether the embedder has a thing now, and for how long.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    Lasting,
    /// Until the reset.
    ForRun,
    /// An earlier run made it, and it is as it was then.
    Spare,
}

/// The weight of a module, an instance or a table. A global's is 1, since one dynamic link makes hundreds.
pub const HEAVY: usize = 100;

impl State {
    pub fn new_tenure(&mut self) -> Tenure {
        self.tenure_of_weight(HEAVY)
    }

    pub fn tenure_of_weight(&mut self, weight: usize) -> Tenure {
        self.made_in_runs += if self.has_snapshot { weight } else { 0 };
        if self.has_snapshot { Tenure::ForRun } else { Tenure::Lasting }
    }
}

pub struct InstanceRecord {
    pub id_of_module: ModuleId,
    pub module: Arc<LoadedModule>,
    pub tenure: Tenure,
    pub imports: Vec<Item>,
    pub host: Host,
    /// By `ExportId`.
    pub externs: Vec<Extern>,
    /// The module's own exports.
    pub exports: Vec<Item>,
    pub memories: Vec<MemoryId>,
    pub tables: Vec<TableId>,
    /// What its segments wrote to imported memories and tables, to be written again when it is reused.
    pub data: Vec<(MemoryId, u32, Range<usize>)>,
    pub elements: Vec<(TableId, u32, u64)>,
    pub has_variables: bool,
    pub sole_global: Option<u64>,
    pub part: Option<MapPart>,
    /// The functions in which a thread may be paused at the snapshot.
    pub paused_in: Vec<usize>,
}

pub struct MemoryRecord {
    pub memory: Memory,
    pub mapping: Arc<Mapping>,
    /// The instances that have it, each with its index there. The first defines it.
    pub users: Vec<(InstanceId, usize)>,
    pub saved: Option<MmapMut>,
}

pub struct TableRecord {
    pub table: Table,
    pub kind: Kind,
    /// `None` for a 64-bit table or one of typed references, which the host works on by itself.
    pub keeper: Option<TableKeeper>,
    /// The saved elements of a table that has no keeper, unless there are none.
    pub twin: Option<Table>,
    /// As the modules and the embedder see it. The real table may be larger, with nulls.
    pub size: u32,
    pub saved_size: u32,
    pub maximum: Option<u64>,
    /// The slots that may have been written since they were saved.
    pub written: Range<u32>,
    /// `None` if an instance defines it.
    pub tenure: Option<Tenure>,
}

/// The exports of `table_keeper.wat`.
#[derive(Clone, Copy)]
pub struct TableKeeper {
    pub get: Func,
    pub fill: Func,
    pub reserve: Func,
    pub save: Func,
    pub restore: Func,
}

pub struct GlobalRecord {
    pub global: Global,
    pub kind: Kind,
    pub is_mutable: bool,
    pub saved: u64,
    /// `None` unless it is a variable of the embedder's. An instance restores its own.
    pub tenure: Option<Tenure>,
}

pub struct TagRecord {
    pub tag: Tag,
    pub params: Vec<Kind>,
    pub allocator: Option<Arc<ExnRefPre>>,
    /// `None` if an instance defines it.
    pub tenure: Option<Tenure>,
}
