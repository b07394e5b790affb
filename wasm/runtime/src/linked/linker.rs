//! Owns a store, and lends it to the embedder, even from within a call of an import.

use std::cell::{OnceCell, RefCell, UnsafeCell};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use wasmtime::{AsContextMut, Store, StoreLimitsBuilder};

use crate::engine::handle::MAX_TABLE_ELEMENTS;
use crate::engine::untouched;
use crate::linked::build::Purpose;
use crate::linked::items::{FunctionId, ImportHandler, Kind, Signature};
use crate::linked::modules::Modules;
use crate::linked::state::{Linked, State};
use crate::threads::Calls;

/// The engine's limit holds for scratch memories too, which must fit however little the modules may have.
const LEAST_MEMORY_LIMIT_MIB: u64 = 128;

pub struct Linker {
    store: RefCell<Store<State>>,
    pub(super) lent: Arc<AtomicPtr<()>>,
    modules: Modules,
    /// Once there has been a second thread.
    pub(super) switching: OnceCell<Switching>,
}

pub(super) struct Switching {
    pub calls: Calls,
    /// What is lent between two threads' turns.
    pub store: Box<UnsafeCell<Linked<'static>>>,
}

impl Linker {
    pub fn new(modules: &Modules, purpose: Purpose, handler: ImportHandler) -> Result<Self> {
        let (compiler, lent) = (modules.compiler(purpose)?, Arc::<AtomicPtr<()>>::default());
        let limits = StoreLimitsBuilder::new().instances(usize::MAX).memories(usize::MAX).tables(usize::MAX);
        // Added code caps the modules' memories, but not the heap of garbage-collected objects.
        let most_mib = compiler.options.max_memory_mib.clamp(LEAST_MEMORY_LIMIT_MIB, 1 << 12);
        let limits = limits.memory_size((most_mib as usize) << 20);
        let state = State {
            shared: modules.clone(),
            compiler: compiler.clone(),
            handler,
            thread_handler: None,
            paused_in_calls: 0,
            lent: lent.clone(),
            limits: limits.table_elements(MAX_TABLE_ELEMENTS).build(),
            has_snapshot: false,
            is_spoiled: false,
            made_in_runs: 0,
            modules: Vec::new(),
            instances: Vec::new(),
            live: Vec::new(),
            counter_pages: Vec::new(),
            functions: Vec::new(),
            functions_by_address: Default::default(),
            memories: Vec::new(),
            tables: Vec::new(),
            table_keepers: Default::default(),
            globals: Vec::new(),
            constants: Default::default(),
            touched_globals: Vec::new(),
            tags: Vec::new(),
            reference_types: Vec::new(),
            references: Default::default(),
            traced_throw: None,
            traced_unwind: None,
            thrown_at: Vec::new(),
            is_coverage_read: false,
            spare_map: Vec::new(),
            upkeeps: Vec::new(),
        };
        let mut store = Store::new(&compiler.engine, state);
        store.limiter(|state| &mut state.limits);
        store.epoch_deadline_callback(|store| Ok(untouched::on_tick(&store.data().shared.clock().stop_flag())));
        Linked(store.as_context_mut()).new_tag(&[Kind::External])?;
        Ok(Self { store: RefCell::new(store), lent, modules: modules.clone(), switching: OnceCell::new() })
    }

    pub fn modules(&self) -> &Modules {
        &self.modules
    }

    /// Borrows the store. Only an [`ImportHandler`] may do so again meanwhile.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut Linked<'_>) -> R) -> R {
        let lent = self.lent.load(Relaxed);
        if lent.is_null() {
            return work(&mut Linked(self.store.borrow_mut().as_context_mut()));
        }
        self.lent.store(ptr::null_mut(), Relaxed);
        // SAFETY: an import further up this thread's stack has put the pointer there, and leaves its store alone
        // until it takes it back. No other borrower finds the pointer meanwhile.
        let result = work(unsafe { &mut *lent.cast::<Linked<'_>>() });
        self.lent.store(lent, Relaxed);
        result
    }

    /// It is no clone, since a paused thread's frames may own nothing.
    #[inline]
    pub fn signature(&self, function: FunctionId) -> Option<&Signature> {
        // SAFETY: the store keeps each function's signature for as long as it lives, and never changes it.
        self.with(|linked| linked.signature(function).map(Arc::as_ptr)).map(|signature| unsafe { &*signature })
    }

    /// Does `work` as one run of the clock. It must not ask for the coverage, or for a snapshot or a reset.
    pub fn time<R>(&self, work: impl FnOnce() -> R) -> R {
        self.with(|linked| linked.state().is_coverage_read = false);
        // SAFETY: the instances live as long as the store, which is borrowed. `with_counters` refuses during a run.
        let _run = self.with(|linked| unsafe { self.modules.clock().begin(&linked.state().counter_pages) });
        work()
    }
}
