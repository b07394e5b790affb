//! What becomes of a crash, a hang or a goal. Each is saved at once, since the campaign may end before afl-fuzz
//! takes it, and afl-fuzz drops a slow input whose path has timed out before.

use anyhow::Result;
use findings::keep::names::path_of;
use shim_target::Outcome;

use crate::novelty::Hits;
use crate::runner::{Ran, doubt_of};
use crate::search::turns::{Find, Search};

impl Search {
    pub(super) fn note_ending(&mut self, input: &[u8], outcome: &Outcome, hits: &Hits) -> Result<()> {
        if *outcome == Outcome::Hang && self.runner.cuts_runs_short() {
            if self.novelty.is_worth_a_full_run(hits) {
                self.cut_off.push_back(input.to_vec());
            }
            return Ok(());
        }
        if !self.novelty.ends_in_a_new_way(outcome, hits) {
            return Ok(());
        }
        match outcome {
            Outcome::Crash(crash) => self.runner.save_crash(crash, input)?,
            Outcome::Goal => self.runner.keeper.note_goal(path_of(hits.iter().map(|hit| hit.0)), input)?,
            Outcome::Hang => {
                self.runner.keeper.note_hang(input)?;
                self.hangs += 1;
                // afl-fuzz would wait out the time limit for each of them again.
                if !self.hangs.is_power_of_two() {
                    return Ok(());
                }
            }
            Outcome::Ok | Outcome::Rejected(_) => {}
        }
        self.finds.push_front(Find::new(input, outcome));
        Ok(())
    }

    /// Finds out how an input that was cut off ends.
    pub(super) fn run_in_full(&mut self, input: &[u8]) -> Result<Ran> {
        self.runner.allow_most_time();
        let ran = self.runner.run_new(input)?;
        if ran.outcome == Outcome::Hang && self.runner.cuts_runs_short() {
            self.finds.push_front(Find::new(input, &ran.outcome));
        } else {
            self.note_ending(input, &ran.outcome, &ran.hits)?;
        }
        Ok(ran)
    }

    /// A slow mutant with new coverage is left to afl-fuzz, which keeps it if it is within its cutoff.
    pub(super) fn finish_cut_off(&mut self, input: &[u8]) -> Result<()> {
        let ran = self.run_in_full(input)?;
        if !ran.outcome.is_finding() && self.news_to_keep(input, &ran.hits).is_some_and(|news| !news.higher.is_empty())
        {
            self.finds.push_back(Find::new(input, &ran.outcome));
        }
        Ok(())
    }
}

impl Find {
    pub(super) fn new(input: &[u8], outcome: &Outcome) -> Self {
        Self { input: input.to_vec(), counted: doubt_of(outcome).cloned() }
    }
}
