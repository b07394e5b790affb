//! The screener's loop: pick an input, run its mutants, and keep those that do something new.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use libafl_bolts::hash_std;
use libafl_bolts::rands::Rand;
use serde::{Deserialize, Serialize};
use shim_target::{Comparison, ComparisonSink, Outcome, Rejection, Target};

use crate::allowance::Allowance;
use crate::checks::Checks;
use crate::checksums::Checksums;
use crate::climb::Climb;
use crate::corpus::Corpus;
use crate::cut_offs::CutOffs;
use crate::dead_ends::DeadEnds;
use crate::equalities::Equalities;
use crate::filter::{Filter, WarmUps};
use crate::lengths::Lengths;
use crate::mutations::{Chain, Material, Mutations};
use crate::novelty::{Hits, News, Novelty};
use crate::operands::{Collector, Operands};
use crate::replacements::Replacements;
use crate::runner::{Ran, Runner, Tried};
use crate::signatures::Signatures;
use crate::stretch::Probe;

/// The time that an input gets at once.
pub const VISIT: Duration = Duration::from_micros(600);
/// The clock is read once for this many quick mutants.
const BATCH: u32 = 8;
/// After this many mutants with no new edge, broader runs are kept too. Sooner, they only distract.
const STALLED_AFTER: u64 = 200_000;
/// No entry that a copy is warmed up on takes this long.
const SLOW_WARM_UP: Duration = Duration::from_millis(8);
/// The chance that an untried replacement comes next and not a chain, which gives each about half of the mutants.
const REPLACEMENT_CHANCE: f64 = 0.7;
/// The share of the time for visits that go round the filter, to find what only a first run does.
const UNFILTERED_SHARE: f64 = 0.08;
/// The shares of the time for probing lengths, and for the mutants of long entries.
const PROBE_SHARE: f64 = 0.03;
const LONG_ENTRY_SHARE: f64 = 0.01;
/// For compiling the parts of a large target that log comparisons.
const LOADING_SHARE: f64 = 0.25;
/// At the usual share, its steps would be spread over minutes on a slow target.
const FIRST_PROBE_SHARE: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct SearchLimits {
    pub longest_input: usize,
    pub timeout: Duration,
}

pub struct Search {
    pub runner: Runner,
    pub filter: Option<Filter>,
    warm_ups: WarmUps,
    pub corpus: Corpus,
    climb: Climb,
    pub novelty: Novelty,
    pub mutations: Mutations,
    pub operands: Operands,
    pub checks: Checks,
    pub lengths: Lengths,
    pub probe: Option<Probe>,
    /// `None` once the first probe is over.
    first_probe_time: Option<Allowance>,
    probe_time: Allowance,
    long_entry_time: Allowance,
    loading_time: Allowance,
    unfiltered_time: Allowance,
    /// The hashes of the entries that afl-fuzz has been given, and has yet to name.
    handed_over: HashSet<u64>,
    pub finds: VecDeque<Find>,
    pub cut_offs: CutOffs,
    dead_ends: DeadEnds,
    pub checksums: Checksums,
    pub signatures: Signatures,
    pub hangs: u64,
    screened_at_latest_edge: u64,
}

/// An input for afl-fuzz.
#[derive(Serialize, Deserialize)]
pub struct Find {
    pub input: Vec<u8>,
    /// The doubtful rejection that has been counted for it.
    pub counted: Option<Rejection>,
}

impl Search {
    pub fn start(mut target: Box<dyn Target>, seed: u64, limits: SearchLimits) -> Result<Self> {
        target.prepare_comparing()?;
        target.prepare()?;
        let mutations = Mutations::new(seed, target.dictionary(), target.input_shape(), limits.longest_input);
        Ok(Self {
            filter: None,
            warm_ups: WarmUps::new(),
            corpus: Corpus::new(target.map_size()),
            climb: Climb::default(),
            novelty: Novelty::new(target.map_size()),
            operands: Operands::default(),
            checks: Checks::prepare(target.as_mut()),
            lengths: Lengths::new(mutations.lengths(), mutations.field_bytes()),
            probe: None,
            first_probe_time: Some(Allowance::full(FIRST_PROBE_SHARE)),
            probe_time: Allowance::full(PROBE_SHARE),
            long_entry_time: Allowance::empty(LONG_ENTRY_SHARE),
            loading_time: Allowance::full(LOADING_SHARE),
            unfiltered_time: Allowance::empty(UNFILTERED_SHARE),
            handed_over: HashSet::new(),
            finds: VecDeque::new(),
            cut_offs: CutOffs::new(),
            dead_ends: DeadEnds::new(),
            checksums: Checksums::new(),
            signatures: Signatures::default(),
            hangs: 0,
            screened_at_latest_edge: 0,
            mutations,
            runner: Runner::new(target, limits.timeout),
        })
    }

