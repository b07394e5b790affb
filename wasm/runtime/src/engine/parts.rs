//! Loads the parts of a large module, each when a run first calls one of its functions.

use std::sync::Arc;

use anyhow::{Context, Result};
use wasm_harness::Options;
use wasm_module::{Engine, Module, features_of};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{AsContextMut, Caller, Extern, Func, Instance, Ref, Table};

use crate::build::{Build, CompiledPart};
use crate::engine::part_code::{compiled, is_extra};
use crate::engine::{ahead, cache, merging};
use crate::state::stop_flag::StopFlag;

/// Each part takes a few of the 65,530 mappings that a process may have.
const ABOUT_MOST_PARTS: usize = 8192;
/// Below this share of [`Options::most_code_at_once`], a part costs more than its functions.
const LEAST_SHARE: usize = 1024;
const RUNS_PER_UPKEEP: u64 = 4096;

/// The size of its parts, if the module is to be compiled in parts.
pub fn part_bytes(module: &Module, options: &Options) -> Option<usize> {
    let is_wanted =
        options.engine == Engine::Wasmtime && !options.untouched && module.code_bytes() > options.most_code_at_once;
    // Any other module is compiled whole, which also explains one that is not valid.
    let is_possible = || {
        let features = features_of(Engine::Wasmtime) - WasmFeatures::FUNCTION_REFERENCES - WasmFeatures::GC;
        let is_valid = || Validator::new_with_features(features).validate_all(&module.bytes).is_ok();
        cache::remembered("valid without typed references", module, is_valid)
    };
    (is_wanted && is_possible())
        .then(|| (module.code_bytes() / ABOUT_MOST_PARTS).max(options.most_code_at_once / LEAST_SHARE))
}

/// Lets a new instance load its parts, if it has any. `exports` are by `ExportId`.
pub fn serve<State: 'static>(
    mut store: impl AsContextMut<Data = State>,
    build: &Arc<Build>,
    exports: &[Extern],
    stop_flag: StopFlag,
) -> Result<Option<Upkeep>> {
    let Some(skeleton) = build.instrumented.parts.as_ref().map(|parts| &parts.skeleton) else { return Ok(None) };
    ahead::register_if_checked(build, store.as_context().engine());
    let table = |export: usize| exports[export].clone().into_table().context("a table is missing");
    let state = skeleton.state.iter().map(|&export| exports[export].clone()).collect();
    let loader = Arc::new(Loader { build: build.clone(), functions: table(skeleton.functions)?, state });
    let upkeep = Upkeep { loader: loader.clone(), runs: 0, merged: None };
    let load = Func::wrap(&mut store, move |caller: Caller<'_, State>, function: u32| {
        // Whoever hurries an extra build can do without its result for now, and so need not wait for all its parts.
        let counts_time = is_extra(&loader.build.instrumented.plan) && stop_flag.is_hurried();
        let load = || loader.load(caller, function);
        let loaded = if counts_time { load() } else { stop_flag.paused(load) };
        loaded.map_err(|error| wasmtime::format_err!("cannot compile function {function}: {error:#}"))
    });
    table(skeleton.host)?.set(store, 0, Ref::Func(Some(load)))?;
    Ok(Some(upkeep).filter(|_| !is_extra(&build.instrumented.plan)))
}

/// Gives an instance that runs many inputs the merged part, whenever there is a new one.
pub struct Upkeep {
    loader: Arc<Loader>,
    runs: u64,
    merged: Option<Arc<CompiledPart>>,
}

impl Upkeep {
    pub fn after_run(&mut self, store: impl AsContextMut) -> Result<()> {
        self.runs += 1;
        if self.runs.is_multiple_of(RUNS_PER_UPKEEP)
            && let Some(latest) = merging::latest(&self.loader.build, store.as_context().engine())
            && self.merged.replace(latest.clone()).is_none_or(|before| !Arc::ptr_eq(&before, &latest))
        {
            self.loader.install(store, &latest)?;
        }
        Ok(())
    }
}

struct Loader {
    build: Arc<Build>,
    functions: Table,
    state: Vec<Extern>,
}

impl Loader {
    fn load(&self, store: impl AsContextMut, function: u32) -> Result<()> {
        ahead::compile_for_checks(&self.build, function);
        let compiled = compiled(&self.build, store.as_context().engine(), function)?;
        self.install(store, &compiled)
    }

    fn install(&self, mut store: impl AsContextMut, compiled: &CompiledPart) -> Result<()> {
        let mut imports = Vec::new();
        for &function in &compiled.part.imported {
            let slot = self.functions.get(&mut store, function.into());
            imports.push(slot.and_then(|slot| slot.as_func()?.copied()).context("a function is missing")?.into());
        }
        imports.extend_from_slice(&self.state);
        let instance = Instance::new(&mut store, &compiled.code, &imports)?;
        for &function in &compiled.part.defined {
            let own = instance.get_func(&mut store, &function.to_string()).context("an export is missing")?;
            self.functions.set(&mut store, function.into(), Ref::Func(Some(own)))?;
        }
        self.build.parts.count_load();
        Ok(())
    }
}
