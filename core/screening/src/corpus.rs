//! The inputs that mutants are made from, and whose turn it is.
//!
//! Each edge belongs to the cheapest input that hits it, and in part to the most extreme ones. An
//! input gets time, not executions, by how rare the edges are that it owns, so a slow one cannot
//! hold the others up. A new one is behind, and catches up first.
//!
//! Memory is bounded by the number of edges: an edge has three owners at most, and all else has a fixed limit.

use std::time::Duration;

use crate::checks::CheckCosts;
use crate::equalities::Equality;
use crate::novelty::{Hits, News};
use crate::replacements::Replacements;
use crate::runner::FEW_TURNS;
use crate::text;

/// Weights are worked out again after this many picks at the earliest.
const PICKS_PER_WEIGHING: u32 = 8;
/// And after one pick for so many known edges, which keeps it to a small share of the time.
const EDGES_PER_PICK: u32 = 256;
/// What a new input is taken to have had, in seconds, so that its weight counts from the start.
const HEAD_START: f64 = 0.0003;
const LEAST_WEIGHT: f64 = 0.1;
/// What an edge gains in worth for each unreached one that follows it, up to so many.
const UNREACHED_WORTH: f64 = 0.2;
const MOST_UNREACHED: u32 = 64;
/// An input is long above this, unless most seeds are nearly as long.
const LONG: usize = 8 << 10;
/// For the entries that own no part of an edge, and only add variety.
const MOST_SPARE_ENTRIES: usize = 2048;
const MOST_SPARE_BYTES: usize = 4 << 20;
/// Beyond this, the entries of least weight lose the replacements that they have not tried.
const MOST_REPLACEMENT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Entry {
    pub input: Vec<u8>,
    pub run_time: Duration,
    /// `None` until it is first picked.
    pub replacements: Option<Replacements>,
    pub was_checked: bool,
    pub check_costs: CheckCosts,
    /// A power of two that none of its loops goes round as often as. `None` until it has been measured.
    pub turns: Option<u32>,
    pub is_text: bool,
    pub is_utf8: bool,
    /// The comparisons that it passes and that may be of checksums.
    pub checksums: Vec<Equality>,
}

#[derive(Clone, Copy)]
struct Standing {
    seconds_had: f64,
    /// Zero for a vacant place.
    weight: f64,
    is_long: bool,
}

impl Standing {
    /// Orders entries by how far behind they are. The lowest bit is set for one that is not long.
    fn lag(&self) -> u32 {
        ((self.weight / self.seconds_had) as f32).to_bits() & !1 | u32::from(!self.is_long)
    }
}

#[derive(Clone, Copy, Default)]
struct Edge {
    /// How many entries hit it.
    entries: u32,
    cheapest: u32,
    cost: f32,
    /// The latest entry with a new count for it.
    extreme: u32,
    /// The entry that hits most other edges with it.
    broadest: u32,
}

pub struct Corpus {
    pub entries: Vec<Entry>,
    /// How many entries have ever been added.
    pub added: u64,
    standings: Vec<Standing>,
    /// By entry, [`Standing::lag`]. Picking reads all of them, so they lie side by side.
    lags: Vec<u32>,
    /// The places of entries that were dropped.
    vacant: Vec<usize>,
    /// `None` while the seeds are being added.
    long_above: Option<usize>,
    /// The entries that own an edge and are not long.
    pub owners: Vec<usize>,
    edges: Vec<Edge>,
    /// The map bytes that some entry hits.
    known: Vec<u32>,
    /// `None` while the weights are up to date.
    picks_since_change: Option<u32>,
}

impl Corpus {
    pub fn new(map_size: usize) -> Self {
        let edges = vec![Edge::default(); map_size];
        Self {
            entries: Vec::new(),
            added: 0,
            standings: Vec::new(),
            lags: Vec::new(),
            vacant: Vec::new(),
            long_above: None,
            owners: Vec::new(),
            edges,
            known: Vec::new(),
            picks_since_change: None,
        }
    }

    fn cost(input: &[u8], run_time: Duration) -> f32 {
        run_time.as_secs_f32() * (input.len() + 16) as f32
    }

    /// Settles what counts as long, once there are entries to go by.
    pub fn end_seeding(&mut self) {
        if self.long_above.is_none() && !self.entries.is_empty() {
            let mut lengths: Vec<usize> = self.entries.iter().map(|entry| entry.input.len()).collect();
            lengths.sort_unstable();
            let long_above = LONG.max(2 * lengths[lengths.len() / 2]);
            self.long_above = Some(long_above);
            for (standing, entry) in self.standings.iter_mut().zip(&self.entries) {
                standing.is_long = entry.input.len() > long_above;
            }
            self.weigh();
        }
    }

