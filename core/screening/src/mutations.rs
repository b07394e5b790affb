//! Makes mutants: LibAFL's byte mutators, with tokens, splicing, operands and typed fields mixed in.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use libafl::mutators::Mutator;
use libafl::mutators::mutations::*;
use libafl::state::{HasMaxSize, HasRand};
use libafl_bolts::rands::{Rand, StdRand};
use shim_target::{Form, InputShape, Scalar};

use crate::corpus::Corpus;
use crate::replacements::replace;
use crate::{fields, parts, text};

/// The share of the mutants of nested values that keep to their form. The rest move the borders between values.
const FORM_SHARE: f64 = 0.8;
/// The share of the mutants of text that change whole words.
const WORD_SHARE: f64 = 0.4;
const MOST_WORD_CHANGES: usize = 3;
/// The share of the other mutants of valid UTF-8 that are made valid again.
const VALID_SHARE: f64 = 0.5;

/// All that LibAFL's mutators need of a fuzzer's state.
pub struct Dice {
    pub random: StdRand,
    longest: usize,
}

impl HasRand for Dice {
    type Rand = StdRand;

    fn rand(&self) -> &StdRand {
        &self.random
    }

    fn rand_mut(&mut self) -> &mut StdRand {
        &mut self.random
    }
}

impl HasMaxSize for Dice {
    fn max_size(&self) -> usize {
        self.longest
    }

    fn set_max_size(&mut self, longest: usize) {
        self.longest = longest;
    }
}

/// What mutants of one entry are made from.
pub struct Material<'a> {
    pub corpus: &'a Corpus,
    pub entry: usize,
    /// Tokens that comparisons have shown.
    pub learned: &'a [Vec<u8>],
}

impl Material<'_> {
    fn any_input(&self, random: &mut impl Rand) -> &[u8] {
        let owners = &self.corpus.owners;
        let other = owners.get(random.below_or_zero(owners.len())).map_or(self.entry, |&owner| owner);
        &self.corpus.entries[other].input
    }
}

/// Changes of one kind, each made to the result of the one before. The search runs the mutant after each. That costs less
/// than starting afresh, and the processor predicts the target's branches better.
#[derive(Default)]
pub struct Chain {
    kind: Kind,
    changes_left: usize,
}

#[derive(Clone, Copy, Default)]
enum Kind {
    #[default]
    Bytes,
    ValidText,
    Words,
    Typed,
    Parts,
}

impl Chain {
    pub fn is_over(&self) -> bool {
        self.changes_left == 0
    }
}

pub struct Mutations {
    pub dice: Dice,
    byte_mutators: Vec<Box<dyn Mutator<Vec<u8>, Dice>>>,
    dictionary: Vec<Vec<u8>>,
    fields: Vec<Scalar>,
    form: Option<Arc<Form>>,
    shortest: usize,
    longest: usize,
    tail: Vec<u8>,
}

impl Mutations {
    pub fn new(seed: u64, dictionary: Vec<Vec<u8>>, shape: InputShape, longest: usize) -> Self {
        let (fields, has_tail, form) = match shape {
            InputShape::Bytes => (Vec::new(), true, None),
            InputShape::Typed { fields, tail } => (fields, tail, None),
            InputShape::Nested(form) => (Vec::new(), true, Some(form)),
        };
        let fields_bytes: usize = fields.iter().map(|field| field.bytes()).sum();
        let byte_mutators: Vec<Box<dyn Mutator<Vec<u8>, Dice>>> = vec![
            Box::new(BitFlipMutator::new()),
            Box::new(BitFlipMutator::new()),
            Box::new(ByteRandMutator::new()),
            Box::new(ByteRandMutator::new()),
            Box::new(ByteIncMutator::new()),
            Box::new(ByteDecMutator::new()),
            Box::new(ByteAddMutator::new()),
            Box::new(WordAddMutator::new()),
            Box::new(DwordAddMutator::new()),
            Box::new(ByteInterestingMutator::new()),
            Box::new(WordInterestingMutator::new()),
            Box::new(DwordInterestingMutator::new()),
            Box::new(BytesDeleteMutator::new()),
            Box::new(BytesExpandMutator::new()),
            Box::new(BytesInsertMutator::new()),
            Box::new(BytesRandInsertMutator::new()),
            Box::new(BytesSetMutator::new()),
            Box::new(BytesRandSetMutator::new()),
            Box::new(BytesCopyMutator::new()),
            Box::new(BytesInsertCopyMutator::new()),
            Box::new(BytesSwapMutator::new()),
        ];
        Self {
            dice: Dice { random: StdRand::with_seed(seed), longest },
            byte_mutators,
            dictionary,
            fields,
            form,
            shortest: fields_bytes.max(1),
            longest: if has_tail { longest } else { fields_bytes.min(longest) }.max(1),
            tail: Vec::new(),
        }
    }

