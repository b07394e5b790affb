//! What is said of any target whose modules are linked in one store: a JavaScript harness, or a component.

use std::sync::Arc;

use shim_target::ActiveChecks;
use wasm_analysis::AnalysedModule;
use wasm_harness::{Checks, Options};
use wasm_instrument::InstrumentPlan;
use wasm_runtime::crashes;
use wasm_runtime::linked::Modules;

use crate::coverage::MappedModule;

/// `why_unchecked` is the reason, if the target fails to start under the checks.
pub fn active_checks(modules: &Modules, why_unchecked: Option<&str>) -> ActiveChecks {
    let checks = modules.active_checks();
    match why_unchecked {
        Some(reason) => {
            ActiveChecks { names: Vec::new(), gaps: vec![format!("memory is not checked: {reason}")], ..checks }
        }
        None => checks,
    }
}

pub fn blind_spots(modules: &Modules, why_unchecked: Option<&str>, options: &Options) -> Vec<String> {
    let checks = if why_unchecked.is_some() { Checks::default() } else { modules.checks().0 };
    crashes::blind_spots(checks, modules.loaded().iter().map(|(loaded, _)| &**loaded.module()), options)
}

pub fn named_modules(modules: &Modules) -> Vec<(Arc<AnalysedModule>, Option<String>)> {
    modules.loaded().iter().map(|(loaded, _)| (loaded.module().clone(), Some(loaded.name.clone()))).collect()
}

pub fn mapped_modules(modules: &Modules, options: &Options) -> Vec<MappedModule> {
    let plan = InstrumentPlan { linked: true, ..InstrumentPlan::new(options) };
    // The counts of a module that wraps around the map are mixed with those of others.
    let loaded = modules.loaded().into_iter().filter(|(loaded, part)| {
        let edges = loaded.edges().count;
        edges > 0 && part.byte_of(edges - 1) == part.byte_of(0) + edges - 1
    });
    let mapped = loaded.map(|(loaded, part)| MappedModule {
        name: Some(loaded.name.clone()),
        module: loaded.module().clone(),
        plan: plan.clone(),
        first_edge_byte: part.byte_of(0),
    });
    mapped.collect()
}
