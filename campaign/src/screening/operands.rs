//! Turns an input's comparisons into edits: where it holds one operand, write the other.

use std::collections::{HashMap, HashSet};

use libafl_bolts::rands::Rand;
use memchr::memmem;
use shim_target::{Comparison, ComparisonSink, Relation};

use super::mutations::replace;

/// Each is tried once by itself.
const MOST_TRIED: usize = 1024;
/// And these stay, as one kind of mutation among the others.
const MOST_KEPT: usize = 64;
/// Searching a long input for each operand must not take quadratic time.
const MOST_BYTES_SEARCHED: usize = 32 << 20;
const MOST_TOKENS: usize = 2048;
const MOST_WISHES: usize = 1 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Replacement {
    from: Box<[u8]>,
    to: Box<[u8]>,
}

impl Replacement {
    /// Replaces the first match from a random place on.
    pub fn apply(&self, random: &mut impl Rand, input: &mut Vec<u8>) {
        let start = random.below_or_zero(input.len());
        let found = find(&input[start..], &self.from).map(|at| start + at).or_else(|| find(input, &self.from));
        match found {
            Some(at) if self.from.len() == self.to.len() => input[at..][..self.to.len()].copy_from_slice(&self.to),
            Some(at) => replace(input, at..at + self.from.len(), &self.to),
            None => {}
        }
    }
}

fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [byte] => memchr::memchr(*byte, haystack),
        // `memmem` takes longer than this to get ready.
        [first, rest @ ..] if haystack.len() <= 256 => memchr::memchr_iter(*first, haystack)
            .find(|&at| haystack.len() - at > rest.len() && rest.iter().zip(&haystack[at + 1..]).all(|(a, b)| a == b)),
        _ => memmem::find(haystack, needle),
    }
}

/// Those of one input, the most promising first.
#[derive(Default)]
pub struct Replacements {
    all: Vec<Replacement>,
    tried: usize,
}

impl Replacements {
    pub fn next_untried(&mut self) -> Option<&Replacement> {
        if self.tried < self.all.len() {
            self.tried += 1;
            return self.all.get(self.tried - 1);
        }
        if self.all.len() > MOST_KEPT {
            self.all.truncate(MOST_KEPT);
            self.all.shrink_to_fit();
        }
        None
    }

    pub fn any(&self, random: &mut impl Rand) -> Option<&Replacement> {
        self.all.get(random.below_or_zero(self.all.len()))
    }
}

/// What all inputs' comparisons have taught.
#[derive(Default)]
pub struct Operands {
    /// For a site and a value that it wants, how many inputs have tried for it; the most once one has had it.
    wishes: HashMap<(u32, u64), u16>,
    pub tokens: Vec<Vec<u8>>,
}

/// Receives one input's comparisons.
pub struct Collector<'a> {
    operands: &'a mut Operands,
    input: &'a [u8],
    bytes_searched: usize,
    seen: HashSet<(u64, u64)>,
    found: Vec<(u16, Replacement)>,
}

impl<'a> Collector<'a> {
    pub fn new(operands: &'a mut Operands, input: &'a [u8]) -> Self {
        Self { operands, input, bytes_searched: 0, seen: HashSet::new(), found: Vec::new() }
    }

    pub fn finish(mut self, random: &mut impl Rand) -> Replacements {
        self.found.sort_by_cached_key(|(tries, replacement)| {
            (tries.checked_ilog2(), replacement.from.len() == 1, random.next())
        });
        Replacements {
            all: self.found.into_iter().take(MOST_TRIED).map(|(_, replacement)| replacement).collect(),
            tried: 0,
        }
    }

    fn holds(&mut self, bytes: &[u8]) -> bool {
        self.bytes_searched += self.input.len();
        self.bytes_searched < MOST_BYTES_SEARCHED && find(self.input, bytes).is_some()
    }

    fn offer(&mut self, site: u32, wanted: u64, from: &[u8], to: &[u8]) -> bool {
        let is_held = self.holds(from);
        if is_held {
            let tries = self.operands.wishes.entry((site, wanted)).or_default();
            self.found.push((*tries, Replacement { from: from.into(), to: to.into() }));
            *tries = tries.saturating_add(1);
        }
        is_held
    }

    fn offer_number(&mut self, site: u32, have: u64, want: u64, bytes: usize, is_float: bool) {
        // The narrowest field that can hold both, as unsigned or as signed values.
        let fits = |value: u64, width: usize| {
            let signed = (value << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes);
            width == bytes || value >> (8 * width) == 0 || signed >> (8 * width - 1) == -1
        };
        let narrowest = [1, 2, 3, 4, 8].into_iter().find(|&width| !is_float && fits(have, width) && fits(want, width));
        let width = narrowest.unwrap_or(bytes);
        let (mut from, mut to) = (have.to_le_bytes(), want.to_le_bytes());
        let (from, to) = (&mut from[..width], &mut to[..width]);
        self.offer(site, want, from, to);
        if width > 1 {
            from.reverse();
            to.reverse();
            self.offer(site, want, from, to);
        }
        if !is_float && have > 9 {
            self.offer(site, want, have.to_string().as_bytes(), want.to_string().as_bytes());
        }
    }

    fn offer_string(&mut self, site: u32, have: &[u8], want: &[u8]) {
        let before_nul = |bytes: &[u8]| bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
        let (have_text, want_text) = (&have[..before_nul(have)], &want[..before_nul(want)]);
        // The input may end before the compared bytes do, or hold only the text.
        let candidates = [(have, want), (have_text, want_text), (have_text, want), (&have[..have.len().min(4)], want)];
        let mut usable = candidates.into_iter().filter(|(from, to)| !from.is_empty() && !to.is_empty());
        if usable.any(|(from, to)| self.offer(site, hash(want), from, to)) {
            let token = if want_text.len() + 1 == want.len() { want_text } else { want };
            let is_new =
                token.len() > 1 && !self.holds(token) && !self.operands.tokens.iter().any(|known| known == token);
            if is_new && self.operands.tokens.len() < MOST_TOKENS {
                self.operands.tokens.push(token.to_vec());
            }
        }
    }
}

impl ComparisonSink for Collector<'_> {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        if self.operands.wishes.len() > MOST_WISHES {
            self.operands.wishes.clear();
        }
        let key = match comparison {
            Comparison::Numbers { left, right, .. } => (left, right),
            Comparison::Bytes { left, right } => (hash(left), hash(right)),
        };
        if key.0 == key.1 {
            self.operands.wishes.insert((site, key.0), u16::MAX);
        }
        if !self.seen.insert(key) {
            return;
        }
        match comparison {
            Comparison::Numbers { left, right, bytes, relation, float } => {
                let is_order = !matches!(relation, Relation::Equal | Relation::NotEqual);
                let mask = u64::MAX >> (64 - 8 * u32::from(bytes));
                for (have, want) in [(left, right), (right, left)] {
                    let beyond = if have < want { want.wrapping_add(1) } else { want.wrapping_sub(1) } & mask;
                    for want in [want].into_iter().chain(is_order.then_some(beyond)).filter(|&want| want != have) {
                        self.offer_number(site, have, want, bytes.into(), float);
                    }
                }
            }
            Comparison::Bytes { left, right } if left != right => {
                self.offer_string(site, left, right);
                self.offer_string(site, right, left);
            }
            Comparison::Bytes { .. } => {}
        }
    }
}

fn hash(bytes: &[u8]) -> u64 {
    libafl_bolts::hash_std(bytes)
}
