//! What all instances of one instrumented module share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Result, anyhow};
use wasm_analysis::AnalysedModule;
use wasm_instrument::Instrumented;
use wasm_instrument::parts::Part;
use wasm_module::ExportId;
use wasmparser::{FuncType, ValType};

use crate::bindings::Bindings;

pub struct Build {
    pub module: Arc<AnalysedModule>,
    pub bindings: Arc<Bindings>,
    pub instrumented: Instrumented,
    pub parts: CompiledParts,
}

impl Build {
    pub fn new(module: Arc<AnalysedModule>, bindings: Arc<Bindings>, instrumented: Instrumented) -> Arc<Self> {
        Arc::new(Self { module, bindings, instrumented, parts: CompiledParts::default() })
    }

    /// How often any instance has had to load a part, if the module is in parts.
    pub fn part_loads(&self) -> Option<u64> {
        self.instrumented.parts.as_ref().map(|_| self.parts.index().loads)
    }

    /// The export of each memory.
    pub fn memory_exports(&self) -> impl Iterator<Item = ExportId> {
        let memories = 0..self.module.memories.len() as u32;
        memories.filter_map(|memory| self.module.export_of(wasmparser::ExternalKind::Memory, memory))
    }

    /// The type of an exported function, which may be one of our helpers.
    pub fn export_signature(&self, export: ExportId) -> FuncType {
        if export < self.module.exports.len() {
            self.module.export_signature(export).clone()
        } else if self.instrumented.controls.grow.contains(&export) {
            FuncType::new([ValType::I32], [ValType::I32])
        } else {
            FuncType::new([], [])
        }
    }
}

pub struct CompiledPart {
    pub code: wasmtime::Module,
    pub part: Part,
}

/// The parts of a large module that runs have reached.
#[derive(Default)]
pub struct CompiledParts {
    index: Mutex<PartIndex>,
    merged: Mutex<Merged>,
}

/// How far the small parts have been compiled again as one.
pub struct Merged {
    pub latest: Option<Arc<CompiledPart>>,
    /// `None` during a merge, and after one that failed.
    pub idle_since: Option<Instant>,
}

impl Default for Merged {
    fn default() -> Self {
        Self { latest: None, idle_since: Some(Instant::now()) }
    }
}

#[derive(Default)]
struct PartIndex {
    by_first_function: HashMap<u32, Arc<OnceLock<Result<Arc<CompiledPart>>>>>,
    by_address: HashMap<usize, Arc<CompiledPart>>,
    loads: u64,
}

impl CompiledParts {
    fn index(&self) -> MutexGuard<'_, PartIndex> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn merged(&self) -> MutexGuard<'_, Merged> {
        self.merged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes it known to [`CompiledParts::with_code`].
    pub fn add(&self, compiled: CompiledPart) -> Arc<CompiledPart> {
        let compiled = Arc::new(compiled);
        self.index().by_address.insert(compiled.code.image_range().start.addr(), compiled.clone());
        compiled
    }

    /// Those that have been compiled, in no order.
    pub fn functions(&self) -> Vec<u32> {
        let index = self.index();
        let parts = index.by_first_function.values().filter_map(|slot| slot.get()?.as_ref().ok());
        parts.flat_map(|compiled| compiled.part.defined.iter().copied()).collect()
    }

    /// The part that starts with `function`. It is compiled once, though several threads ask for it.
    pub fn get_or(&self, function: u32, compile: impl FnOnce() -> Result<CompiledPart>) -> Result<Arc<CompiledPart>> {
        let slot = self.index().by_first_function.entry(function).or_default().clone();
        let compiled = slot.get_or_init(|| Ok(self.add(compile()?)));
        compiled.as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
    }

    pub fn with_code(&self, code: &wasmtime::Module) -> Option<Arc<CompiledPart>> {
        self.index().by_address.get(&code.image_range().start.addr()).cloned()
    }

    pub fn count_load(&self) {
        self.index().loads += 1;
    }
}
