//! Compiles one part of a large module.

use std::sync::Arc;

use anyhow::{Context, Result};
use wasm_instrument::InstrumentPlan;
use wasmtime::{OptLevel, RegallocAlgorithm};

use crate::build::{Build, CompiledPart};
use crate::engine::cache;

/// On so large a function, both optimising and the allocator of one pass take far longer than its size would say.
const HUGE_BYTES: usize = 64 << 10;

/// Whether the build is one for comparisons or for the default checks, which have a small share of the runs.
pub fn is_extra(plan: &InstrumentPlan) -> bool {
    plan.comparisons || !plan.counts_edges
}

/// The part of `build` with `function`.
pub fn compiled(build: &Build, engine: &wasmtime::Engine, function: u32) -> Result<Arc<CompiledPart>> {
    let Build { module, instrumented, parts, .. } = build;
    let group = instrumented.parts.as_ref().context("the module has no parts")?.group_of(function);
    parts.get_or(group[0], || {
        let (binary, part) = instrumented.part(module, group.to_vec())?;
        let mut compiler = engine.clone();
        if is_extra(&instrumented.plan) && binary.len() > HUGE_BYTES {
            let mut config = engine.config().clone();
            config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::Backtracking);
            compiler = wasmtime::Engine::new(&config)?;
        }
        Ok(CompiledPart { code: cache::compile(engine, &compiler, &binary)?, part })
    })
}