    /// How many mutants have been tried.
    pub fn screened(&self) -> u64 {
        self.runner.screened
    }

    /// Takes in an input that afl-fuzz has already. Gives its worth in new edges.
    pub(super) fn learn(&mut self, mut input: Vec<u8>) -> Result<f64> {
        if self.handed_over.remove(&hash_std(&input)) {
            return Ok(0.0);
        }
        self.mutations.fit(&mut input);
        self.runner.allow_most_time();
        let ran = self.run(&input)?;
        let news = self.novelty.news(&ran.hits);
        let is_wanted = match self.corpus.is_long(&input) {
            true => self.corpus.new_edges(&ran.hits).is_some(),
            false => news.has_new_count() || self.corpus.would_gain_from(&input, ran.time, &ran.hits),
        };
        if ran.outcome.is_finding() || !is_wanted {
            return Ok(0.0);
        }
        let time = ran.time.min(self.run(&input)?.time);
        Ok(self.keep(input, time, &ran.hits, &news))
    }

    fn keep(&mut self, mut input: Vec<u8>, run_time: Duration, hits: &Hits, news: &News) -> f64 {
        self.mutations.complete(&mut input);
        if self.corpus.is_long(&input) {
            // What it shows stays new, so that a short input that shows the same is still kept.
            let new_edges = self.corpus.new_edges(hits).unwrap_or_default();
            self.corpus.add(input, run_time, hits, &new_edges);
            return new_edges.higher.len() as f64;
        }
        if self.corpus.add(input, run_time, hits, news) {
            self.screened_at_latest_edge = self.screened();
        }
        self.novelty.note(news)
    }

    /// Gives the worth of what was found, in new edges.
    pub(super) fn run_until(&mut self, deadline: Instant) -> Result<f64> {
        self.corpus.end_seeding();
        let mut gain = 0.0;
        let mut now = Instant::now();
        while now < deadline && !self.runner.reports.are_urgent() {
            if let Some((input, rerun)) = self.cut_offs.take_due() {
                self.finish_cut_off(&input, rerun)?;
            } else {
                let Some(entry) = self.corpus.pick(self.long_entry_time.has_time()) else { break };
                gain += self.take_round(entry, now)?;
            }
            let start = std::mem::replace(&mut now, Instant::now());
            let always = [
                &mut self.checks.allowance,
                &mut self.checksums.allowance,
                &mut self.signatures.allowance,
                &mut self.warm_ups.allowance,
                &mut self.loading_time,
                &mut self.unfiltered_time,
                &mut self.probe_time,
                &mut self.long_entry_time,
            ];
            for allowance in always.into_iter().chain(&mut self.first_probe_time).chain(&mut self.cut_offs.allowances) {
                allowance.earn(now - start);
            }
        }
        Ok(gain)
    }

    /// Visits `entry`, and then gives the side tasks the time that they are owed.
    fn take_round(&mut self, entry: usize, start: Instant) -> Result<f64> {
        self.novelty.seen.minds_breadth |= self.screened() - self.screened_at_latest_edge > STALLED_AFTER;
        let is_filtered = !self.unfiltered_time.has_time();
        let mut gain = self.visit(entry, start + VISIT, is_filtered)?;
        let time = start.elapsed();
        if !is_filtered {
            self.unfiltered_time.spend(time);
        }
        self.corpus.charge(entry, time, gain);
        if self.corpus.is_long(&self.corpus.entries[entry].input) {
            self.long_entry_time.spend(time);
        }
        if self.climb.wants_time() {
            gain += self.climb_until(entry, start + time + time.max(VISIT))?;
        }
        self.checks.run_burst(&mut self.runner, &mut self.corpus.entries[entry].check_costs)?;
        if self.warm_ups.is_due(&self.corpus) {
            self.runner.limit_time_by(SLOW_WARM_UP);
            self.warm_ups.renew(&mut self.filter, self.runner.target.as_mut(), &self.corpus)?;
        }
        if self.first_probe_time.as_ref().unwrap_or(&self.probe_time).has_time() {
            let start = Instant::now();
            gain += self.probe(entry)?;
            self.first_probe_time.as_mut().unwrap_or(&mut self.probe_time).spend(start.elapsed());
            self.first_probe_time.take_if(|_| self.probe.is_none());
        }
        Ok(gain)
    }

