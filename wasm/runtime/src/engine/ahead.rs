//! Compiles the parts of a checked build on a spare core. The checks will run the same inputs as the plain build, and so
//! reach the same parts.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::thread;

use wasmtime::{Engine, EngineWeak};

use crate::build::Build;
use crate::engine::part_code::compiled;

#[derive(Clone)]
struct CheckedBuild {
    build: Weak<Build>,
    engine: EngineWeak,
}

static CHECKED_BUILDS: Mutex<Vec<CheckedBuild>> = Mutex::new(Vec::new());

/// Takes a build and one of its functions. `None` in a process that is bound to one core.
static COMPILER: LazyLock<Option<Sender<(CheckedBuild, u32)>>> = LazyLock::new(|| {
    thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
    let (sender, wanted) = mpsc::channel::<(CheckedBuild, u32)>();
    let compile_all = move || {
        for (CheckedBuild { build, engine }, function) in wanted {
            // The run that needs the part reports any error.
            _ = build.upgrade().zip(engine.upgrade()).map(|(build, engine)| compiled(&build, &engine, function));
        }
    };
    thread::Builder::new().name("compiler".into()).spawn(compile_all).ok().map(|_| sender)
});

pub fn register_if_checked(build: &Arc<Build>, engine: &Engine) {
    if !build.instrumented.plan.counts_edges {
        let (mut all, build) = (CHECKED_BUILDS.lock().unwrap_or_else(PoisonError::into_inner), Arc::downgrade(build));
        all.retain(|known| known.build.strong_count() > 0 && !known.build.ptr_eq(&build));
        all.push(CheckedBuild { build, engine: engine.weak() });
    }
}

/// For when a run of `build` has first called `function`.
pub fn compile_for_checks(build: &Build, function: u32) {
    let is_of_same_module = |other: Arc<Build>| Arc::ptr_eq(other.module.parsed(), build.module.parsed());
    let all = CHECKED_BUILDS.lock().unwrap_or_else(PoisonError::into_inner);
    let checked = all.iter().rfind(|checked| checked.build.upgrade().is_some_and(is_of_same_module));
    if let Some(checked) = checked.filter(|_| build.instrumented.plan.counts_edges)
        && let Some(compiler) = &*COMPILER
    {
        _ = compiler.send((checked.clone(), function));
    }
}
