//! The screener's loop: pick an input, run its mutants, and keep those that do something new.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use shim_target::{Outcome, Screened, Target};

use super::climb::Climb;
use super::corpus::Corpus;
use super::mutations::{Material, Mutations};
use super::novelty::{Hits, News, Novelty, take_hits};
use super::operands::{Collector, Operands, Replacements};

/// The time that an input gets at once.
const VISIT: Duration = Duration::from_micros(600);
/// A mutant is cut off at this, or at several times its parent's time. afl-fuzz gives it longer.
const SHORTEST_LIMIT: Duration = Duration::from_millis(8);
const LIMIT_FACTOR: u32 = 8;
/// The clock is read once for this many quick mutants.
const BATCH: u32 = 8;
const MOST_SHORTENINGS: usize = 48;
/// After this many mutants with no new edge, broader runs are kept too. Sooner, they only distract.
const STALLED_AFTER: u64 = 200_000;

#[derive(Clone, Copy)]
pub struct Limits {
    pub longest_input: usize,
    pub timeout: Duration,
}

pub struct Search {
    target: Box<dyn Target>,
    limits: Limits,
    time_limit: Duration,
    corpus: Corpus,
    climb: Climb,
    novelty: Novelty,
    mutations: Mutations,
    operands: Operands,
    map: Vec<u8>,
    finds: VecDeque<Vec<u8>>,
    screened: u64,
    screened_at_latest_edge: u64,
}

/// A whole run.
struct Ran {
    outcome: Outcome,
    hits: Hits,
    time: Duration,
}

impl Search {
    /// `target` must be prepared.
    pub fn new(target: Box<dyn Target>, seed: u64, limits: Limits) -> Self {
        let map_size = target.map_size();
        Self {
            limits,
            time_limit: limits.timeout,
            corpus: Corpus::new(map_size),
            climb: Climb::default(),
            novelty: Novelty::new(map_size),
            mutations: Mutations::new(seed, target.dictionary(), target.input_shape(), limits.longest_input),
            operands: Operands::default(),
            map: vec![0; map_size],
            finds: VecDeque::new(),
            screened: 0,
            screened_at_latest_edge: 0,
            target,
        }
    }

    /// How many mutants have been tried.
    pub fn screened(&self) -> u64 {
        self.screened
    }

    pub fn finds_waiting(&self) -> usize {
        self.finds.len()
    }

    /// The next input that afl-fuzz should run.
    pub fn take_find(&mut self) -> Option<Vec<u8>> {
        self.finds.pop_front()
    }

    /// Takes in an input that afl-fuzz has already. Gives its worth in new edges.
    pub fn learn(&mut self, input: &[u8]) -> Result<f64> {
        let mut input = input.to_vec();
        self.mutations.fit(&mut input);
        self.limit_time_to(self.limits.timeout);
        let ran = self.run(&input)?;
        let news = self.novelty.news(&ran.hits);
        if ran.outcome.is_finding()
            || !(news.has_new_count() || self.corpus.would_gain_from(&input, ran.time, &ran.hits))
        {
            return Ok(0.0);
        }
        let time = ran.time.min(self.run(&input)?.time);
        Ok(self.keep(input, time, &ran.hits, &news))
    }

    fn keep(&mut self, input: Vec<u8>, run_time: Duration, hits: &Hits, news: &News) -> f64 {
        if self.corpus.add(input, run_time, hits, news) {
            self.screened_at_latest_edge = self.screened;
        }
        self.novelty.note(news)
    }

    /// Gives the worth of what was found, in new edges.
    pub fn run_until(&mut self, deadline: Instant) -> Result<f64> {
        let mut gain = 0.0;
        let mut now = Instant::now();
        while now < deadline
            && let Some(entry) = self.corpus.pick()
        {
            self.novelty.seen.minds_breadth |= self.screened - self.screened_at_latest_edge > STALLED_AFTER;
            let found = self.visit(entry, now + VISIT)?;
            let start = std::mem::replace(&mut now, Instant::now());
            self.corpus.charge(entry, now - start, found);
            gain += found;
            if self.climb.wants_time() {
                gain += self.climb_until(entry, now + (now - start).max(VISIT))?;
                now = Instant::now();
            }
        }
        Ok(gain)
    }

    fn visit(&mut self, entry: usize, end: Instant) -> Result<f64> {
        let run_time = self.corpus.entries[entry].run_time;
        // A power of two, so that it seldom changes.
        let limit = Duration::from_millis(((run_time * LIMIT_FACTOR).as_millis() as u64).next_power_of_two());
        self.limit_time_to(limit.max(SHORTEST_LIMIT).min(self.limits.timeout));
        if self.corpus.entries[entry].replacements.is_none() {
            self.corpus.entries[entry].replacements = Some(self.replacements(entry)?);
        }

        let batch = if run_time * BATCH * 4 < VISIT { BATCH } else { 1 };
        let mut mutant = Vec::new();
        let mut gain = 0.0;
        loop {
            for _ in 0..batch {
                self.mutate(entry, &mut mutant);
                self.screened += 1;
                if let Some(outcome) = self.screen(&mutant)? {
                    gain += self.consider(&mutant, outcome)?;
                }
            }
            if Instant::now() >= end {
                return Ok(gain);
            }
        }
    }

