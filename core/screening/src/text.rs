//! Changes to text that keep its words whole, its brackets paired and its UTF-8 valid.

use std::ops::Range;

use libafl_bolts::rands::Rand;

use crate::replacements::{find, replace};

const NUMBERS: [&str; 16] = [
    "0",
    "1",
    "2",
    "-1",
    "10",
    "255",
    "256",
    "1000",
    "65535",
    "65536",
    "2147483647",
    "4294967296",
    "9223372036854775807",
    "0.5",
    "1e99",
    "0x1F",
];
/// A bracket's partner is looked for this far.
const REACH: usize = 256;

/// A few other bytes are allowed, since mutation leaves them wherever they do no harm.
pub fn is_text(input: &[u8]) -> bool {
    let is_plain = |character: &char| !character.is_control() || character.is_whitespace();
    let plain = input.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(is_plain);
    4 * plain.map(char::len_utf8).sum::<usize>() > 3 * input.len()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The word that `at` lies in, or else the one byte there. Empty at the end.
fn token_at(text: &[u8], at: usize) -> Range<usize> {
    let length = text[at..].iter().take_while(|&&byte| is_in_word(byte)).count();
    match length {
        0 => at..text.len().min(at + 1),
        _ => at - text[..at].iter().rev().take_while(|&&byte| is_in_word(byte)).count()..at + length,
    }
}

fn any_word(random: &mut impl Rand, text: &[u8]) -> Range<usize> {
    let from = random.below_or_zero(text.len());
    token_at(text, text[from..].iter().position(|&byte| is_in_word(byte)).map_or(from, |offset| from + offset))
}

/// Some tokens from `start` on, which close the brackets that they open if the text does.
fn phrase_at(random: &mut impl Rand, text: &[u8], start: usize) -> Range<usize> {
    let most = 2 << random.below_or_zero(4);
    let (mut tokens, mut depth, mut end) = (random.between(1, most), 0, start);
    while (tokens > 0 || depth > 0) && end < text.len().min(start + REACH) {
        match text[end] {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth > 0 => depth -= 1,
            b')' | b']' | b'}' if end > start => break,
            _ => {}
        }
        tokens = tokens.saturating_sub(1);
        end = token_at(text, end).end;
    }
    start..end
}

fn any_phrase(random: &mut impl Rand, text: &[u8]) -> Range<usize> {
    let start = token_at(text, random.below_or_zero(text.len())).start;
    phrase_at(random, text, start)
}

/// New material comes from `other`, or is `token`.
pub fn mutate(random: &mut impl Rand, text: &mut Vec<u8>, other: &[u8], token: Option<&[u8]>) {
    let word = match token {
        Some(token) if random.coinflip(0.6) => token,
        _ => &other[any_word(random, other)],
    };
    let (place, own) = (any_word(random, text), any_phrase(random, text));
    match random.below_or_zero(16) {
        0..3 => replace(text, place, word),
        3 | 4 => replace(text, own.start..own.start, &[b" ", word, b" "].concat()),
        5 => replace(text, place, NUMBERS[random.below_or_zero(NUMBERS.len())].as_bytes()),
        // A name that is declared in one place is then used in another.
        6 => {
            let name = text[any_word(random, text)].to_vec();
            replace(text, place, &name);
        }
        7 => replace(text, own, &[]),
        8 => {
            let copy = text[own.clone()].to_vec();
            replace(text, if random.coinflip(0.5) { own.end..own.end } else { place }, &copy);
        }
        9 => replace(text, place, &other[any_phrase(random, other)]),
        10 | 11 => replace(text, own.start..own.start, &other[any_phrase(random, other)]),
        // What follows the same token in another input is likely to fit here.
        _ => {
            let anchor = token_at(text, own.start);
            let from = random.below_or_zero(other.len());
            let found = find(&other[from..], &text[anchor.clone()]).map(|at| from + at);
            let theirs = match found.or_else(|| find(other, &text[anchor])) {
                Some(start) => phrase_at(random, other, start),
                None => any_phrase(random, other),
            };
            replace(text, if random.coinflip(0.5) { own } else { own.start..own.start }, &other[theirs]);
        }
    }
}

/// Puts a character in the place of each piece that is not UTF-8.
pub fn make_valid(random: &mut impl Rand, text: &mut Vec<u8>) {
    if text.is_ascii() || str::from_utf8(text).is_ok() {
        return;
    }
    let mut valid = String::with_capacity(text.len() + 8);
    for chunk in text.utf8_chunks() {
        valid += chunk.valid();
        if !chunk.invalid().is_empty() {
            let end = [0x80, 0x80, 0x80, 0x80, 0x100, 0x800, 0x1_0000, 0x11_0000][random.below_or_zero(8)];
            valid.push(char::from_u32(random.below_or_zero(end) as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
    }
    *text = valid.into_bytes();
}