    pub fn is_long(&self, input: &[u8]) -> bool {
        self.long_above.is_some_and(|length| input.len() > length)
    }

    /// The edges among `hits` that no entry hits, if there are any.
    pub fn new_edges(&self, hits: &Hits) -> Option<News> {
        let edges = hits.iter().map(|hit| hit.0).filter(|&byte| self.edges[byte as usize].entries == 0);
        Some(News::of_edges(edges)).filter(News::has_new_count)
    }

    /// Whether it is a much cheaper way to some edge.
    pub fn would_gain_from(&self, input: &[u8], run_time: Duration, hits: &Hits) -> bool {
        let cost = Self::cost(input, run_time);
        hits.iter().any(|&(byte, _)| 2.0 * cost < self.edges[byte as usize].cost)
    }

    /// Says whether it has a new edge.
    pub fn add(&mut self, input: Vec<u8>, run_time: Duration, hits: &Hits, news: &News) -> bool {
        let place = self.vacant.pop().unwrap_or(self.entries.len());
        let (index, cost) = (place as u32, Self::cost(&input, run_time));
        let mut has_new_edge = false;
        for &(byte, _) in hits {
            let edge = &mut self.edges[byte as usize];
            if edge.entries == 0 {
                self.known.push(byte);
                has_new_edge = true;
            }
            // The margin keeps the noise in timing from passing edges around.
            if edge.entries == 0 || 1.2 * cost < edge.cost {
                (edge.cheapest, edge.cost) = (index, cost);
            }
            edge.entries += 1;
        }
        news.higher.iter().chain(&news.lower).for_each(|&(byte, _)| self.edges[byte as usize].extreme = index);
        news.broader.iter().for_each(|&byte| self.edges[byte as usize].broadest = index);
        let weight = if has_new_edge { 1.0 } else { LEAST_WEIGHT };
        let standing = Standing { seconds_had: HEAD_START, weight, is_long: self.is_long(&input) };
        let turns = hits.iter().all(|&(_, count)| count < u8::MAX).then_some(FEW_TURNS);
        let (is_text, is_utf8) = (text::is_text(&input), str::from_utf8(&input).is_ok());
        let entry = Entry { is_text, is_utf8, input, run_time, turns, ..Entry::default() };
        if place == self.entries.len() {
            self.entries.push(entry);
            self.standings.push(standing);
            self.lags.push(standing.lag());
        } else {
            (self.entries[place], self.standings[place], self.lags[place]) = (entry, standing, standing.lag());
        }
        self.added += 1;
        self.picks_since_change.get_or_insert(0);
        has_new_edge
    }

    pub fn set_replacements(&mut self, entry: usize, replacements: Replacements) {
        self.entries[entry].replacements = Some(replacements);
        self.picks_since_change.get_or_insert(0);
    }

    /// The entry that is furthest behind.
    pub fn pick(&mut self, may_be_long: bool) -> Option<usize> {
        self.picks_since_change = self.picks_since_change.map(|picks| picks + 1);
        let picks_per_weighing = PICKS_PER_WEIGHING.max(self.known.len() as u32 / EDGES_PER_PICK);
        if self.picks_since_change > Some(picks_per_weighing) || self.owners.is_empty() {
            self.weigh();
        }
        let is_allowed = |lag: u32| lag & 1 | u32::from(may_be_long);
        let most = self.lags.iter().fold(0, |most, &lag| most.max(lag & is_allowed(lag).wrapping_neg()));
        let has_it = |lags: &[u32]| lags.iter().fold(false, |found, &lag| found | (lag == most));
        let start = self.lags.chunks(64).position(has_it).filter(|_| most != 0)? * 64;
        Some(start + self.lags[start..].iter().position(|&lag| lag == most)?)
    }

    /// `gain` is what its mutants found in that time.
    pub fn charge(&mut self, entry: usize, time: Duration, gain: f64) {
        let had = &mut self.standings[entry].seconds_had;
        *had = (*had + time.as_secs_f64()) * if gain >= 1.0 { 0.7 } else { 1.0 };
        self.lags[entry] = self.standings[entry].lag();
    }