    fn visit(&mut self, entry: usize, end: Instant, is_filtered: bool) -> Result<f64> {
        let run_time = self.corpus.entries[entry].run_time;
        self.runner.limit_time_by(run_time);
        let mut gain = 0.0;
        if self.corpus.entries[entry].replacements.is_none() && self.loading_time.has_time() {
            gain += self.learn_from_comparisons(entry, is_filtered)?;
        }
        // Some entries are never handed to afl-fuzz, so nothing else would check them.
        let parent = &mut self.corpus.entries[entry];
        if self.checks.allowance.has_time() && !std::mem::replace(&mut parent.was_checked, true) {
            self.checks.check_in_share(&mut self.runner, &parent.input, &mut parent.check_costs)?;
        }

        let is_checked = self.checks.admit(&mut self.mutations.dice.random, &self.corpus.entries[entry].check_costs);
        let batch = if run_time * BATCH * 4 < VISIT { BATCH } else { 1 };
        let parent = &mut self.corpus.entries[entry];
        let turns = match parent.turns {
            Some(turns) => turns,
            None => *parent.turns.insert(self.runner.count_turns(&parent.input, &mut self.novelty.seen)?),
        };
        let is_repairing = self.checksums.are_due(&parent.checksums);
        let (mut mutant, mut chain) = (Vec::new(), Chain::default());
        loop {
            for _ in 0..batch {
                let is_blind = self.mutate(entry, &mut chain, &mut mutant);
                if is_blind && self.dead_ends.avoids(&mutant) {
                    chain = Chain::default();
                    continue;
                }
                if is_repairing {
                    self.repair_checksums(entry, &mut mutant)?;
                }
                let tried = self.screen_within(&mutant, turns, is_filtered)?;
                if tried.is_dead_end() {
                    chain = Chain::default();
                } else if is_checked {
                    self.checks.hold(&mutant);
                }
                if let Tried::Notable(outcome, hits) = tried {
                    gain += self.consider(&mutant, &outcome, &hits)?;
                }
            }
            if Instant::now() >= end {
                return Ok(gain);
            }
        }
    }

    /// Tries a mutant of a parent whose loops go round fewer than `turns` times.
    #[inline]
    fn screen_within(&mut self, mutant: &[u8], turns: u32, is_filtered: bool) -> Result<Tried> {
        self.novelty.seen.most_turns = self.cut_offs.most_turns(turns);
        let tried = match self.filter.as_mut().filter(|_| is_filtered) {
            Some(filter) => filter.screen(&mut self.runner, mutant, &self.novelty)?,
            None => self.runner.screen(mutant, &self.novelty.seen)?,
        };
        self.novelty.seen.most_turns = 0;
        self.dead_ends.note(mutant, tried.is_dead_end());
        match tried {
            Tried::CutOff(hits) => self.go_on_past_work(mutant, hits),
            tried => Ok(tried),
        }
    }

    /// `entry` only lends material.
    fn climb_until(&mut self, entry: usize, end: Instant) -> Result<f64> {
        let (mut mutant, mut gain) = (Vec::new(), 0.0);
        while Instant::now() < end {
            let mut step = self.climb.pick(&mut self.mutations.dice.random, &mut mutant);
            if self.screened().is_multiple_of(4) {
                self.mutations
                    .mutate(&Material { corpus: &self.corpus, entry, learned: &self.operands.tokens }, &mut mutant);
            } else {
                self.climb.nudge(&mut self.mutations.dice.random, &mut mutant, &mut step);
            }
            let tried = self.runner.screen(&mutant, &self.novelty.seen)?;
            if !tried.is_dead_end() {
                self.climb.observe(&mutant, self.runner.target.distances(), Some(step));
            }
            if let Tried::Notable(outcome, hits) = tried {
                gain += self.consider(&mutant, &outcome, &hits)?;
            }
        }
        Ok(gain)
    }

