//! What has been seen, so that only something new goes to afl-fuzz.

use std::collections::HashSet;

use shim_target::{CrashKind, Outcome, RejectionKind};

/// A higher hit count is worth this much of a new edge.
const HIT_COUNT_GAIN: f64 = 0.05;

/// The map bytes of one run that are not zero.
pub type Hits = Vec<(u32, u8)>;

/// Empties `map`.
pub fn take_hits(map: &mut [u8]) -> Hits {
    const CHUNK: usize = 32;
    let mut hits = Vec::new();
    for (chunk, first) in map.chunks_mut(CHUNK).zip((0..).step_by(CHUNK)) {
        if chunk.iter().fold(0, |any, count| any | count) != 0 {
            hits.extend((first..).zip(chunk.iter().copied()).filter(|&(_, count)| count != 0));
            chunk.fill(0);
        }
    }
    hits
}

/// The highest count in AFL++'s bucket for `count`.
pub fn top_of_bucket(count: u8) -> u8 {
    match count {
        0..=3 => count,
        4..=7 => 7,
        8..=15 => 15,
        16..=31 => 31,
        32..=127 => 127,
        _ => u8::MAX,
    }
}

pub struct Novelty {
    /// For each map byte, the highest count that is not new. A lower bucket is not new either,
    /// which makes the check one comparison; afl-fuzz's own stages find those.
    pub ceilings: Vec<u8>,
    /// The map bytes hit by crashes, by hangs and by goals.
    endings: HashSet<(&'static str, u32)>,
    crash_sites: HashSet<(CrashKind, u64)>,
    doubts: HashSet<RejectionKind>,
    unknown_imports: HashSet<String>,
    repeated_hangs: u64,
}

impl Novelty {
    pub fn new(map_size: usize) -> Self {
        Self {
            ceilings: vec![0; map_size],
            endings: HashSet::new(),
            crash_sites: HashSet::new(),
            doubts: HashSet::new(),
            unknown_imports: HashSet::new(),
            repeated_hangs: 0,
        }
    }

    /// The hits that pass their ceilings.
    pub fn new_hits(&self, hits: &Hits) -> Hits {
        hits.iter().copied().filter(|&(byte, count)| count > self.ceilings[byte as usize]).collect()
    }

    /// Takes what [`Novelty::new_hits`] gave, and says what it is worth in new edges.
    pub fn raise_ceilings(&mut self, new_hits: &Hits) -> f64 {
        let raise = |&(byte, count): &(u32, u8)| match std::mem::replace(
            &mut self.ceilings[byte as usize],
            top_of_bucket(count),
        ) {
            0 => 1.0,
            _ => HIT_COUNT_GAIN,
        };
        new_hits.iter().map(raise).sum()
    }

    /// Whether afl-fuzz should see this run for the way in which it ended.
    pub fn ends_in_a_new_way(&mut self, outcome: &Outcome, hits: &Hits) -> bool {
        let mut has_new_path =
            || hits.iter().filter(|&&(byte, _)| self.endings.insert((outcome.name(), byte))).count() > 0;
        match outcome {
            Outcome::Ok => false,
            Outcome::Rejected(why) if why.kind == RejectionKind::UnknownImport => {
                self.unknown_imports.insert(why.message.clone())
            }
            Outcome::Rejected(why) => why.kind.is_doubtful() && self.doubts.insert(why.kind),
            Outcome::Crash(crash) => has_new_path() | self.crash_sites.insert((crash.kind, crash.site)),
            Outcome::Goal => has_new_path(),
            Outcome::Hang if has_new_path() => true,
            // Our time limit is short, so the first on its path may only have been slow.
            Outcome::Hang => {
                self.repeated_hangs += 1;
                self.repeated_hangs.is_power_of_two() || self.repeated_hangs.is_multiple_of(256)
            }
        }
    }
}
