//! The target under the screener's changing time limit, with the counts of what it has run.

use std::time::{Duration, Instant};

use anyhow::Result;
use shim_target::{ComparisonSink, Outcome, Rejection, Screened, SeenCoverage, Target};

use crate::novelty::{Hits, take_hits};
use crate::reports::{Report, Reports};

/// A mutant is cut off at this, or at several times its parent's time.
const SHORTEST_LIMIT: Duration = Duration::from_millis(8);
const LIMIT_FACTOR: u32 = 8;
/// afl-fuzz waits while the screener runs an input, so a longer run is left to afl-fuzz.
const LONGEST_LIMIT: Duration = Duration::from_secs(5);
/// More than a map's byte can count.
pub const FEW_TURNS: u32 = 256;
/// Several times this many take long enough for the clock to be as good.
const MOST_TURNS: u32 = 1 << 22;

pub struct Runner {
    pub target: Box<dyn Target>,
    pub reports: Reports,
    /// The target's own time limit, after which a run is a hang.
    pub timeout: Duration,
    /// Empty between runs.
    pub map: Vec<u8>,
    /// How many new inputs have been tried.
    pub screened: u64,
    limit: Duration,
}

/// A whole run.
pub struct Ran {
    pub outcome: Outcome,
    pub hits: Hits,
    pub time: Duration,
}

/// As [`Screened`], with the coverage taken out of the map.
pub enum Tried {
    Ordinary,
    KnownCrash,
    CutOff(Hits),
    Notable(Outcome, Hits),
}

impl Tried {
    /// Whether it crashed, or did not end.
    pub fn is_dead_end(&self) -> bool {
        match self {
            Self::Ordinary => false,
            Self::KnownCrash | Self::CutOff(_) => true,
            Self::Notable(outcome, _) => outcome.is_finding(),
        }
    }
}

impl Runner {
    pub fn new(target: Box<dyn Target>, timeout: Duration) -> Self {
        Self {
            map: vec![0; target.map_size()],
            target,
            reports: Reports::default(),
            timeout,
            screened: 0,
            limit: timeout,
        }
    }

    /// Tries a new input.
    #[inline]
    pub fn screen(&mut self, input: &[u8], seen: &SeenCoverage) -> Result<Tried> {
        self.screened += 1;
        self.screen_again(input, seen)
    }

    /// As [`Runner::screen`], for an input that was cut off.
    #[inline]
    pub fn screen_again(&mut self, input: &[u8], seen: &SeenCoverage) -> Result<Tried> {
        match self.target.run_screened(input, seen, &mut self.map)? {
            Screened::Ordinary => Ok(Tried::Ordinary),
            Screened::KnownCrash => Ok(Tried::KnownCrash),
            Screened::CutOff => Ok(Tried::CutOff(take_hits(&mut self.map))),
            Screened::Doubtful(rejection) => {
                self.reports.add(Report::Doubt(rejection), input);
                Ok(Tried::Ordinary)
            }
            Screened::Notable(outcome) => {
                self.count_if_doubtful(&outcome, input);
                Ok(Tried::Notable(outcome, take_hits(&mut self.map)))
            }
        }
    }

    /// Tries a new input whose time and coverage are needed in any case.
    pub fn run_new(&mut self, input: &[u8]) -> Result<Ran> {
        self.screened += 1;
        let ran = self.run_again(input)?;
        self.count_if_doubtful(&ran.outcome, input);
        Ok(ran)
    }

    /// Runs an input that has been counted, here or by afl-fuzz.
    pub fn run_again(&mut self, input: &[u8]) -> Result<Ran> {
        self.target.settle(input)?;
        let start = Instant::now();
        let outcome = self.target.run(input, &mut self.map)?;
        let time = start.elapsed();
        Ok(Ran { outcome, time, hits: take_hits(&mut self.map) })
    }

    /// Runs an input only for its comparisons.
    pub fn compare(&mut self, input: &[u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        let outcome = self.target.run_comparing(input, &mut self.map, sink)?;
        self.map.fill(0);
        Ok(outcome)
    }

    /// A power of two that no loop goes round as often as, on an input that is known to end.
    pub fn count_turns(&mut self, input: &[u8], seen: &mut SeenCoverage) -> Result<u32> {
        let mut turns = FEW_TURNS;
        while turns < MOST_TURNS {
            seen.most_turns = turns;
            let screened = self.target.run_screened(input, seen, &mut self.map);
            seen.most_turns = 0;
            self.map.fill(0);
            if screened? != Screened::CutOff {
                break;
            }
            turns *= 4;
        }
        Ok(turns)
    }

    pub fn count_if_doubtful(&mut self, outcome: &Outcome, input: &[u8]) {
        if let Some(rejection) = doubt_of(outcome) {
            self.reports.add(Report::Doubt(rejection.clone()), input);
        }
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }

    /// Whether [`Outcome::Hang`] now means only that a run was cut off.
    pub fn cuts_runs_short(&self) -> bool {
        self.limit < self.timeout
    }

    /// Sets the limit for inputs that are made from one that took `run_time`.
    pub fn limit_time_by(&mut self, run_time: Duration) {
        // A power of two, so that it seldom changes.
        let limit = Duration::from_millis(((run_time * LIMIT_FACTOR).as_millis() as u64).next_power_of_two());
        self.limit_time_to(limit.max(SHORTEST_LIMIT));
    }

    pub fn allow_most_time(&mut self) {
        self.limit_time_to(self.timeout);
    }

    pub fn limit_time_to(&mut self, limit: Duration) {
        let limit = limit.min(self.timeout).min(LONGEST_LIMIT);
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.target.set_timeout(limit);
        }
    }
}

/// The rejection, if it may hide a finding.
pub fn doubt_of(outcome: &Outcome) -> Option<&Rejection> {
    match outcome {
        Outcome::Rejected(rejection) if rejection.kind.is_doubtful() => Some(rejection),
        _ => None,
    }
}
