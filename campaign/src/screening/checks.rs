//! Runs a share of the mutants a second time, under the memory checks. A bad access often takes no new path, so
//! checking only the inputs that are kept would miss it.

use std::path::Path;
use std::time::{Duration, Instant};

use afl_bridge::keep::FailedChecks;
use anyhow::Result;
use shim_target::{Checked, Target};

use super::allowance::Allowance;
use super::runner::Runner;

const SHARE: f64 = 1.0 / 6.0;
/// A run that is too slow under the checks is given this many times its limit.
const SLOWDOWN: u32 = 16;
/// An entry whose checks are largely wasted has them on one visit in so many.
const VISITS_PER_CHECK: u32 = 16;

pub struct Checks {
    pub allowance: Allowance,
    /// `None` if there is no checked build.
    failed: Option<FailedChecks>,
}

/// What the checks of one entry's mutants have cost.
#[derive(Default)]
pub struct CheckCosts {
    all: Duration,
    /// On failures that were known, and on runs that did not end.
    wasted: Duration,
    visits: u32,
}

impl Checks {
    pub fn prepare(target: &mut dyn Target, campaign: &Path) -> Self {
        let is_ready = target.adds_checks() && target.prepare_checks().inspect_err(report_end).is_ok();
        Self { allowance: Allowance::empty(SHARE), failed: is_ready.then(|| FailedChecks::new(campaign)) }
    }

    /// Whether the entry with these costs may use the allowance on this visit.
    pub fn admit(&self, costs: &mut CheckCosts) -> bool {
        costs.visits = costs.visits.wrapping_add(1);
        let is_wasteful = costs.wasted * 4 > costs.all;
        self.failed.is_some()
            && (!is_wasteful || costs.visits.is_multiple_of(VISITS_PER_CHECK) || self.allowance.is_piling_up())
    }

    /// Checks an input at the cost of the allowance.
    pub fn check_in_share(&mut self, runner: &mut Runner, input: &[u8], costs: &mut CheckCosts) -> Result<()> {
        let start = Instant::now();
        let was_useful = self.check(runner, input)?;
        let time = start.elapsed();
        self.allowance.spend(time);
        costs.all += time;
        if !was_useful {
            costs.wasted += time;
        }
        Ok(())
    }

    /// Says whether `input` passed, or failed in a new way.
    pub fn check(&mut self, runner: &mut Runner, input: &[u8]) -> Result<bool> {
        let Some(failed) = &mut self.failed else {
            return Ok(false);
        };
        let mut checked = runner.target.check(input);
        if matches!(checked, Ok(Checked::TooSlow)) && runner.cuts_runs_short() {
            let limit = runner.limit();
            runner.limit_time_to(limit * SLOWDOWN);
            checked = runner.target.check(input);
            runner.limit_time_to(limit);
        }
        match checked {
            Ok(Checked::Passed) => Ok(true),
            Ok(Checked::Failed(crash)) => failed.note(runner.target.as_mut(), &crash, input),
            Ok(Checked::TooSlow) => Ok(false),
            Err(error) => {
                report_end(&error);
                self.failed = None;
                Ok(false)
            }
        }
    }
}

fn report_end(error: &anyhow::Error) {
    tracing::warn!("screening goes on without the memory checks: {error:#}");
}
