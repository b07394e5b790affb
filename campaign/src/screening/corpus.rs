//! The inputs that mutants are made from, and whose turn it is.
//!
//! Each edge belongs to the cheapest input that hits it, and in part to the most extreme ones. An
//! input gets time, not executions, by how rare the edges are that it owns, so a slow one cannot
//! hold the others up. A new one is behind, and catches up first.

use std::time::Duration;

use super::novelty::{Hits, News};
use super::operands::Replacements;

/// Weights are worked out again after this many picks at the earliest.
const PICKS_PER_WEIGHING: u32 = 8;
/// What a new input is taken to have had, in seconds, so that its weight counts from the start.
const HEAD_START: f64 = 0.0003;
const LEAST_WEIGHT: f64 = 0.1;
/// What an edge gains in worth for each unreached one that follows it, up to so many.
const UNREACHED_WORTH: f64 = 0.2;
const MOST_UNREACHED: u32 = 64;

pub struct Entry {
    pub input: Vec<u8>,
    pub run_time: Duration,
    /// `None` until it is first picked.
    pub replacements: Option<Replacements>,
}

#[derive(Clone, Copy)]
struct Standing {
    seconds_had: f64,
    weight: f64,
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
    standings: Vec<Standing>,
    /// The entries that own an edge.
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
            standings: Vec::new(),
            owners: Vec::new(),
            edges,
            known: Vec::new(),
            picks_since_change: None,
        }
    }

    fn cost(input: &[u8], run_time: Duration) -> f32 {
        run_time.as_secs_f32() * (input.len() + 16) as f32
    }

    /// Whether it is a much cheaper way to some edge.
    pub fn would_gain_from(&self, input: &[u8], run_time: Duration, hits: &Hits) -> bool {
        let cost = Self::cost(input, run_time);
        hits.iter().any(|&(byte, _)| 2.0 * cost < self.edges[byte as usize].cost)
    }

    /// Says whether it has a new edge.
    pub fn add(&mut self, input: Vec<u8>, run_time: Duration, hits: &Hits, news: &News) -> bool {
        let (index, cost) = (self.entries.len() as u32, Self::cost(&input, run_time));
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
        self.entries.push(Entry { input, run_time, replacements: None });
        self.standings.push(Standing { seconds_had: HEAD_START, weight: if has_new_edge { 1.0 } else { 0.1 } });
        self.picks_since_change.get_or_insert(0);
        has_new_edge
    }

    /// The entry that is furthest behind.
    pub fn pick(&mut self) -> Option<usize> {
        self.picks_since_change = self.picks_since_change.map(|picks| picks + 1);
        if self.picks_since_change > Some(PICKS_PER_WEIGHING) || self.owners.is_empty() {
            self.weigh();
        }
        let lag = |standing: &Standing| (standing.weight / standing.seconds_had).to_bits();
        self.standings.iter().map(lag).enumerate().max_by_key(|&(_, lag)| lag).map(|(index, _)| index)
    }

    /// `gain` is what its mutants found in that time.
    pub fn charge(&mut self, entry: usize, time: Duration, gain: f64) {
        let had = &mut self.standings[entry].seconds_had;
        *had = (*had + time.as_secs_f64()) * if gain >= 1.0 { 0.7 } else { 1.0 };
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
        self.owners = (0..claims.len()).filter(|&entry| is_owner[entry]).collect();
        for (standing, claim) in self.standings.iter_mut().zip(claims) {
            standing.weight = LEAST_WEIGHT + f64::sqrt(claim);
        }
    }
}