    /// A shorter input would lack a field.
    pub fn lengths(&self) -> RangeInclusive<usize> {
        self.shortest..=self.longest
    }

    pub fn field_bytes(&self) -> usize {
        self.fields.iter().map(|field| field.bytes()).sum()
    }

    /// One of the dictionary's tokens, or of those `learned`.
    pub fn any_token(&mut self, learned: &[Vec<u8>]) -> Option<Vec<u8>> {
        any_token(&mut self.dice.random, &self.dictionary, learned).map(<[u8]>::to_vec)
    }

    /// Makes `input` one that afl-fuzz can run as it is.
    pub fn fit(&self, input: &mut Vec<u8>) {
        input.resize(input.len().max(self.shortest).min(self.longest), 0);
    }

    /// Writes out the values that lie past the end of `input`, since a comparison can be solved only in its bytes.
    pub fn complete(&self, input: &mut Vec<u8>) {
        let Some(form) = &self.form else { return };
        let (whole, mut completed) = (form.read(&mut input.as_slice()), Vec::new());
        form.write(&whole, &mut completed);
        if completed.len() <= self.longest && form.read(&mut completed.as_slice()) == whole {
            *input = completed;
        }
    }

    /// Makes one mutant of `input`, with several changes.
    pub fn mutate(&mut self, material: &Material<'_>, input: &mut Vec<u8>) {
        let mut chain = self.start_chain(material, input.len());
        while !chain.is_over() {
            self.change(&mut chain, material, input);
        }
    }

    /// For a parent of `length` bytes.
    #[inline]
    pub fn start_chain(&mut self, material: &Material<'_>, length: usize) -> Chain {
        self.dice.longest = (2 * length + 64).min(self.longest);
        let (random, parent) = (&mut self.dice.random, &material.corpus.entries[material.entry]);
        // Many changes would leave little of a short input.
        let doublings = if length < 256 { 3 } else { 4 };
        let changes = 1 << random.below_or_zero(doublings);
        let kind = match self.form {
            Some(_) if random.coinflip(FORM_SHARE) => Kind::Parts,
            _ if !self.fields.is_empty() => Kind::Typed,
            None if parent.is_text && random.coinflip(WORD_SHARE) => Kind::Words,
            None if parent.is_text && parent.is_utf8 && random.coinflip(VALID_SHARE) => Kind::ValidText,
            _ => Kind::Bytes,
        };
        Chain { kind, changes_left: if matches!(kind, Kind::Words) { changes.min(MOST_WORD_CHANGES) } else { changes } }
    }

    /// Makes the chain's next change.
    #[inline]
    pub fn change(&mut self, chain: &mut Chain, material: &Material<'_>, input: &mut Vec<u8>) {
        chain.changes_left -= 1;
        match chain.kind {
            Kind::Bytes => self.mutate_bytes(material, input),
            Kind::ValidText => {
                self.mutate_bytes(material, input);
                text::make_valid(&mut self.dice.random, input);
            }
            Kind::Words => {
                let random = &mut self.dice.random;
                let token = any_token(random, &self.dictionary, material.learned);
                let other = material.any_input(random);
                text::mutate(random, input, other, token);
            }
            Kind::Typed => self.mutate_typed(material, input),
            Kind::Parts => self.mutate_parts(material, input),
        }
        self.fit(input);
    }

    fn mutate_parts(&mut self, material: &Material<'_>, input: &mut Vec<u8>) {
        let Some(form) = self.form.clone() else { return };
        let mut whole = form.read(&mut input.as_slice());
        let other = material.any_input(&mut self.dice.random);
        if let Some(bytes) = parts::mutate(&mut self.dice.random, &form, &mut whole, other) {
            self.mutate_bytes(material, bytes);
        }
        input.clear();
        form.write(&whole, input);
    }

