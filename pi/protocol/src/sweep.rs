//! Sweeps: the board makes the instruction words itself, and sends back runs of equal verdicts.

use crate::bytes::{Reader, put_number};
use crate::{MAX_PAYLOAD_BYTES, Payload};

/// The most words in one request. A board is through them long before its watchdog fires.
pub const MAX_SWEEP_WORDS: u32 = 3 << 16;

/// `count` words. Each has the bits of a counter, which starts at `first`, in the places that
/// `free` marks, and those of `fixed` elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Words {
    pub fixed: u32,
    pub free: u32,
    pub first: u32,
    pub count: u32,
}

impl Words {
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let Self { fixed, free, .. } = self;
        let places = (0..32).filter(|place| free >> place & 1 == 1);
        let start = (places.enumerate()).fold(0, |bits, (from, to)| bits | (self.first >> from & 1) << to);
        // With the other places filled, a carry passes straight through them.
        let next = move |bits: &u32| Some((bits | !free).wrapping_add(1) & free);
        core::iter::successors(Some(start), next).take(self.count as usize).map(move |bits| bits | fixed & !free)
    }

    /// At most `count` of the words, after the first `skipped`.
    pub fn part(self, skipped: u32, count: u32) -> Self {
        Self { first: self.first.wrapping_add(skipped), count: count.min(self.count.saturating_sub(skipped)), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Undefined,
    /// It completed, or got as far as an access to memory that aborted.
    Ran,
    /// It raised another exception: a call, a breakpoint, or a trap set by the hypervisor.
    Trapped,
    /// Confinement was breached by this word or one near it.
    Breached,
}

impl Verdict {
    const ALL: [Self; 4] = [Self::Undefined, Self::Ran, Self::Trapped, Self::Breached];
}

/// Encodes as many of the verdicts as fit in a reply. The host asks again for the rest.
pub fn encode_runs(verdicts: impl Iterator<Item = Verdict>, out: &mut Payload) {
    let mut verdicts = verdicts.peekable();
    while out.len() < MAX_PAYLOAD_BYTES - 16
        && let Some(verdict) = verdicts.next()
    {
        let mut repeats = 0u64;
        while verdicts.next_if_eq(&verdict).is_some() {
            repeats += 1;
        }
        put_number(out, repeats << 2 | verdict as u64);
    }
}

/// Each verdict, with how many words in a row have it.
pub fn decode_runs(bytes: &[u8]) -> impl Iterator<Item = (Verdict, u32)> {
    let mut reader = Reader(bytes);
    core::iter::from_fn(move || {
        let run: u32 = reader.number()?;
        Some((Verdict::ALL[run as usize & 3], (run >> 2) + 1))
    })
}
