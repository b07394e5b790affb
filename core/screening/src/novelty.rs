//! What has been seen, so that only something new goes to afl-fuzz.

use std::collections::HashSet;

use shim_target::{CrashKind, Outcome, SeenCoverage};

/// A new hit count is worth this much of a new edge.
const HIT_COUNT_GAIN: f64 = 0.05;

/// The map bytes of one run that are not zero, in order.
pub type Hits = Vec<(u32, u8)>;

/// Empties `map`.
pub fn take_hits(map: &mut [u8]) -> Hits {
    let (mut hits, (blocks, rest)) = (Vec::with_capacity(512), map.as_chunks_mut::<64>());
    for (block, first) in blocks.iter_mut().zip((0..).step_by(64)) {
        if block.iter().fold(0, |any, count| any | count) != 0 {
            // Without a branch for each byte, which the processor could not predict.
            let (mut found, mut length) = ([(0, 0); 64], 0);
            for (byte, count) in (first..).zip(std::mem::replace(block, [0; 64])) {
                found[length % 64] = (byte, count);
                length += usize::from(count != 0);
            }
            hits.extend_from_slice(&found[..length]);
        }
    }
    hits.extend((64 * blocks.len() as u32..).zip(rest.iter_mut().map(std::mem::take)).filter(|hit| hit.1 != 0));
    hits
}

/// Those that were hit more often than a byte can count.
pub fn looping(hits: &Hits) -> impl Iterator<Item = &(u32, u8)> {
    hits.iter().filter(|&&(_, count)| count == u8::MAX)
}

/// The least and the highest count in AFL++'s bucket for `count`.
fn bucket(count: u8) -> (u8, u8) {
    match count {
        0..=3 => (count, count),
        4..=7 => (4, 7),
        8..=15 => (8, 15),
        16..=31 => (16, 31),
        32..=127 => (32, 127),
        _ => (128, u8::MAX),
    }
}

/// The map bytes for which one run was new.
#[derive(Default)]
pub struct News {
    /// New edges too.
    pub higher: Hits,
    pub lower: Hits,
    pub broader: Vec<u32>,
    breadth: u8,
}

impl News {
    /// That these map bytes are hit at all.
    pub fn of_edges(edges: impl Iterator<Item = u32>) -> Self {
        Self { higher: edges.map(|byte| (byte, 1)).collect(), ..Self::default() }
    }

    pub fn has_new_count(&self) -> bool {
        !(self.higher.is_empty() && self.lower.is_empty())
    }

    /// Whether another run has them all too.
    pub fn are_in(&self, hits: &Hits) -> bool {
        let count_at = |byte: u32| hits.binary_search_by_key(&byte, |hit| hit.0).map_or(0, |found| hits[found].1);
        self.higher.iter().all(|&(byte, count)| count_at(byte) >= bucket(count).0)
            && self.lower.iter().all(|&(byte, count)| (1..=bucket(count).1).contains(&count_at(byte)))
            && self
                .broader
                .iter()
                .all(|&byte| count_at(byte) != 0 && SeenCoverage::breadth_of(hits.len()) >= self.breadth)
    }
}

#[derive(Clone, Copy)]
pub enum Ending {
    Crash,
    Hang,
    Goal,
    CutOffByWork,
    CutOffByTime,
    /// These two are for only the edges that the run went round in.
    LoopingWhenCutOff,
    LoopingInHang,
}

pub struct Novelty {
    /// A bucket between two that were seen is not new, which keeps the check short. afl-fuzz's own
    /// stages find those.
    pub seen: SeenCoverage,
    /// For each map byte, a bit for each [`Ending`] of the runs that have hit it.
    endings: Vec<u8>,
    crash_sites: HashSet<(CrashKind, u64)>,
}

impl Novelty {
    pub fn new(map_size: usize) -> Self {
        Self { seen: SeenCoverage::nothing(map_size), endings: vec![0; map_size], crash_sites: HashSet::new() }
    }

    pub fn news(&self, hits: &Hits) -> News {
        let mut news = News { breadth: SeenCoverage::breadth_of(hits.len()), ..News::default() };
        for &(byte, count) in hits {
            if count > self.seen.most[byte as usize] {
                news.higher.push((byte, count));
            } else if self.seen.is_new_count(byte as usize, count) {
                news.lower.push((byte, count));
            }
            if news.breadth > self.seen.breadth[byte as usize] {
                news.broader.push(byte);
            }
        }
        news
    }

