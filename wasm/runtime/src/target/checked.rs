//! The second build of a module, which has the memory checks that suit it.

use std::sync::PoisonError;

use anyhow::Result;
use shim_target::{ActiveChecks, Checked, Outcome, Target};
use wasm_harness::{Checks, Options};

use crate::crashes;
use crate::target::loaded::{DefaultChecks, Loaded, PLAIN, SetupFailure};
use crate::target::wasm_target::WasmTarget;

impl WasmTarget {
    /// The memory checks that are on, in every run or in [`Target::check`], and a sentence on each of the others.
    fn checks(&self) -> (Checks, Vec<String>) {
        if let Some(sanitizer) = &self.loaded.module.sanitizer {
            return (sanitizer.checks(), sanitizer.gaps.clone());
        }
        let DefaultChecks { checks, gaps, failure, .. } = self.loaded.default_checks();
        match failure.get() {
            Some(SetupFailure::Other(reason)) => (Checks::default(), vec![format!("memory is not checked: {reason}")]),
            _ => (*checks, gaps.clone()),
        }
    }

    pub fn active_checks(&self) -> ActiveChecks {
        let (checks, gaps) = self.checks();
        ActiveChecks { names: checks.names(), gaps, are_requested: self.loaded.options.sanitize.any() }
    }

    /// The kinds of crash that this build, with these options, would let pass.
    pub fn blind_spots(&self) -> Vec<String> {
        crashes::blind_spots(self.checks().0, [&*self.loaded.module].into_iter(), &self.loaded.options)
    }

    /// The checked build, prepared. `None` if there are no default checks, or its set-up fails.
    pub(super) fn checked(&mut self) -> Option<&mut WasmTarget> {
        let defaults = self.loaded.default_checks();
        if self.checked.is_none() && defaults.checks.any() && defaults.failure.get().is_none() {
            match self.start_checked() {
                Ok(checked) => self.checked = Some(Box::new(checked)),
                Err(error) => _ = defaults.failure.set(SetupFailure::of(error)),
            }
        }
        self.checked.as_deref_mut()
    }

    fn start_checked(&self) -> Result<WasmTarget> {
        let Loaded { module, harness, options, .. } = &*self.loaded;
        let DefaultChecks { checks, loaded, .. } = self.loaded.default_checks();
        let mut loaded = loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let mut checked = match &*loaded {
            Some(loaded) => Self::sharing(loaded.clone())?,
            None => {
                let options = Options { sanitize: *checks, without_coverage: true, ..options.clone() };
                Self::of_analysed(module.for_another_build(), harness, &options)?
            }
        };
        *loaded = Some(checked.loaded.clone());
        checked.clock = self.clock.clone();
        checked.prepare()?;
        Ok(checked)
    }

    pub(super) fn run_checks(&mut self, input: &[u8]) -> Result<Checked> {
        let Some(checked) = self.checked() else {
            return Ok(match self.loaded.default_checks().failure.get() {
                Some(SetupFailure::Check(crash)) => Checked::Failed(crash.clone()),
                _ => Checked::Passed,
            });
        };
        let (outcome, session) = checked.feed(PLAIN, input)?;
        Ok(match outcome {
            Outcome::Crash(crash) if crashes::is_from_check(crash.kind) || session.undefined().stops => {
                Checked::Failed(crash)
            }
            Outcome::Hang => Checked::TooSlow,
            // Any other crash is the ordinary run's to report, or comes of where the checks put things.
            _ => Checked::Passed,
        })
    }
}
