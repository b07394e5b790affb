//! A parsed module together with what has been learned about it.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use wasm_module::{Export, ExportId, Module, position_of_export};
use wasmparser::{ExternalKind, FuncType, MemoryType};

use crate::call_graph::CallGraph;
use crate::sanitizer_facts::{Allocator, Sanitizer};

/// It reads as the module itself, except for the fields here. Several can share one module.
pub struct AnalysedModule {
    parsed: Arc<Module>,
    studies: Arc<Studies>,
    /// What the glue or the code says that a function was called before it was minified or stripped.
    pub true_names: HashMap<u32, String>,
    /// The module's exports, and then the items that the host must reach.
    pub exports: Vec<Export>,
    /// The module's memories, and then the shadow if there are memory checks.
    pub memories: Vec<MemoryType>,
    pub sanitizer: Option<Sanitizer>,
}

/// What takes long to learn, and holds for every build of the module.
#[derive(Default)]
struct Studies {
    graph: OnceLock<Arc<CallGraph>>,
    allocator: OnceLock<Result<Allocator, String>>,
}

impl Deref for AnalysedModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.parsed
    }
}

impl AnalysedModule {
    /// Of which nothing has been learned yet.
    pub fn new(parsed: impl Into<Arc<Module>>) -> Self {
        let parsed = parsed.into();
        let (exports, memories) = (parsed.exports.clone(), parsed.memories.clone());
        Self { parsed, studies: Arc::default(), true_names: HashMap::new(), exports, memories, sanitizer: None }
    }

    /// As [`AnalysedModule::new`], for another build of the same module. The two share their slow studies.
    pub fn for_another_build(&self) -> Self {
        Self { studies: self.studies.clone(), ..Self::new(self.parsed.clone()) }
    }

    pub fn call_graph(&self) -> Result<Arc<CallGraph>> {
        if let Some(known) = self.studies.graph.get() {
            return Ok(known.clone());
        }
        let graph = CallGraph::of(&self.parsed)?;
        Ok(self.studies.graph.get_or_init(|| Arc::new(graph)).clone())
    }

    /// What `trial` gives, which runs only the first time.
    pub(crate) fn tried_allocator(
        &self,
        trial: impl FnOnce() -> Result<Allocator, String>,
    ) -> Result<Allocator, String> {
        self.studies.allocator.get_or_init(trial).clone()
    }

    pub fn parsed(&self) -> &Arc<Module> {
        &self.parsed
    }

    /// Has the instrumented module export an item, whether or not the original does.
    pub fn reach(&mut self, kind: ExternalKind, index: u32) -> ExportId {
        wasm_module::reach(&mut self.exports, kind, index)
    }

    /// The type of an exported function.
    pub fn export_signature(&self, export: ExportId) -> &FuncType {
        self.signature(self.exports[export].index)
    }

    /// An exported function, or one of this name that we have made reachable.
    pub fn find_callable(&self, name: &str) -> Option<ExportId> {
        self.find_function(name).or_else(|| self.export_of(ExternalKind::Func, self.function_named(name)?))
    }

    /// The export, ours or the module's, through which an item can be reached.
    pub fn export_of(&self, kind: ExternalKind, index: u32) -> Option<ExportId> {
        position_of_export(&self.exports, kind, index)
    }

    /// The first function of this name, exported or not.
    pub fn function_named(&self, name: &str) -> Option<u32> {
        let names = self.true_names.iter().chain(&self.function_names);
        let defined = names.filter(|(index, _)| **index >= self.imported_function_count());
        defined.filter(|(_, known)| *known == name).map(|(&index, _)| index).min()
    }

    /// The most telling name that a function has.
    pub fn name_of(&self, function: u32) -> Option<&str> {
        self.true_names.get(&function).or(self.function_names.get(&function)).map(String::as_str)
    }

    /// Where the instruction at `offset` is.
    pub fn frame_at(&self, offset: u32) -> CodePlace {
        let function = self.function_at(offset);
        CodePlace { function, name: self.name_of(function).map(str::to_owned), offset }
    }

    /// The sanitizer, unless there is no memory for it to watch.
    pub fn active_sanitizer(&self) -> Option<&Sanitizer> {
        self.sanitizer.as_ref().filter(|sanitizer| (sanitizer.shadow as usize) < self.memories.len())
    }
}

/// An instruction of the original module.
pub struct CodePlace {
    pub function: u32,
    pub name: Option<String>,
    /// From the start of the module's binary.
    pub offset: u32,
}