    fn weigh(&mut self) {
        self.picks_since_change = None;
        self.known.sort();
        let mut claims = vec![0.0; self.entries.len()];
        let mut is_owner = vec![false; self.entries.len()];
        for (position, &byte) in self.known.iter().enumerate() {
            let edge = &self.edges[byte as usize];
            // Edges are numbered in the order of the code, so those just after it may lie behind it.
            let unreached = self.known.get(position + 1).map_or(0, |next| next - byte - 1).min(MOST_UNREACHED);
            let worth = (1.0 + UNREACHED_WORTH * f64::from(unreached)) / f64::from(edge.entries);
            claims[edge.cheapest as usize] += worth;
            claims[edge.extreme as usize] += worth / 2.0;
            claims[edge.broadest as usize] += worth / 4.0;
            is_owner[edge.cheapest as usize] = true;
        }
        self.owners = (0..claims.len()).filter(|&entry| is_owner[entry] && !self.standings[entry].is_long).collect();
        for (standing, claim) in self.standings.iter_mut().zip(&claims).filter(|(standing, _)| standing.weight > 0.0) {
            standing.weight = LEAST_WEIGHT + f64::sqrt(*claim);
        }
        self.drop_spare_entries(&claims);
        self.drop_replacements();
        self.lags = self.standings.iter().map(Standing::lag).collect();
    }

    /// Those that have had most time go first.
    fn drop_spare_entries(&mut self, claims: &[f64]) {
        let is_spare = |&entry: &usize| claims[entry] == 0.0 && self.standings[entry].weight > 0.0;
        let mut spare: Vec<usize> = (0..claims.len()).filter(is_spare).collect();
        let mut bytes: usize = spare.iter().map(|&entry| self.entries[entry].input.len()).sum();
        if spare.len() > MOST_SPARE_ENTRIES || bytes > MOST_SPARE_BYTES {
            spare.sort_by_key(|&entry| self.standings[entry].seconds_had.to_bits());
        }
        while (spare.len() > MOST_SPARE_ENTRIES || bytes > MOST_SPARE_BYTES)
            && let Some(entry) = spare.pop()
        {
            bytes -= std::mem::take(&mut self.entries[entry]).input.len();
            self.standings[entry].weight = 0.0;
            self.vacant.push(entry);
        }
    }

    fn drop_replacements(&mut self) {
        let mut bytes = self.replacement_bytes();
        if bytes <= MOST_REPLACEMENT_BYTES {
            return;
        }
        let mut order = Vec::from_iter(0..self.entries.len());
        order.sort_by_key(|&entry| self.standings[entry].weight.to_bits());
        for entry in order {
            if let Some(replacements) = &mut self.entries[entry].replacements
                && bytes > MOST_REPLACEMENT_BYTES
            {
                bytes -= replacements.heap_bytes();
                replacements.keep_only_the_best();
                bytes += replacements.heap_bytes();
            }
        }
    }

    fn replacement_bytes(&self) -> usize {
        self.entries.iter().flat_map(|entry| &entry.replacements).map(Replacements::heap_bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replacements::Replacement;

    const TIME: Duration = Duration::from_micros(1);

    /// Adds an input that is the latest with a new count for `edge`.
    fn add(corpus: &mut Corpus, input: Vec<u8>, edge: u32) {
        corpus.add(input, TIME, &vec![(edge, 1)], &News::of_edges([edge].into_iter()));
    }

    #[test]
    fn entries_that_own_nothing_are_bounded_and_every_edge_keeps_its_owner() {
        for (length, most) in [(8, MOST_SPARE_ENTRIES), (8000, MOST_SPARE_BYTES / 8000)] {
            let mut corpus = Corpus::new(10);
            (0..10).for_each(|edge| add(&mut corpus, vec![edge], edge.into()));
            for round in 0..5000 {
                add(&mut corpus, vec![0xFF; length], round % 10);
                let entry = corpus.pick(true).unwrap();
                assert!(!corpus.entries[entry].input.is_empty());
                corpus.charge(entry, TIME, 0.0);
            }
            assert!((most..most + 40).contains(&corpus.entries.len()), "{}", corpus.entries.len());
            let owners = corpus.owners.iter().map(|&owner| corpus.entries[owner].input[0]);
            assert!(owners.eq(0..10));
        }
    }

    #[test]
    fn untried_replacements_are_bounded() {
        let mut many = Replacements::default();
        (0..1024).for_each(|_| many.push(Replacement { from: &[1; 32], to: &[2; 32] }));
        let mut corpus = Corpus::new(400);
        for edge in 0..400 {
            add(&mut corpus, vec![0], edge);
            corpus.set_replacements(edge as usize, many.select(0..1024));
        }
        assert!(corpus.replacement_bytes() > MOST_REPLACEMENT_BYTES);
        corpus.pick(true);
        assert!((MOST_REPLACEMENT_BYTES * 9 / 10..=MOST_REPLACEMENT_BYTES).contains(&corpus.replacement_bytes()));
        assert!(corpus.entries.iter().flat_map(|entry| &entry.replacements).all(|kept| kept.get(63).is_some()));
    }
}
