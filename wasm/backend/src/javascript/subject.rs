//! What explains a run of a JavaScript harness, and measures its coverage.

use std::sync::Arc;

use anyhow::Result;
use shim_target::{ActiveChecks, Frame, Outcome};
use wasm_analysis::AnalysedModule;
use wasm_harness::{Checks, Options};
use wasm_instrument::InstrumentPlan;
use wasm_javascript::JavaScriptTarget;
use wasm_runtime::{TraceEvent, crashes};

use crate::coverage::{HasModules, MappedModule};
use crate::subject::Subject;

impl Subject for JavaScriptTarget {
    fn options(&self) -> &Options {
        self.options()
    }

    /// Even a drafted harness calls only what the package offers to its users.
    fn is_call_guessed(&self) -> bool {
        false
    }

    fn active_checks(&self) -> ActiveChecks {
        let checks = self.modules().active_checks();
        match self.why_unchecked() {
            Some(reason) => {
                ActiveChecks { names: Vec::new(), gaps: vec![format!("memory is not checked: {reason}")], ..checks }
            }
            None => checks,
        }
    }

    fn blind_spots(&self) -> Vec<String> {
        let checks = if self.why_unchecked().is_some() { Checks::default() } else { self.modules().checks().0 };
        let loaded = self.modules().loaded();
        let mut kinds =
            crashes::blind_spots(checks, loaded.iter().map(|(loaded, _)| &**loaded.module()), self.options());
        kinds.extend((!self.options().throw_is_crash).then(|| wasm_javascript::THROW.name().to_owned()));
        kinds
    }

    fn modules(&self) -> Vec<(Arc<AnalysedModule>, Option<String>)> {
        let loaded = self.modules().loaded();
        loaded.iter().map(|(loaded, _)| (loaded.module().clone(), Some(loaded.name.clone()))).collect()
    }

    fn results(&mut self) -> Vec<String> {
        self.results()
    }

    fn output(&self) -> Vec<u8> {
        self.output()
    }

    fn stubs_called(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn is_stalled(&self) -> bool {
        self.is_stalled()
    }

    fn is_waiting(&self) -> bool {
        self.is_waiting()
    }

    fn stopped_stack(&self) -> Vec<Frame> {
        self.hang_stack().to_vec()
    }

    fn stopped_counts(&self) -> Vec<u32> {
        self.hang_counts().to_vec()
    }

    fn memory_bytes(&mut self) -> usize {
        self.instances().map_or(0, |instances| instances.memory_bytes())
    }

    fn run_without_reset(&mut self, input: &[u8], _: &mut [u8]) -> Result<Outcome> {
        self.run_without_reset(input)
    }

    fn start_tracing(&mut self) -> Result<()> {
        self.start_tracing();
        Ok(())
    }

    fn take_trace(&mut self) -> Vec<TraceEvent> {
        JavaScriptTarget::take_trace(self)
    }
}

impl HasModules for JavaScriptTarget {
    fn mapped_modules(&self) -> Vec<MappedModule> {
        let plan = InstrumentPlan { linked: true, ..InstrumentPlan::new(self.options()) };
        let loaded = self.modules().loaded();
        // The counts of a module that wraps around the map are mixed with those of others.
        let loaded = loaded.into_iter().filter(|(loaded, part)| {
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
}