    /// The news that make a mutant worth keeping, if it has any.
    pub fn news_to_keep(&self, hits: &Hits) -> Option<News> {
        let mut news = self.news(hits);
        if !self.seen.minds_breadth {
            news.broader.clear();
        }
        (news.has_new_count() || !news.broader.is_empty()).then_some(news)
    }

    /// Gives their worth in new edges.
    pub fn note(&mut self, news: &News) -> f64 {
        news.broader.iter().for_each(|&byte| self.seen.breadth[byte as usize] = news.breadth);
        let note = |&(byte, count): &(u32, u8)| {
            let (least, most) = (&mut self.seen.least[byte as usize], &mut self.seen.most[byte as usize]);
            let (is_new_edge, (low, high)) = (*most == 0, bucket(count));
            (*least, *most) = (if is_new_edge { low } else { low.min(*least) }, high.max(*most));
            if is_new_edge { 1.0 } else { HIT_COUNT_GAIN }
        };
        news.higher.iter().chain(&news.lower).map(note).sum()
    }

    /// Whether this run is a crash, a hang or a goal unlike any before.
    pub fn ends_in_a_new_way(&mut self, outcome: &Outcome, hits: &Hits) -> bool {
        match outcome {
            Outcome::Ok | Outcome::Rejected(_) => false,
            Outcome::Crash(crash) => {
                self.note_path(Ending::Crash, hits) | self.crash_sites.insert((crash.kind, crash.site))
            }
            Outcome::Goal => self.note_path(Ending::Goal, hits),
            Outcome::Hang => self.note_path(Ending::Hang, hits) | self.note_path(Ending::LoopingInHang, looping(hits)),
        }
    }

    pub fn is_known_hang(&self, hits: &Hits) -> bool {
        self.has_seen(Ending::Hang, hits)
    }

    /// Whether the run went round in loops, and a hang has gone round in each of them.
    pub fn loops_as_a_known_hang(&self, hits: &Hits) -> bool {
        looping(hits).next().is_some() && self.has_seen(Ending::LoopingInHang, looping(hits))
    }

    fn has_seen<'a>(&self, ending: Ending, hits: impl IntoIterator<Item = &'a (u32, u8)>) -> bool {
        hits.into_iter().all(|&(byte, _)| self.endings[byte as usize] & 1 << ending as u8 != 0)
    }

    /// Says whether it has a map byte that no run with this ending has hit.
    pub fn note_path<'a>(&mut self, ending: Ending, hits: impl IntoIterator<Item = &'a (u32, u8)>) -> bool {
        let (bit, mut is_new) = (1 << ending as u8, false);
        for &(byte, _) in hits {
            is_new |= self.endings[byte as usize] & bit == 0;
            self.endings[byte as usize] |= bit;
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(hits: &Hits) -> Novelty {
        let mut novelty = Novelty::new(8);
        novelty.note(&novelty.news(hits));
        novelty
    }

    #[test]
    fn all_hits_are_taken_in_order() {
        for step in [1, 7, 199] {
            let (mut map, expected) = (vec![0; 200], Hits::from_iter((0..200).step_by(step).map(|byte| (byte, 3))));
            expected.iter().for_each(|&(byte, count)| map[byte as usize] = count);
            assert_eq!((take_hits(&mut map), map), (expected, vec![0; 200]));
        }
    }

    #[test]
    fn a_count_is_new_above_or_below_the_buckets_that_were_seen() {
        let novelty = after(&vec![(1, 9)]);
        let news = |count| novelty.news_to_keep(&vec![(1, count)]).map(|news| (news.lower.len(), news.higher.len()));
        assert_eq!([7, 8, 15, 16].map(news), [Some((1, 0)), None, None, Some((0, 1))]);

        let lower = novelty.news(&vec![(1, 5)]);
        assert_eq!([1, 7, 8].map(|count| lower.are_in(&vec![(1, count)])), [true, true, false]);
        assert!(!lower.are_in(&vec![(2, 5)]));
    }

    #[test]
    fn known_edges_in_one_run_are_new_once_breadth_is_minded() {
        let mut novelty = after(&vec![(1, 1), (2, 1)]);
        novelty.note(&novelty.news(&vec![(3, 1), (4, 1)]));
        let together = vec![(1, 1), (2, 1), (3, 1), (4, 1)];
        assert!(novelty.news_to_keep(&together).is_none());
        novelty.seen.minds_breadth = true;
        let news = novelty.news_to_keep(&together).unwrap();
        assert!(news.are_in(&together) && !news.are_in(&together[..3].to_vec()));
        assert_eq!(novelty.note(&news), 0.0);
        assert!(novelty.news_to_keep(&together).is_none());
    }
}
