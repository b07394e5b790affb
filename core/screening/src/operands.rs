//! Turns an input's comparisons into edits: where it holds one operand, write the other.

use libafl_bolts::rands::Rand;
use rustc_hash::FxHashSet;
use shim_target::{Comparison, ComparisonSink, Relation};

use crate::replacements::{Replacement, Replacements, find};

/// Each is tried once by itself.
const MOST_TRIED: usize = 1024;
/// Searching a long input for each operand must not take quadratic time.
const MOST_BYTES_SEARCHED: usize = 32 << 20;
const MOST_TOKENS: usize = 2048;
const TRY_SLOT_BITS: u32 = 20;

/// What all inputs' comparisons have taught.
pub struct Operands {
    /// For a site and a value that it wants, a tag and how many inputs have tried for it; the most once one has had
    /// it. There is no end to such pairs, so each takes its slot from the one before.
    tries: Vec<[u16; 2]>,
    pub tokens: Vec<Vec<u8>>,
}

impl Default for Operands {
    fn default() -> Self {
        Self { tries: vec![[0; 2]; 1 << TRY_SLOT_BITS], tokens: Vec::new() }
    }
}

impl Operands {
    pub fn learn_token(&mut self, token: &[u8]) {
        if self.tokens.len() < MOST_TOKENS && !self.tokens.iter().any(|known| known == token) {
            self.tokens.push(token.to_vec());
        }
    }

    fn tries_for(&mut self, site: u32, wanted: u64) -> &mut u16 {
        let key = hash([site.into(), wanted].map(u64::to_le_bytes).as_flattened());
        let slot = &mut self.tries[(key >> (64 - TRY_SLOT_BITS)) as usize];
        if slot[0] != key as u16 {
            *slot = [key as u16, 0];
        }
        &mut slot[1]
    }
}

/// Receives one input's comparisons.
pub struct Collector<'a> {
    operands: &'a mut Operands,
    input: &'a [u8],
    bytes_searched: usize,
    /// Which values its bytes have. Most operands can be ruled out by this alone.
    has_byte: [bool; 256],
    seen: FxHashSet<(u64, u64)>,
    found: Replacements,
    /// For each one found, the order of its earlier tries and whether it replaces a single byte.
    ranks: Vec<(Option<u32>, bool)>,
}

impl<'a> Collector<'a> {
    pub fn new(operands: &'a mut Operands, input: &'a [u8]) -> Self {
        let mut has_byte = [false; 256];
        input.iter().for_each(|&byte| has_byte[usize::from(byte)] = true);
        Self {
            operands,
            input,
            bytes_searched: 0,
            has_byte,
            seen: FxHashSet::with_capacity_and_hasher(1024, Default::default()),
            found: Replacements::default(),
            ranks: Vec::new(),
        }
    }

    pub fn finish(self, random: &mut impl Rand) -> Replacements {
        let mut order = Vec::from_iter(0..self.ranks.len());
        order.sort_by_cached_key(|&index| (self.ranks[index], random.next()));
        self.found.select(order.into_iter().take(MOST_TRIED))
    }

    fn holds(&mut self, bytes: &[u8]) -> bool {
        if !bytes.iter().all(|&byte| self.has_byte[usize::from(byte)]) {
            return false;
        }
        self.bytes_searched += self.input.len();
        self.bytes_searched < MOST_BYTES_SEARCHED && find(self.input, bytes).is_some()
    }

    fn offer(&mut self, site: u32, wanted: u64, from: &[u8], to: &[u8]) -> bool {
        let is_held = self.holds(from);
        if is_held {
            let tries = self.operands.tries_for(site, wanted);
            self.found.push(Replacement { from, to });
            self.ranks.push((tries.checked_ilog2(), from.len() == 1));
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
            self.offer(
                site,
                want,
                itoa::Buffer::new().format(have).as_bytes(),
                itoa::Buffer::new().format(want).as_bytes(),
            );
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
            if token.len() > 1 && !self.holds(token) {
                self.operands.learn_token(token);
            }
        }
    }
}

impl ComparisonSink for Collector<'_> {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        let key = match comparison {
            Comparison::Numbers { left, right, .. } => (left, right),
            Comparison::Bytes { left, right } => (hash(left), hash(right)),
        };
        if key.0 == key.1 {
            *self.operands.tries_for(site, key.0) = u16::MAX;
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
