//! Tries the steps that are guessed for a bare module on the user's seeds.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use shim_target::Target;
use wasm_harness::{Harness, Options};
use wasm_module::Module;
use wasm_runtime::WasmTarget;

use crate::inspect::score::{Attempt, Flaw, Score};
use crate::runner::ModuleRunner;

/// Each one costs an instance, and a pass over all code.
const MOST_TRIED: usize = 24;

#[derive(Default)]
pub struct TriedSteps {
    /// The best first.
    pub working: Vec<(Harness, Score)>,
    pub failing: Vec<(Harness, Flaw)>,
}

/// All `drafts` are for the same module. The likeliest comes first, and wins a tie.
pub fn try_steps(drafts: &[Harness], seeds: &[Vec<u8>]) -> Result<TriedSteps> {
    let (mut tried, options) = (TriedSteps::default(), Options::default());
    let Some(first) = drafts.first() else { return Ok(tried) };
    let module = Arc::new(Module::load(&first.module, options.engine)?);
    for draft in drafts.iter().take(MOST_TRIED) {
        let start = || {
            let mut target = WasmTarget::of_module(module.clone(), draft, &options)?;
            target.prepare()?;
            Ok(ModuleRunner::new(target))
        };
        let score = start().map_err(|error| Flaw::of_error(&error)).and_then(|mut runner| {
            let mut attempt = Attempt { runner: &mut runner, prefix: &[] };
            let score = attempt.score(seeds)?;
            attempt.vet(seeds).map(|()| score)
        });
        match score {
            Ok(score) => tried.working.push((draft.clone(), score)),
            Err(flaw) => tried.failing.push((draft.clone(), flaw)),
        }
    }
    tried.working.sort_by_key(|(_, score)| Reverse(*score));
    Ok(tried)
}
