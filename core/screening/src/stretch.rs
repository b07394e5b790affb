//! Makes an input of any length from a short one, by repeating a filling at one place in it.

use std::time::Duration;

use libafl_bolts::rands::Rand;

use crate::mutations::piece;

/// Letters, digits, blanks, and bytes that grow when they are escaped or decoded.
const BYTES: &[u8] = b"aaaA019  \n\0\xFF\\\"<%/";
const OPENINGS: [&[u8]; 8] = [b"(", b"[", b"{", b"<a>", b"{\"a\":", b"a(", b"a{", b"-"];
const RANDOM_BYTES: usize = 4096;

pub struct Stretch {
    parent: Vec<u8>,
    at: usize,
    /// Never empty.
    filling: Vec<u8>,
}

impl Stretch {
    /// Leaves `parent` whole and at the front, so that its path is likely to be kept.
    pub fn at_end(parent: &[u8]) -> Self {
        Self { parent: parent.to_vec(), at: parent.len(), filling: vec![parent.last().copied().unwrap_or(b'a')] }
    }

    /// The first `field_bytes` of `parent` stay in place.
    pub fn random(random: &mut impl Rand, parent: &[u8], field_bytes: usize, token: Option<&[u8]>) -> Self {
        let start = field_bytes.min(parent.len());
        let body = &parent[start..];
        let anywhere = random.between(0, body.len());
        let place = [0, body.len(), anywhere, anywhere][random.below_or_zero(4)];
        let (at, mut filling) = match random.below_or_zero(10) {
            0 | 1 => (body.len(), body.to_vec()),
            2 | 3 => {
                let piece = piece(random, body.len());
                (piece.end, body[piece].to_vec())
            }
            4 => (anywhere, Vec::from_iter(body.get(anywhere).copied())),
            5 | 6 => (place, vec![BYTES[random.below_or_zero(BYTES.len())]]),
            7 => (place, OPENINGS[random.below_or_zero(OPENINGS.len())].to_vec()),
            8 if token.is_some() => (place, token.unwrap_or_default().to_vec()),
            _ => {
                let letters = b"abcdefghijklmnopqrstuvwxyz    \n";
                let is_text = random.coinflip(0.5);
                let byte = |bits: u64| if is_text { letters[bits as usize % letters.len()] } else { bits as u8 };
                (place, (0..RANDOM_BYTES).map(|_| byte(random.next())).collect())
            }
        };
        if filling.is_empty() {
            filling.push(b'a');
        }
        Self { parent: parent.to_vec(), at: start + at, filling }
    }

    /// An input of exactly `length` bytes.
    pub fn to(&self, length: usize) -> Vec<u8> {
        let added = length.saturating_sub(self.parent.len());
        let filling = self.filling.repeat(added.div_ceil(self.filling.len()));
        let mut input = [&self.parent[..self.at], &filling[..added], &self.parent[self.at..]].concat();
        input.truncate(length);
        input
    }

    /// The nearest length, not below `length`, at which the last copy of the filling is whole.
    pub fn whole_length(&self, length: usize) -> usize {
        self.parent.len() + length.saturating_sub(self.parent.len()).next_multiple_of(self.filling.len())
    }
}

/// A stretch that is being tried at one length after another.
pub struct Probe {
    pub stretch: Stretch,
    /// Those that are left, the longest first.
    pub lengths: Vec<usize>,
    pub latest_time: Duration,
    pub is_checked: bool,
}
