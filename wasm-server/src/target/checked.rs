//! The second build of a module, which has the memory checks that suit it.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use shim_target::{Checked, Outcome, Target};

use super::{Loaded, PLAIN, WasmTarget};
use crate::Options;
use crate::module::Module;
use crate::sanitizer::{self, Checks};

#[derive(Default)]
pub struct DefaultChecks {
    pub checks: Checks,
    /// A sentence on each check that is left out.
    gaps: Vec<String>,
    /// The module with those checks, which duplicates share.
    loaded: Mutex<Option<Arc<Loaded>>>,
}

impl Loaded {
    pub(super) fn default_checks(&self) -> &DefaultChecks {
        self.default_checks.get_or_init(|| {
            if !self.options.default_checks || self.options.sanitize.any() {
                return DefaultChecks::default();
            }
            let (checks, gaps) = sanitizer::default_checks(&self.module, &self.harness)
                .unwrap_or_else(|error| (Checks::default(), vec![format!("memory is not checked: {error:#}")]));
            DefaultChecks { checks, gaps, loaded: Mutex::default() }
        })
    }
}

impl WasmTarget {
    /// The memory checks that are on, in every run or in [`Target::check`], and a sentence on each of the others.
    pub fn checks(&self) -> (Checks, &[String]) {
        match &self.loaded.module.sanitizer {
            Some(sanitizer) => {
                let (heap, stack) = (sanitizer.heap.is_some(), sanitizer.stack.is_some());
                (Checks { heap, stack, null: sanitizer.guards_null }, &sanitizer.gaps)
            }
            None => (self.loaded.default_checks().checks, &self.loaded.default_checks().gaps),
        }
    }

    /// `None` if the module has no default checks.
    pub(super) fn checked(&mut self) -> Result<Option<&mut WasmTarget>> {
        if self.checked.is_none() && self.adds_checks() {
            let Loaded { module, harness, options, .. } = &*self.loaded;
            let DefaultChecks { checks, loaded, .. } = self.loaded.default_checks();
            let mut loaded = loaded.lock().unwrap_or_else(PoisonError::into_inner);
            let mut checked = match &*loaded {
                Some(loaded) => Self::sharing(loaded.clone())?,
                None => {
                    let options = Options { sanitize: *checks, ..options.clone() };
                    Self::of_module(Module::parse(module.bytes.clone(), options.engine)?, harness, &options)?
                }
            };
            *loaded = Some(checked.loaded.clone());
            checked.set_timeout(self.timeout);
            self.checked = Some(Box::new(checked));
        }
        Ok(self.checked.as_deref_mut())
    }

    /// Runs an input on this build, and heeds only what its checks say.
    pub(super) fn run_checks(&mut self, input: &[u8]) -> Result<Checked> {
        Ok(match self.feed(PLAIN, input)?.0 {
            Outcome::Crash(crash) if crash.kind.is_sanitizers() => Checked::Failed(crash),
            Outcome::Hang => Checked::TooSlow,
            // Any other crash is the ordinary run's to report, or comes of where the checks put things.
            _ => Checked::Passed,
        })
    }
}
