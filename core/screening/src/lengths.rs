//! Chooses the lengths to probe. Mutants grow by small steps, and only while that adds coverage, so by themselves
//! they stay short.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use libafl_bolts::rands::Rand;
use rustc_hash::{FxHashMap, FxHashSet};
use shim_target::{Comparison, Relation};

/// An operand this close to the length, or to twice the length, may be made from it.
const MOST_DISTANCE: u64 = 8;
/// Mutation reaches a length this close to the parent's.
const NEAR: usize = 16;
const MOST_WAITING: usize = 256;
const MOST_KNOWN: usize = 1 << 15;
const MOST_RECENT: usize = 64;
/// A limit up to this needs no blind probes.
const REACHED_BY_MUTATION: usize = 1024;
/// Sizes and counts are often kept in 16 bits.
const COMMON_LIMIT: usize = 1 << 16;
const FIRST_LENGTH: usize = COMMON_LIMIT + COMMON_LIMIT / 4;

pub struct Lengths {
    allowed: RangeInclusive<usize>,
    /// The bytes of typed fields, which the target does not count in the length.
    field_bytes: usize,
    waiting: BTreeSet<Wanted>,
    /// The sites and lengths that are waiting or have been probed.
    known: FxHashSet<(u32, usize)>,
    lengths_per_site: FxHashMap<u32, u64>,
    /// Lengths that comparisons asked for, to be tried with other parents.
    recent: Vec<usize>,
    is_first: bool,
    chosen: u64,
    chosen_blindly: u64,
}

/// A length that would change the result of one of `entry`'s comparisons.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    /// The higher, the likelier it is that the operand was near the length by chance.
    doubt: u64,
    site: u32,
    length: usize,
    entry: usize,
}

pub struct Choice {
    pub length: usize,
    /// The entry to stretch, unless the choice is blind.
    pub entry: Option<usize>,
}

impl Lengths {
    pub fn new(allowed: RangeInclusive<usize>, field_bytes: usize) -> Self {
        Self {
            allowed,
            field_bytes,
            waiting: BTreeSet::new(),
            known: FxHashSet::default(),
            lengths_per_site: FxHashMap::default(),
            recent: Vec::new(),
            is_first: true,
            chosen: 0,
            chosen_blindly: 0,
        }
    }

    /// Takes in a comparison that was made by `entry`, which has `length` bytes.
    pub fn note(&mut self, entry: usize, length: usize, site: u32, comparison: Comparison<'_>) {
        let Comparison::Numbers { left, right, relation, float: false, .. } = comparison else {
            return;
        };
        let is_order = !matches!(relation, Relation::Equal | Relation::NotEqual);
        let counted = length.saturating_sub(self.field_bytes) as u64;
        for (have, want) in [(left, right), (right, left)] {
            for scale in [1, 2] {
                let distance = have.abs_diff(counted * scale);
                if distance > MOST_DISTANCE || want > u32::MAX.into() {
                    continue;
                }
                let at_bound = length as isize + (want as isize - have as isize) / scale as isize;
                let past_bound = at_bound + if have < want { 1 } else { -1 };
                for wanted in [at_bound].into_iter().chain(is_order.then_some(past_bound)) {
                    if let Ok(wanted) = usize::try_from(wanted)
                        && self.allowed.contains(&wanted)
                        && wanted.abs_diff(length) > NEAR
                    {
                        self.add(Wanted { doubt: distance, site, length: wanted, entry });
                    }
                }
            }
        }
    }

    fn add(&mut self, mut wanted: Wanted) {
        if self.known.len() >= MOST_KNOWN {
            self.known.clear();
        }
        if !self.known.insert((wanted.site, wanted.length)) {
            return;
        }
        // A true comparison with the length asks every parent for the same lengths.
        let earlier = self.lengths_per_site.entry(wanted.site).or_default();
        wanted.doubt += *earlier / 4;
        *earlier += 1;
        self.waiting.insert(wanted);
        if self.waiting.len() > MOST_WAITING
            && let Some(dropped) = self.waiting.pop_last()
        {
            self.known.remove(&(dropped.site, dropped.length));
        }
    }

