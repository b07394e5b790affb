//! Compiles the small parts that runs have reached once more, as one. A call from part to part goes through a table,
//! which can double the time of a run.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use wasmtime::Engine;

use crate::build::{Build, CompiledPart, Merged};
use crate::engine::cache;

/// A larger function takes long to compile, and has few calls for its work.
const LARGEST_MERGED: usize = 16 << 10;
/// About what Cranelift compiles in a second.
const BYTES_PER_SECOND: f64 = 500e3;
/// A merge waits for so many times as long as it will take. The first one gains most.
const FIRST_WAIT: f64 = 4.0;
const LATER_WAIT: f64 = 30.0;

/// The latest merged part. Also starts the next merge in the background, if that is due.
pub fn latest(build: &Arc<Build>, engine: &Engine) -> Option<Arc<CompiledPart>> {
    let mut merged = build.parts.merged();
    if let Some(functions) = due(build, &merged) {
        merged.idle_since = None;
        let (build, engine) = (build.clone(), engine.clone());
        _ = thread::Builder::new().name("merger".into()).spawn(move || match merge(&build, &engine, functions) {
            Ok(part) => *build.parts.merged() = Merged { latest: Some(part), idle_since: Some(Instant::now()) },
            Err(error) => tracing::debug!("the parts are not merged: {error:#}"),
        });
    }
    merged.latest.clone()
}

/// The functions to merge now, if any.
fn due(build: &Build, merged: &Merged) -> Option<Vec<u32>> {
    let waited = merged.idle_since?.elapsed().as_secs_f64();
    let bytes = |function: &u32| build.module.body(*function).map_or(0, |body| body.range.len());
    let mut functions = build.parts.functions();
    functions.retain(|function| bytes(function) <= LARGEST_MERGED);
    let (wait, before) =
        merged.latest.as_ref().map_or((FIRST_WAIT, 0), |latest| (LATER_WAIT, latest.part.defined.len()));
    let seconds = functions.iter().map(bytes).sum::<usize>() as f64 / BYTES_PER_SECOND;
    (functions.len() > before + before / 16 && waited > wait * seconds).then_some(functions)
}

fn merge(build: &Build, engine: &Engine, mut functions: Vec<u32>) -> Result<Arc<CompiledPart>> {
    functions.sort_unstable();
    let (binary, part) = build.instrumented.part(&build.module, functions)?;
    // In the shared pool of threads, it would hold up the parts that a run is waiting for.
    let compiler = Engine::new(engine.config().clone().parallel_compilation(false))?;
    Ok(build.parts.add(CompiledPart { code: cache::compile_afresh(engine, &compiler, &binary)?, part }))
}
