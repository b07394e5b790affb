//! Instruments and compiles the modules of one purpose, for one engine.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use wasm_analysis::AnalysedModule;
use wasm_analysis::sanitizer::fit;
use wasm_analysis::toolchain::recognise::find_true_names;
use wasm_harness::{Checks, Options};
use wasm_instrument::{InstrumentPlan, instrument};
use wasm_module::{Module, PAGE_BYTES};
use wasmparser::ExternalKind;

use crate::bindings::Bindings;
use crate::build::Build;
use crate::engine::mapped_memory::Mappings;
use crate::engine::parts::part_bytes;
use crate::engine::wasmtime::{compile, engine_for};
use crate::heap_trial::find_allocator;
use crate::linked::items::Refusal;
use crate::linked::loaded::{LoadedModule, default_checks, harness_for};
use crate::state::marks::LARGE_MEMORY_BYTES;

/// The embedder's frames count too. It is less than JavaScript's own limit, so that a module's recursion is a crash.
const STACK_BYTES: usize = 14 << 20;
/// A smaller module compiles at once, and may be one of a million that inputs make.
const LEAST_CACHED_BYTES: usize = 4096;

/// What a store's modules are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Plain,
    Comparing,
    /// Each has its default checks, and no coverage.
    Checked,
}

/// What the default checks let pass, because a package's glue does it for every input.
#[derive(Clone, Copy)]
pub struct Excuses {
    pub null: bool,
    pub terminators: bool,
}

pub struct Compiler {
    pub engine: wasmtime::Engine,
    pub mappings: Arc<Mappings>,
    pub options: Options,
    pub purpose: Purpose,
    excuses: Excuses,
    plan: InstrumentPlan,
}

impl Compiler {
    pub fn new(options: &Options, purpose: Purpose, excuses: Excuses) -> Result<Self> {
        let options = Options { without_coverage: purpose == Purpose::Checked, ..options.clone() };
        let comparisons = purpose == Purpose::Comparing;
        let plan = InstrumentPlan { linked: true, comparisons, ..InstrumentPlan::new(&options) };
        let (engine, mappings) = engine_for(&plan, STACK_BYTES)?;
        Ok(Self { engine, mappings, options, purpose, excuses, plan })
    }

    /// `other_build` is of the same bytes, and has done some of the work.
    pub fn load(&self, bytes: &[u8], other_build: Option<&LoadedModule>) -> Result<LoadedModule, Refusal> {
        let invalid = |error: anyhow::Error| Refusal::Invalid(format!("{error:#}"));
        let mut module = match other_build {
            Some(other) => other.module().for_another_build(),
            None => AnalysedModule::new(Module::parse(bytes.to_vec(), self.options.engine).map_err(invalid)?),
        };
        let given = (module.bytes != bytes).then(|| bytes.to_vec());
        let digest = given.as_ref().map_or_else(|| *module.digest(), |given| Sha256::digest(given).into());
        let hash = digest.iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte));
        let name = format!("wasm-{:08x}", hash >> 32);
        let harness = harness_for(&name);
        for table in 0..module.tables.len() {
            module.reach(ExternalKind::Table, table as u32);
        }
        find_true_names(&mut module, None);
        let bindings = Arc::new(Bindings::new(&module, &harness)?);
        let checks = match self.purpose {
            Purpose::Checked => {
                let (checks, _) = default_checks(&module, &name).unwrap_or_default();
                Checks { null: checks.null && !self.excuses.null, ..checks }
            }
            Purpose::Plain | Purpose::Comparing => self.options.sanitize,
        };
        let roles: Vec<_> = bindings.functions.iter().map(|binding| binding.role).collect();
        fit::fit(&mut module, &harness, &roles, checks, find_allocator).map_err(invalid)?;
        if let Some(heap) = module.sanitizer.as_mut().and_then(|sanitizer| sanitizer.heap.as_mut()) {
            heap.excuses_terminators = self.excuses.terminators && self.purpose == Purpose::Checked;
        }

        let coarse_marks =
            module.memories.iter().any(|memory| memory.initial.saturating_mul(PAGE_BYTES) > LARGE_MEMORY_BYTES);
        let plan = InstrumentPlan { coarse_marks, part_bytes: part_bytes(&module, &self.options), ..self.plan.clone() };
        let (binary, instrumented) = instrument(&module, plan).map_err(invalid)?;
        let code = match bytes.len() < LEAST_CACHED_BYTES {
            true => wasmtime::Module::from_binary(&self.engine, &binary).map_err(Into::into),
            false => compile(&self.engine, &module, &binary),
        };
        Ok(LoadedModule {
            name,
            given,
            hash,
            code: code.context("Wasmtime cannot compile a module")?,
            build: Build::new(Arc::new(module), bindings, instrumented),
            default_checks: OnceLock::new(),
        })
    }
}