    /// Three choices in four follow a comparison, for as long as any is waiting.
    pub fn choose(&mut self, random: &mut impl Rand) -> Option<Choice> {
        let longest = *self.allowed.end();
        // A slow target gets few probes, so the first is the likeliest: the first entry, well past the common limit.
        if std::mem::take(&mut self.is_first) && longest > COMMON_LIMIT {
            return Some(Choice { length: FIRST_LENGTH.min(longest), entry: Some(0) });
        }
        self.chosen += 1;
        let may_be_blind = longest > REACHED_BY_MUTATION.max(*self.allowed.start());
        if !(may_be_blind && self.chosen.is_multiple_of(4))
            && let Some(Wanted { length, entry, .. }) = self.waiting.pop_first()
        {
            if self.recent.len() == MOST_RECENT {
                self.recent.swap_remove(random.below_or_zero(MOST_RECENT));
            }
            self.recent.push(length);
            return Some(Choice { length, entry: Some(entry) });
        }
        may_be_blind.then(|| Choice { length: self.blind(random).clamp(*self.allowed.start(), longest), entry: None })
    }

    /// The longer lengths are chosen less often, so that each range costs about the same.
    fn blind(&mut self, random: &mut impl Rand) -> usize {
        let longest = *self.allowed.end();
        self.chosen_blindly += 1;
        match self.chosen_blindly % 16 {
            2 => longest,
            10 => random.between(COMMON_LIMIT.min(longest), longest),
            4 | 12 if !self.recent.is_empty() => self.recent[random.below_or_zero(self.recent.len())],
            6 | 14 => (REACHED_BY_MUTATION << random.between(1, 5)) + random.below_or_zero(NEAR),
            0 | 8 => random.between(REACHED_BY_MUTATION, COMMON_LIMIT),
            _ => {
                let most_beyond = NEAR << random.below_or_zero(11);
                COMMON_LIMIT + random.between(0, most_beyond)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use libafl_bolts::rands::StdRand;

    use super::*;

    fn guided(field_bytes: usize, left: u64, relation: Relation, right: u64) -> Vec<usize> {
        let mut lengths = Lengths::new(1..=1 << 20, field_bytes);
        lengths.note(0, 100, 7, Comparison::Numbers { left, right, bytes: 4, relation, float: false });
        let random = &mut StdRand::with_seed(1);
        assert_eq!(lengths.choose(random).map(|first| first.length), Some(FIRST_LENGTH));
        let choices = (0..8).filter_map(|_| lengths.choose(random));
        choices.filter(|choice| choice.entry.is_some()).map(|choice| choice.length).collect()
    }

    #[test]
    fn a_comparison_with_the_length_gives_the_lengths_at_its_bound() {
        assert_eq!(guided(0, 100, Relation::Greater, 70_000), [70_000, 70_001]);
        assert_eq!(guided(0, 70_000, Relation::Equal, 103), [69_997]);
        assert_eq!(guided(0, 202, Relation::Equal, 70_002), [35_000]);
        assert_eq!(guided(24, 76, Relation::Equal, 70_000), [70_024]);
        assert_eq!(guided(0, 100, Relation::Less, 50), [49, 50]);
        assert!(guided(0, 150, Relation::Equal, 70_000).is_empty());
        assert!(guided(0, 100, Relation::Equal, 2 << 20).is_empty());
    }

    #[test]
    fn what_is_remembered_of_comparisons_is_bounded() {
        let mut lengths = Lengths::new(1..=1 << 20, 0);
        for right in 1000..100_000 {
            lengths.note(
                0,
                9,
                7,
                Comparison::Numbers { left: 9, right, bytes: 4, relation: Relation::Equal, float: false },
            );
            if right % 2 == 0 {
                lengths.choose(&mut StdRand::with_seed(right));
            }
        }
        assert!(lengths.waiting.len() <= MOST_WAITING && lengths.known.len() <= MOST_KNOWN);
        assert_eq!(lengths.recent.len(), MOST_RECENT);
    }
}
