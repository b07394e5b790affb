//! What all duplicates of one target share.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use shim_target::Crash;
use wasm_analysis::AnalysedModule;
use wasm_analysis::sanitizer::fit;
use wasm_harness::{Checks, Harness, Options};
use wasm_instrument::InstrumentPlan;
use wasm_module::PAGE_BYTES;

use crate::bindings::Bindings;
use crate::clock::Clock;
use crate::engine::compiled::CompiledModule;
use crate::engine::parts::part_bytes;
use crate::heap_trial::find_allocator;
use crate::session::{PreparedInstance, SetupFault};
use crate::state::marks::LARGE_MEMORY_BYTES;
use crate::steps::program::Program;

#[derive(Default)]
pub struct DefaultChecks {
    pub checks: Checks,
    /// A sentence on each check that is left out.
    pub gaps: Vec<String>,
    /// The module with those checks, which duplicates share.
    pub loaded: Mutex<Option<Arc<Loaded>>>,
    /// Set if that build does not get through its set-up.
    pub failure: OnceLock<SetupFailure>,
}

pub enum SetupFailure {
    /// Every input meets this fault, since it comes before all of them.
    Check(Box<Crash>),
    Other(String),
}

impl DefaultChecks {
    pub fn are_usable(&self) -> bool {
        self.checks.any() && !matches!(self.failure.get(), Some(SetupFailure::Other(_)))
    }
}

impl Loaded {
    pub(super) fn default_checks(&self) -> &DefaultChecks {
        self.default_checks.get_or_init(|| {
            if !self.options.default_checks || self.options.sanitize.any() {
                return DefaultChecks::default();
            }
            let (checks, gaps) = fit::default_checks(&self.module, &self.harness, find_allocator)
                .unwrap_or_else(|error| (Checks::default(), vec![format!("memory is not checked: {error:#}")]));
            DefaultChecks { checks, gaps, ..DefaultChecks::default() }
        })
    }
}

impl SetupFailure {
    pub fn of(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(SetupFault(crash)) => {
                let message = format!("{}, during set-up", crash.message);
                Self::Check(Box::new(Crash { message, ..Crash::clone(crash) }))
            }
            None => Self::Other(format!("under the checks, {error:#}")),
        }
    }
}

/// What duplicates share.
pub struct Loaded {
    pub module: Arc<AnalysedModule>,
    pub bindings: Arc<Bindings>,
    pub program: Program,
    pub harness: Harness,
    pub options: Options,
    pub edge_count: usize,
    pub map_size: usize,
    /// As [`WasmTarget::sessions`].
    pub builds: [std::sync::Mutex<Option<Arc<CompiledModule>>>; 2],
    /// Worked out on demand, since that takes a pass over the code and most shims never ask.
    pub default_checks: OnceLock<DefaultChecks>,
}

pub const PLAIN: usize = 0;
pub const COMPARING: usize = 1;

impl Loaded {
    #[cold]
    pub fn start_session(&self, which: usize, clock: &mut Clock, warm_up: &[Vec<u8>]) -> Result<PreparedInstance> {
        let mut start =
            |build: Arc<CompiledModule>| PreparedInstance::start(build, &self.program, &self.options, clock, warm_up);
        let mut shared = self.builds[which].lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(build) = shared.clone() {
            drop(shared);
            return start(build);
        }
        let mut start_new = |coarse_marks: bool| {
            let (comparisons, part_bytes) = (which == COMPARING, part_bytes(&self.module, &self.options));
            let plan = InstrumentPlan { comparisons, coarse_marks, part_bytes, ..InstrumentPlan::new(&self.options) };
            start(CompiledModule::new(self.module.clone(), self.bindings.clone(), plan)?)
        };
        let starts_large =
            self.module.memories.iter().any(|memory| memory.initial.saturating_mul(PAGE_BYTES) > LARGE_MEMORY_BYTES);
        let mut session = start_new(starts_large)?;
        if !starts_large && session.largest_memory() as u64 > LARGE_MEMORY_BYTES {
            drop(session);
            session = start_new(true)?;
        }
        *shared = Some(session.compiled.clone());
        Ok(session)
    }
}
