//! A module that the embedder has loaded, instrumented and compiled for one purpose.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_analysis::sanitizer::fit;
use wasm_harness::{Checks, Harness};
use wasm_instrument::layout::Edges;
use wasmparser::TypeRef;

use crate::build::Build;
use crate::heap_trial::find_allocator;

pub struct LoadedModule {
    /// As in `wasm-0123abcd`, from its contents. A frame in it has this as its file.
    pub name: String,
    /// The bytes as the embedder gave them, if they are not the module's.
    pub(super) given: Option<Vec<u8>>,
    pub(super) hash: u64,
    pub(super) build: Arc<Build>,
    pub(super) code: wasmtime::Module,
    pub(super) default_checks: OnceLock<(Checks, Vec<String>)>,
}

impl LoadedModule {
    pub fn module(&self) -> &Arc<AnalysedModule> {
        &self.build.module
    }

    /// As the embedder gave them.
    pub fn bytes(&self) -> &[u8] {
        self.given.as_ref().unwrap_or(&self.module().bytes)
    }

    /// Whether `code` is the module's, or that of one of its parts.
    pub(super) fn is_source_of(&self, code: &wasmtime::Module) -> bool {
        wasmtime::Module::same(&self.code, code) || self.build.parts.with_code(code).is_some()
    }

    pub fn edges(&self) -> &Edges {
        &self.build.instrumented.layout.edges
    }

    pub fn defines_memory(&self) -> bool {
        let module = self.module().parsed();
        module.memories.len() > module.imports.iter().filter(|import| matches!(import.ty, TypeRef::Memory(_))).count()
    }

    pub(super) fn has_code(&self) -> bool {
        !self.build.module.bodies.is_empty()
    }

    /// The checks that it can have with no false report, and a sentence on each of the others.
    pub(super) fn default_checks(&self) -> &(Checks, Vec<String>) {
        self.default_checks.get_or_init(|| {
            default_checks(self.module(), &self.name)
                .unwrap_or_else(|error| (Checks::default(), vec![format!("memory is not checked: {error:#}")]))
        })
    }
}

/// Says nothing of the module, whose glue is the embedder's. Its path is in no folder.
pub fn harness_for(name: &str) -> Harness {
    Harness::of_module(format!("wasm://{name}"))
}

pub fn default_checks(module: &AnalysedModule, name: &str) -> Result<(Checks, Vec<String>)> {
    let (checks, gaps) = fit::default_checks(module, &harness_for(name), find_allocator)?;
    if ["dylink", "dylink.0"].iter().all(|section| module.custom_section(section).is_none()) {
        return Ok((checks, gaps));
    }
    let reason = "the module is dynamically linked, so the loader decides its layout";
    let gaps = match gaps.first().filter(|_| !checks.heap) {
        Some(heap) => vec![format!("memory is not checked: {reason}, and {heap}")],
        None => vec![format!("only the heap is checked: {reason}")],
    };
    Ok((Checks { heap: checks.heap, ..Checks::default() }, gaps))
}
