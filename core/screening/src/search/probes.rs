//! Probes one length at a time, by doubling an input up to it.
//!
//! Doubling finds a near-shortest input for a fault, and stops before a slow target takes long. It also tells a
//! hang, which comes all at once, from a run that is slow only in step with its length.

use std::time::Duration;

use anyhow::Result;
use libafl_bolts::rands::Rand;
use shim_target::Outcome;

use crate::search::turns::Search;
use crate::stretch::{Probe, Stretch};

const SHORTEST_STEP: usize = 1024;
/// An input is not doubled once it takes this long, or this part of the target's time limit.
const SLOWEST_STEP: Duration = Duration::from_millis(250);
const SLOWEST_PART: u32 = 8;
/// A run that uses up the time limit is a hang only if half its length took less than this part of it.
const HANG_JUMP: u32 = 32;

impl Search {
    /// Runs the next step of a probe. Gives its worth in new edges.
    pub(super) fn probe(&mut self, entry: usize) -> Result<f64> {
        let Some(mut probe) = self.probe.take().or_else(|| self.start_probe(entry)) else {
            return Ok(0.0);
        };
        let Some(length) = probe.lengths.pop() else {
            return Ok(0.0);
        };
        let input = probe.stretch.to(length);
        self.runner.limit_time_by(probe.latest_time);
        let mut ran = self.runner.run_new(&input)?;
        if ran.outcome == Outcome::Hang {
            let is_known = self.novelty.is_known_hang(&ran.hits) || self.novelty.loops_as_a_known_hang(&ran.hits);
            if is_known || probe.latest_time * HANG_JUMP > self.runner.timeout {
                return Ok(0.0);
            }
            ran = self.run_in_full(&input)?;
        } else {
            self.note_ending(&input, &ran.outcome, &ran.hits);
        }
        if ran.outcome.is_finding() {
            return Ok(0.0);
        }
        if probe.is_checked {
            self.checks.check(&mut self.runner, &input)?;
        }
        if ran.time > SLOWEST_STEP.min(self.runner.timeout / SLOWEST_PART) {
            return Ok(0.0);
        }
        probe.latest_time = ran.time;
        self.probe = (!probe.lengths.is_empty()).then_some(probe);
        let new_edges = self.corpus.new_edges(&ran.hits);
        new_edges.map_or(Ok(0.0), |news| self.shorten_and_keep(&input, &news))
    }

    /// A blind probe stretches `entry`, or some entry that owns an edge.
    fn start_probe(&mut self, entry: usize) -> Option<Probe> {
        let token = self.mutations.any_token(&self.operands.tokens);
        let (field_bytes, longest) = (self.mutations.field_bytes(), *self.mutations.lengths().end());
        let random = &mut self.mutations.dice.random;
        let choice = self.lengths.choose(random)?;
        let owner = self.corpus.owners.get(random.below_or_zero(self.corpus.owners.len())).copied();
        let parent = &self.corpus.entries[choice.entry.or(owner.filter(|_| random.coinflip(0.5))).unwrap_or(entry)];
        let is_guided = choice.entry.is_some();
        let stretch = match is_guided {
            true => Stretch::at_end(&parent.input),
            false => Stretch::random(random, &parent.input, field_bytes, token.as_deref()),
        };
        let is_exact = is_guided || random.coinflip(0.25);
        let halves = std::iter::successors(Some(choice.length), |length| {
            Some(length / 2).filter(|&half| half >= SHORTEST_STEP.max(parent.input.len()))
        });
        let lengths = halves.map(|length| if is_exact { length } else { stretch.whole_length(length).min(longest) });
        let lengths = lengths.collect();
        Some(Probe { stretch, lengths, latest_time: parent.run_time, is_checked: is_guided || random.coinflip(0.5) })
    }
}
