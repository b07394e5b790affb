//! Edits that write one string of bytes in the place of another.

use std::ops::Range;

use libafl_bolts::rands::Rand;
use memchr::memmem;

/// These stay after they have been tried, as one kind of mutation among the others.
const MOST_KEPT: usize = 64;

pub struct Replacement<'a> {
    pub from: &'a [u8],
    pub to: &'a [u8],
}

impl Replacement<'_> {
    /// Replaces the first match from a random place on.
    pub fn apply(&self, random: &mut impl Rand, input: &mut Vec<u8>) {
        let start = random.below_or_zero(input.len());
        let found = find(&input[start..], self.from).map(|at| start + at).or_else(|| find(input, self.from));
        match found {
            Some(at) if self.from.len() == self.to.len() => input[at..][..self.to.len()].copy_from_slice(self.to),
            Some(at) => replace(input, at..at + self.from.len(), self.to),
            None => {}
        }
    }
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [byte] => memchr::memchr(*byte, haystack),
        // `memmem` takes longer than this to get ready.
        [first, rest @ ..] if haystack.len() <= 256 => memchr::memchr_iter(*first, haystack)
            .find(|&at| haystack.len() - at > rest.len() && rest.iter().zip(&haystack[at + 1..]).all(|(a, b)| a == b)),
        _ => memmem::find(haystack, needle),
    }
}

/// Those of one input, the most promising first. Every entry has up to a thousand, so they share one buffer.
#[derive(Default)]
pub struct Replacements {
    bytes: Vec<u8>,
    /// For each, where its `from` ends in `bytes`, and where its `to` ends.
    ends: Vec<(u32, u32)>,
    tried: usize,
}

impl Replacements {
    pub fn push(&mut self, Replacement { from, to }: Replacement<'_>) {
        self.bytes.extend_from_slice(from);
        self.bytes.extend_from_slice(to);
        self.ends.push(((self.bytes.len() - to.len()) as u32, self.bytes.len() as u32));
    }

    pub fn get(&self, index: usize) -> Option<Replacement<'_>> {
        let &(middle, end) = self.ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].1);
        let (from, to) = self.bytes[start as usize..end as usize].split_at((middle - start) as usize);
        Some(Replacement { from, to })
    }

    /// A copy of those at `indices`, with no room to spare.
    pub fn select(&self, indices: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self::default();
        indices.filter_map(|index| self.get(index)).for_each(|replacement| selected.push(replacement));
        selected.bytes.shrink_to_fit();
        selected.ends.shrink_to_fit();
        selected
    }

    /// Or whether some that were tried are still to be dropped.
    pub fn has_untried(&self) -> bool {
        self.tried < self.ends.len() || self.ends.len() > MOST_KEPT
    }

    pub fn next_untried(&mut self) -> Option<Replacement<'_>> {
        if self.tried < self.ends.len() {
            self.tried += 1;
            return self.get(self.tried - 1);
        }
        self.keep_only_the_best();
        None
    }

    pub fn any(&self, random: &mut impl Rand) -> Option<Replacement<'_>> {
        self.get(random.below_or_zero(self.ends.len()))
    }

    pub fn keep_only_the_best(&mut self) {
        if self.ends.len() > MOST_KEPT {
            *self = Self { tried: self.tried, ..self.select(0..MOST_KEPT) };
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<(u32, u32)>()
    }
}

/// Quicker than `Vec::splice`.
pub fn replace(input: &mut Vec<u8>, Range { start: at, end }: Range<usize>, bytes: &[u8]) {
    let length = input.len();
    let new_length = length - (end - at) + bytes.len();
    input.resize(length.max(new_length), 0);
    input.copy_within(end..length, at + bytes.len());
    input[at..at + bytes.len()].copy_from_slice(bytes);
    input.truncate(new_length);
}