    /// `entry` only lends material.
    fn climb_until(&mut self, entry: usize, end: Instant) -> Result<f64> {
        let (mut mutant, mut gain) = (Vec::new(), 0.0);
        while Instant::now() < end {
            let mut step = self.climb.pick(&mut self.mutations.dice.random, &mut mutant);
            self.screened += 1;
            if self.screened.is_multiple_of(4) {
                self.mutations
                    .mutate(&Material { corpus: &self.corpus, entry, learned: &self.operands.tokens }, &mut mutant);
            } else {
                self.climb.nudge(&mut self.mutations.dice.random, &mut mutant, &mut step);
            }
            let outcome = self.screen(&mutant)?;
            if !outcome.as_ref().is_some_and(Outcome::is_finding) {
                self.climb.observe(&mutant, self.target.distances(), Some(step));
            }
            if let Some(outcome) = outcome {
                gain += self.consider(&mutant, outcome)?;
            }
        }
        Ok(gain)
    }

    fn mutate(&mut self, entry: usize, mutant: &mut Vec<u8>) {
        let parent = &mut self.corpus.entries[entry];
        mutant.clone_from(&parent.input);
        let replacements = parent.replacements.as_mut().filter(|_| self.screened.is_multiple_of(2));
        if let Some(replacement) = replacements.and_then(Replacements::next_untried) {
            replacement.apply(&mut self.mutations.dice.random, mutant);
            self.mutations.fit(mutant);
        } else {
            self.mutations.mutate(&Material { corpus: &self.corpus, entry, learned: &self.operands.tokens }, mutant);
        }
    }

    /// Looks closer at a mutant whose map is at hand.
    #[cold]
    fn consider(&mut self, mutant: &[u8], outcome: Outcome) -> Result<f64> {
        let hits = take_hits(&mut self.map);
        let ends_in_a_new_way = self.novelty.ends_in_a_new_way(&outcome, &hits);
        if ends_in_a_new_way {
            self.finds.push_front(mutant.to_vec());
        }
        let Some(news) = self.novelty.news_to_keep(&hits).filter(|_| !outcome.is_finding()) else {
            return Ok(0.0);
        };
        let (input, ran) = self.shorten(mutant, &news)?;
        if ran.outcome.is_finding() {
            return Ok(0.0);
        }
        let news = self.novelty.news(&ran.hits);
        // The rest are only steps on the way.
        if !news.higher.is_empty() {
            self.finds.push_back(input.clone());
        }
        Ok(self.keep(input, ran.time, &ran.hits, &news))
    }

    /// Takes pieces out for as long as it keeps the news that are `wanted`.
    fn shorten(&mut self, input: &[u8], wanted: &News) -> Result<(Vec<u8>, Ran)> {
        let mut best = (input.to_vec(), self.run(input)?);
        let fixed = self.mutations.shortest();
        let mut piece = input.len() / 2;
        let mut tries = 0;
        while piece >= 2 {
            let mut end = best.0.len();
            while end >= fixed + piece && tries < MOST_SHORTENINGS {
                tries += 1;
                let shorter = [&best.0[..end - piece], &best.0[end..]].concat();
                if let Some(ran) = self.run_if_it_keeps(&shorter, wanted)? {
                    best = (shorter, ran);
                }
                end -= piece;
            }
            piece /= 2;
        }
        Ok(best)
    }

    fn run_if_it_keeps(&mut self, input: &[u8], wanted: &News) -> Result<Option<Ran>> {
        self.screened += 1;
        let Some(outcome) = self.screen(input)? else {
            return Ok(None);
        };
        let hits = take_hits(&mut self.map);
        if self.novelty.ends_in_a_new_way(&outcome, &hits) {
            self.finds.push_front(input.to_vec());
        }
        (wanted.are_in(&hits) && !outcome.is_finding()).then(|| self.run(input)).transpose()
    }

    fn screen(&mut self, input: &[u8]) -> Result<Option<Outcome>> {
        Ok(match self.target.run_screened(input, &self.novelty.seen, &mut self.map)? {
            Screened::Ordinary => None,
            Screened::Doubtful(rejection) => Some(Outcome::Rejected(rejection)),
            Screened::Notable(outcome) => Some(outcome),
        })
    }

    fn replacements(&mut self, entry: usize) -> Result<Replacements> {
        let input = &self.corpus.entries[entry].input;
        let mut collector = Collector::new(&mut self.operands, input);
        self.target.run_comparing(input, &mut self.map, &mut collector)?;
        self.map.fill(0);
        Ok(collector.finish(&mut self.mutations.dice.random))
    }

    fn run(&mut self, input: &[u8]) -> Result<Ran> {
        self.target.settle(input)?;
        let start = Instant::now();
        let outcome = self.target.run(input, &mut self.map)?;
        let time = start.elapsed();
        match outcome {
            Outcome::Goal => self.climb.end(),
            Outcome::Ok | Outcome::Rejected(_) => self.climb.observe(input, self.target.distances(), None),
            Outcome::Crash(_) | Outcome::Hang => {}
        }
        Ok(Ran { outcome, time, hits: take_hits(&mut self.map) })
    }

    fn limit_time_to(&mut self, limit: Duration) {
        if std::mem::replace(&mut self.time_limit, limit) != limit {
            self.target.set_timeout(limit);
        }
    }
}