    /// Says whether the change is a blind one, and not one that a comparison asked for.
    fn mutate(&mut self, entry: usize, chain: &mut Chain, mutant: &mut Vec<u8>) -> bool {
        if chain.is_over() {
            let (parent, random) = (&mut self.corpus.entries[entry], &mut self.mutations.dice.random);
            mutant.clone_from(&parent.input);
            let replacements =
                parent.replacements.as_mut().filter(|all| all.has_untried() && random.coinflip(REPLACEMENT_CHANCE));
            if let Some(replacement) = replacements.and_then(Replacements::next_untried) {
                replacement.apply(random, mutant);
                self.mutations.fit(mutant);
                return false;
            }
        }
        let material = Material { corpus: &self.corpus, entry, learned: &self.operands.tokens };
        if chain.is_over() {
            *chain = self.mutations.start_chain(&material, mutant.len());
        }
        self.mutations.change(chain, &material, mutant);
        true
    }

    /// Looks closer at a mutant that may be new.
    #[cold]
    pub fn consider(&mut self, mutant: &[u8], outcome: &Outcome, hits: &Hits) -> Result<f64> {
        self.note_ending(mutant, outcome, hits);
        let news = self.news_to_keep(mutant, hits).filter(|_| !outcome.is_finding());
        news.map_or(Ok(0.0), |news| self.shorten_and_keep(mutant, &news))
    }

    /// Nearly every long input has some new count, so it must have a new edge.
    pub fn news_to_keep(&self, input: &[u8], hits: &Hits) -> Option<News> {
        if self.corpus.is_long(input) { self.corpus.new_edges(hits) } else { self.novelty.news_to_keep(hits) }
    }

    pub fn shorten_and_keep(&mut self, input: &[u8], wanted: &News) -> Result<f64> {
        let (input, ran) = self.shorten(input, wanted)?;
        if ran.outcome.is_finding() {
            self.note_ending(&input, &ran.outcome, &ran.hits);
            return Ok(0.0);
        }
        let news = self.novelty.news(&ran.hits);
        // The rest are only steps on the way.
        if !news.higher.is_empty() {
            self.finds.push_back(Find::new(&input, &ran.outcome));
            self.handed_over.insert(hash_std(&input));
        }
        Ok(self.keep(input, ran.time, &ran.hits, &news))
    }

    /// Gives the worth of what was found on the way, in new edges.
    fn learn_from_comparisons(&mut self, entry: usize, is_filtered: bool) -> Result<f64> {
        let input = &self.corpus.entries[entry].input;
        let operands = Collector::new(&mut self.operands, input);
        let mut sink = Comparisons {
            operands,
            equalities: Equalities::default(),
            lengths: &mut self.lengths,
            entry,
            length: input.len(),
        };
        let (start, loads) = (Instant::now(), self.runner.target.code_loads());
        let outcome = match self.filter.as_mut().filter(|filter| is_filtered && filter.is_far_quicker) {
            Some(filter) => filter.compare(&mut self.runner, input, &mut sink)?,
            None => self.runner.compare(input, &mut sink)?,
        };
        if self.runner.target.code_loads() != loads {
            self.loading_time.spend(start.elapsed());
            // The next visit gets further.
            if outcome == Outcome::Hang {
                return Ok(0.0);
            }
        }
        let Comparisons { operands, equalities, .. } = sink;
        let replacements = operands.finish(&mut self.mutations.dice.random);
        self.corpus.entries[entry].checksums = self.checksums.candidates(input, &equalities);
        self.corpus.set_replacements(entry, replacements);
        self.complete_signatures(entry, &equalities)
    }

    /// Runs an input that has been counted.
    pub(super) fn run(&mut self, input: &[u8]) -> Result<Ran> {
        let ran = self.runner.run_again(input)?;
        match ran.outcome {
            Outcome::Goal => self.climb.end(),
            Outcome::Ok | Outcome::Rejected(_) => self.climb.observe(input, self.runner.target.distances(), None),
            Outcome::Crash(_) | Outcome::Hang => {}
        }
        Ok(ran)
    }
}

/// Passes on one entry's comparisons to their users.
struct Comparisons<'a> {
    operands: Collector<'a>,
    equalities: Equalities,
    lengths: &'a mut Lengths,
    entry: usize,
    length: usize,
}

impl ComparisonSink for Comparisons<'_> {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        self.operands.record(site, comparison);
        self.equalities.record(site, comparison);
        self.lengths.note(self.entry, self.length, site, comparison);
    }
}
