//! The target under the screener's changing time limit, with the counts of what it has run.

use std::time::{Duration, Instant};

use anyhow::Result;
use findings::keep::keeper::Keeper;
use shim_target::{Crash, Outcome, Rejection, Screened, SeenCoverage, Target};

use crate::novelty::{Hits, take_hits};

/// A mutant is cut off at this, or at several times its parent's time.
const SHORTEST_LIMIT: Duration = Duration::from_millis(8);
const LIMIT_FACTOR: u32 = 8;
/// afl-fuzz waits while the screener runs an input, so a longer run is left to afl-fuzz.
const LONGEST_LIMIT: Duration = Duration::from_secs(5);

pub struct Runner {
    pub target: Box<dyn Target>,
    pub keeper: Keeper,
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

impl Runner {
    pub fn new(target: Box<dyn Target>, keeper: Keeper, timeout: Duration) -> Self {
        Self { map: vec![0; target.map_size()], target, keeper, timeout, screened: 0, limit: timeout }
    }

    /// Tries a new input. Gives nothing if the run is no finding and not new to `seen`.
    #[inline]
    pub fn screen(&mut self, input: &[u8], seen: &SeenCoverage) -> Result<Option<(Outcome, Hits)>> {
        self.screened += 1;
        match self.target.run_screened(input, seen, &mut self.map)? {
            Screened::Ordinary => Ok(None),
            Screened::Doubtful(rejection) => self.keeper.rejections.note(&rejection, input).map(|()| None),
            Screened::Notable(outcome) => {
                self.count_if_doubtful(&outcome, input)?;
                Ok(Some((outcome, take_hits(&mut self.map))))
            }
        }
    }

    /// Tries a new input whose time and coverage are needed in any case.
    pub fn run_new(&mut self, input: &[u8]) -> Result<Ran> {
        self.screened += 1;
        let ran = self.run_again(input)?;
        self.count_if_doubtful(&ran.outcome, input)?;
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

    fn count_if_doubtful(&mut self, outcome: &Outcome, input: &[u8]) -> Result<()> {
        doubt_of(outcome).map_or(Ok(()), |rejection| self.keeper.rejections.note(rejection, input))
    }

    pub fn save_crash(&mut self, crash: &Crash, input: &[u8]) -> Result<()> {
        let replay = |stored: &[u8]| {
            let outcome = self.target.run(stored, &mut self.map);
            self.map.fill(0);
            Ok(if let Ok(Outcome::Crash(crash)) = outcome { Some((crash.kind, crash.site)) } else { None })
        };
        self.keeper.crashes.note(crash, input, replay)?;
        self.keeper.crashes.note_other_callers(crash, input)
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
