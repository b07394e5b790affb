//! What becomes of a crash, a hang or a goal. Each is reported at once, since the campaign may end before afl-fuzz
//! takes it, and afl-fuzz drops a slow input whose path has timed out before.

use std::time::Instant;

use anyhow::Result;
use findings::keep::names::path_of;
use shim_target::Outcome;

use crate::cut_offs::{LONGER_PART, Rerun};
use crate::novelty::{Ending, Hits, looping};
use crate::reports::Report;
use crate::runner::{Ran, Tried, doubt_of};
use crate::search::turns::{Find, Search};

impl Search {
    pub(super) fn note_ending(&mut self, input: &[u8], outcome: &Outcome, hits: &Hits) {
        if *outcome == Outcome::Hang && self.runner.cuts_runs_short() {
            let is_in_new_loop = self.novelty.note_path(Ending::LoopingWhenCutOff, looping(hits));
            let is_on_new_path = self.novelty.note_path(Ending::CutOffByTime, hits);
            self.cut_offs.hold(input, is_in_new_loop, is_on_new_path);
            return;
        }
        if !self.novelty.ends_in_a_new_way(outcome, hits) {
            return;
        }
        match outcome {
            Outcome::Crash(crash) => self.runner.reports.add(Report::Crash(crash.clone()), input),
            Outcome::Goal => {
                self.runner.reports.add(Report::Goal { path: path_of(hits.iter().map(|hit| hit.0)) }, input)
            }
            Outcome::Hang => {
                self.runner.reports.add(Report::Hang, input);
                self.hangs += 1;
                // afl-fuzz would wait out the time limit for each of them again.
                if !self.hangs.is_power_of_two() {
                    return;
                }
            }
            Outcome::Ok | Outcome::Rejected(_) => {}
        }
        self.finds.push_front(Find::new(input, outcome));
    }

    /// Finds out how an input that was cut off ends.
    pub(super) fn run_in_full(&mut self, input: &[u8]) -> Result<Ran> {
        self.runner.allow_most_time();
        let ran = self.runner.run_new(input)?;
        if ran.outcome == Outcome::Hang && self.runner.cuts_runs_short() {
            self.finds.push_front(Find::new(input, &ran.outcome));
        } else {
            self.note_ending(input, &ran.outcome, &ran.hits);
        }
        Ok(ran)
    }

    /// Runs a mutant that has done too much work again, under only the clock, if it is new or there is time.
    #[cold]
    pub(super) fn go_on_past_work(&mut self, mutant: &[u8], hits: Hits) -> Result<Tried> {
        let is_new = self.novelty.note_path(Ending::CutOffByWork, &hits);
        if !is_new && !self.cut_offs.has_time(Rerun::PastWork) {
            return Ok(Tried::CutOff(hits));
        }
        let start = Instant::now();
        let tried = self.runner.screen_again(mutant, &self.novelty.seen)?;
        if !is_new {
            self.cut_offs.spend(Rerun::PastWork, start.elapsed());
        }
        Ok(tried)
    }

    /// Gives more time to an input that the clock has cut off. One that is slow and has new coverage is left to
    /// afl-fuzz, which keeps it if it is within its cutoff.
    pub(super) fn finish_cut_off(&mut self, input: &[u8], rerun: Rerun) -> Result<()> {
        if rerun != Rerun::KnownInFull {
            self.runner.limit_time_to(self.runner.timeout / LONGER_PART);
            let ran = self.runner.run_new(input)?;
            self.cut_offs.spend(rerun, ran.time);
            if ran.outcome != Outcome::Hang {
                self.note_ending(input, &ran.outcome, &ran.hits);
                self.hand_over_if_new(input, &ran);
                return Ok(());
            }
            if rerun == Rerun::Longer || self.novelty.loops_as_a_known_hang(&ran.hits) {
                self.cut_offs.put_off(input, rerun == Rerun::New);
                return Ok(());
            }
        }
        let ran = self.run_in_full(input)?;
        self.cut_offs.spend(rerun, ran.time);
        if ran.outcome == Outcome::Hang {
            self.cut_offs.note_hang(ran.time);
        }
        self.hand_over_if_new(input, &ran);
        Ok(())
    }

    fn hand_over_if_new(&mut self, input: &[u8], ran: &Ran) {
        if !ran.outcome.is_finding() && self.news_to_keep(input, &ran.hits).is_some_and(|news| !news.higher.is_empty())
        {
            self.finds.push_back(Find::new(input, &ran.outcome));
        }
    }
}

impl Find {
    pub(super) fn new(input: &[u8], outcome: &Outcome) -> Self {
        Self { input: input.to_vec(), counted: doubt_of(outcome).cloned() }
    }
}
