//! Ways to look into a target that a campaign has no use for.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use shim_target::Outcome;

use crate::guest::Guest;
use crate::large_stack::with_large_stack;
use crate::target::loaded::PLAIN;
use crate::target::wasm_target::WasmTarget;
use crate::trace::{Trace, TraceEvent};

impl WasmTarget {
    /// Records all steps and imports from now on. Call it straight after opening.
    pub fn start_tracing(&mut self) -> Result<()> {
        let loaded = Arc::get_mut(&mut self.loaded).context("a target that has duplicates cannot be traced")?;
        if loaded.bindings.trace.set(Trace::default()).is_ok() {
            loaded.program.add_tracing();
        }
        Ok(())
    }

    /// What has happened since this was last called.
    pub fn take_trace(&self) -> Vec<TraceEvent> {
        self.loaded.bindings.trace.get().map(|trace| std::mem::take(&mut *trace.events())).unwrap_or_default()
    }

    /// Runs an input in the state that the latest run left.
    pub fn run_without_reset(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        ensure!(
            !self.loaded.program.is_command(),
            "a command can be started only once, so it cannot run again without a reset"
        );
        let session = self.sessions[PLAIN].as_mut().filter(|_| self.current == PLAIN);
        let session = session.context("there is no earlier run to go on from")?;
        let outcome =
            with_large_stack(|| session.feed(&self.loaded.program, &self.loaded.options, &mut self.clock, input))?;
        session.publish(&outcome, map);
        Ok(outcome)
    }

    /// The size of the main memory, as the latest run left it.
    pub fn memory_bytes(&mut self) -> usize {
        self.memory(self.loaded.module.main_memory).len()
    }

    pub fn guest(&mut self) -> Option<&mut dyn Guest> {
        Some(self.sessions[self.current].as_mut()?.guest())
    }
}
