//! Compiles the parts of a checked build on a spare core. The checks will run the same inputs as the plain build, and so
//! reach the same parts.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use wasmtime::{Engine, EngineWeak};

use crate::build::Build;
use crate::engine::part_code::compiled;

/// Each may take half a GiB for a huge function.
const MOST_WORKERS: usize = 3;

/// None in a process that is bound to one core.
static SPARE_CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(0, |cores| cores.get() - 1));

static WORK: Mutex<Work> = Mutex::new(Work { builds: Vec::new(), wanted: Vec::new(), workers: 0 });

struct Work {
    builds: Vec<CheckedBuild>,
    /// Each with a function. Workers take the last, since a checked run that catches up starts with the first.
    wanted: Vec<(CheckedBuild, u32)>,
    workers: usize,
}

#[derive(Clone)]
struct CheckedBuild {
    build: Weak<Build>,
    engine: EngineWeak,
}

fn work() -> MutexGuard<'static, Work> {
    WORK.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn register_if_checked(build: &Arc<Build>, engine: &Engine) {
    if !build.instrumented.plan.counts_edges {
        let (builds, build) = (&mut work().builds, Arc::downgrade(build));
        builds.retain(|known| known.build.strong_count() > 0 && !known.build.ptr_eq(&build));
        builds.push(CheckedBuild { build, engine: engine.weak() });
    }
}

/// For when a run of `build` has first called `function`.
pub fn compile_for_checks(build: &Build, function: u32) {
    if !build.instrumented.plan.counts_edges || *SPARE_CORES == 0 {
        return;
    }
    let is_of_same_module = |other: Arc<Build>| Arc::ptr_eq(other.module.parsed(), build.module.parsed());
    let mut work = work();
    if let Some(checked) = work.builds.iter().rfind(|it| it.build.upgrade().is_some_and(is_of_same_module)).cloned() {
        work.wanted.push((checked, function));
        if work.workers < MOST_WORKERS.min(*SPARE_CORES) {
            work.workers += usize::from(thread::Builder::new().name("compiler".into()).spawn(compile_wanted).is_ok());
        }
    }
}

fn compile_wanted() {
    let next = || {
        let mut work = work();
        let next = work.wanted.pop();
        work.workers -= usize::from(next.is_none());
        next
    };
    while let Some((CheckedBuild { build, engine }, function)) = next() {
        // The run that needs the part reports any error.
        _ = build.upgrade().zip(engine.upgrade()).map(|(build, engine)| compiled(&build, &engine, function));
    }
}
