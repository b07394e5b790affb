//! The inputs that mutants are made from, and whose turn it is.
//!
//! Each edge belongs to the cheapest input that hits it. An input gets time, not executions, by how
//! rare the edges are that it owns, so a slow one cannot hold the others up. A new one is behind,
//! and catches up first.

use std::time::Duration;

use super::novelty::Hits;
use super::operands::Replacements;

/// Weights are worked out again after this many picks at the earliest.
const PICKS_PER_WEIGHING: u32 = 8;
/// What a new input is taken to have had, in seconds, so that its weight counts from the start.
const HEAD_START: f64 = 0.0003;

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
    /// The entry that hits it most often.
    deepest: u32,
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

    pub fn add(&mut self, input: Vec<u8>, run_time: Duration, hits: &Hits, new_hits: &Hits) {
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
        new_hits.iter().for_each(|&(byte, _)| self.edges[byte as usize].deepest = index);
        self.entries.push(Entry { input, run_time, replacements: None });
        self.standings.push(Standing { seconds_had: HEAD_START, weight: if has_new_edge { 1.0 } else { 0.1 } });
        self.picks_since_change.get_or_insert(0);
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
        let mut claims = vec![(0.0, 0.0); self.entries.len()];
        for edge in self.known.iter().map(|&byte| &self.edges[byte as usize]) {
            let rarity = 1.0 / f64::from(edge.entries).sqrt();
            claims[edge.cheapest as usize].0 += rarity;
            claims[edge.deepest as usize].1 += rarity;
        }
        self.owners = (0..claims.len()).filter(|&entry| claims[entry].0 > 0.0).collect();
        for (standing, (cheapest, deepest)) in self.standings.iter_mut().zip(claims) {
            standing.weight = 0.01 + (cheapest + 0.1 * deepest).sqrt();
        }
    }
}