    fn mutate_typed(&mut self, material: &Material<'_>, input: &mut Vec<u8>) {
        input.resize(input.len().max(self.shortest), 0);
        let has_tail = self.longest > self.shortest;
        match self.dice.random.below_or_zero(4) {
            0 => self.mutate_bytes(material, input),
            1 | 2 if has_tail => {
                let mut tail = std::mem::take(&mut self.tail);
                tail.extend(input.drain(self.shortest..));
                self.mutate_bytes(material, &mut tail);
                input.append(&mut tail);
                self.tail = tail;
            }
            _ => fields::mutate(&mut self.dice.random, &self.fields, input),
        }
    }

    fn mutate_bytes(&mut self, material: &Material<'_>, input: &mut Vec<u8>) {
        let random = &mut self.dice.random;
        match random.below_or_zero(100) {
            _ if input.is_empty() => input.push(random.next() as u8),
            0..8 => {
                let replacements = material.corpus.entries[material.entry].replacements.as_ref();
                if let Some(replacement) = replacements.and_then(|all| all.any(random)) {
                    replacement.apply(random, input);
                }
            }
            8..18 if !(self.dictionary.is_empty() && material.learned.is_empty()) => {
                let token = any_token(random, &self.dictionary, material.learned).unwrap_or_default();
                put(random, input, token);
            }
            18..38 => {
                let other = material.any_input(random);
                splice(random, input, other);
            }
            38..42 => {
                let piece = piece(random, input.len());
                input.drain(piece);
            }
            42..47 => {
                let byte = random.next() as u8;
                let at = random.between(0, input.len());
                input.insert(at, byte);
            }
            47 if random.coinflip(0.3) => repeat(random, input, self.longest),
            _ => {
                let chosen = random.below_or_zero(self.byte_mutators.len());
                // One that cannot work on so short an input leaves it as it is.
                self.byte_mutators[chosen].mutate(&mut self.dice, input).ok();
            }
        }
    }
}

fn any_token<'a>(random: &mut impl Rand, dictionary: &'a [Vec<u8>], learned: &'a [Vec<u8>]) -> Option<&'a [u8]> {
    let prefers_learned = dictionary.is_empty() || (!learned.is_empty() && random.coinflip(0.4));
    let tokens = if prefers_learned { learned } else { dictionary };
    tokens.get(random.below_or_zero(tokens.len())).map(Vec::as_slice)
}

/// A part of `length` bytes, which is more often short than long.
pub fn piece(random: &mut impl Rand, length: usize) -> Range<usize> {
    let start = random.below_or_zero(length);
    let most = (4 << random.below_or_zero(6)).min(length - start);
    start..start + random.between(most.min(1), most)
}

/// Inserts `bytes`, or writes them over as many bytes or over some other number.
fn put(random: &mut impl Rand, input: &mut Vec<u8>, bytes: &[u8]) {
    let at = random.between(0, input.len());
    let replaced = match random.below_or_zero(5) {
        0 | 1 => 0,
        2 | 3 => bytes.len(),
        _ => random.below_or_zero(16),
    };
    replace(input, at..(at + replaced).min(input.len()), bytes);
}

fn splice(random: &mut impl Rand, input: &mut Vec<u8>, other: &[u8]) {
    let piece = piece(random, other.len());
    match random.below_or_zero(6) {
        // Our start and its end, joined where both have the same byte if they do.
        0 | 1 => {
            let at = random.below_or_zero(input.len());
            let from =
                memchr::memchr(input[at], &other[piece.start..]).map_or(piece.start, |found| piece.start + found);
            input.truncate(at);
            input.extend_from_slice(&other[from..]);
        }
        // The same field of another input, in a format with a fixed layout.
        2 if piece.end <= input.len() => input[piece.clone()].copy_from_slice(&other[piece]),
        _ => put(random, input, &other[piece]),
    }
}

/// Many copies of a piece, to reach limits that small steps never would.
fn repeat(random: &mut impl Rand, input: &mut Vec<u8>, longest: usize) {
    let piece = piece(random, input.len());
    let room = longest.saturating_sub(input.len()).min(4096 + input.len());
    let copies = (2usize << random.below_or_zero(10)).min(room / piece.len());
    let copies = input[piece.clone()].repeat(copies);
    replace(input, piece.end..piece.end, &copies);
}
