//! Runs a share of the mutants a second time, under the memory checks. A bad access often takes no new path, so
//! checking only the inputs that are kept would miss it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use libafl_bolts::rands::Rand;
use shim_target::{Checked, CrashKind, Target};

use crate::allowance::Allowance;
use crate::reports::Report;
use crate::runner::Runner;

const SHARE: f64 = 0.15;
/// Checks come in bursts, since each change between the two builds empties the processor's caches.
const SHORTEST_BURST: Duration = Duration::from_millis(1);
const MOST_HELD: usize = 2048;
const MOST_HELD_BYTES: usize = 1 << 20;
/// A run that is too slow under the checks is given this many times its limit.
const SLOWDOWN: u32 = 16;
/// The chance that a visit gets a burst that is due, and the same for an entry whose checks are largely wasted.
const CHANCE: f64 = 0.5;
const WASTEFUL_CHANCE: f64 = CHANCE / 16.0;

pub struct Checks {
    pub allowance: Allowance,
    /// The kinds and sites of the checks that have failed. `None` if there is no checked build.
    failed: Option<HashSet<(CrashKind, u64)>>,
    /// The mutants for the coming burst, one after another, and where each ends.
    held: Vec<u8>,
    held_ends: Vec<usize>,
}

/// What the checks of one entry's mutants have cost.
#[derive(Default)]
pub struct CheckCosts {
    all: Duration,
    /// On failures that were known, and on runs that did not end.
    wasted: Duration,
}

impl Checks {
    pub fn prepare(target: &mut dyn Target) -> Self {
        let is_ready = target.adds_checks() && target.prepare_checks().inspect_err(report_end).is_ok();
        let failed = is_ready.then(HashSet::new);
        Self { allowance: Allowance::empty(SHARE), failed, held: Vec::new(), held_ends: Vec::new() }
    }

    /// Whether this visit to the entry with these costs is to end in a burst.
    pub fn admit(&self, random: &mut impl Rand, costs: &CheckCosts) -> bool {
        // Chance keeps the bursts from falling in step with the order of the visits.
        let chance = if costs.wasted * 4 > costs.all { WASTEFUL_CHANCE } else { CHANCE };
        self.failed.is_some()
            && self.allowance.has_at_least(SHORTEST_BURST)
            && (self.allowance.is_piling_up() || random.coinflip(chance))
    }

    /// Keeps a mutant for the coming burst, if there is room.
    pub fn hold(&mut self, mutant: &[u8]) {
        if self.held_ends.len() < MOST_HELD && self.held.len() < MOST_HELD_BYTES {
            self.held.extend_from_slice(mutant);
            self.held_ends.push(self.held.len());
        }
    }

    /// Checks as many of the held mutants as the allowance covers, and lets go of all.
    pub fn run_burst(&mut self, runner: &mut Runner, costs: &mut CheckCosts) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        while let Some(end) = self.held_ends.pop()
            && self.allowance.has_time()
        {
            let start = self.held_ends.last().copied().unwrap_or(0);
            self.check_in_share(runner, &held[start..end], costs)?;
        }
        held.clear();
        self.held = held;
        self.held_ends.clear();
        Ok(())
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
            Ok(Checked::Failed(crash)) => {
                let is_new = failed.insert((crash.kind, crash.site));
                if is_new {
                    runner.reports.add(Report::FailedCheck(crash), input);
                }
                Ok(is_new)
            }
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
