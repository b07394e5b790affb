//! Observers, which turn a report into features, and feedback, which turns features into a map.

use pi_protocol::{Changed, Report, Run, State};
use shim_target::FIRST_FREE_BYTE;

use crate::disassembly::{OPCODE_LIMIT, opcode_number};
use crate::inputs::hash;

/// X0 to X28.
const REGISTERS: usize = 29;
/// N, Z, C, V, D, A, I and F changed, and an exception taken.
const FLAGS: usize = 9;
pub const BIT_FEATURES: usize = REGISTERS + FLAGS;
pub const VALUE_FEATURES: usize = 64 * REGISTERS + FLAGS;

/// For each opcode: 32 sets of changes with no exception, 64 classes with no change, and the rest.
const BEHAVIOURS_PER_OPCODE: usize = 32 + 64 + 4;

/// The map of [`Feedback::Value`]. Each byte holds eight sets, one for each of AFL++'s count classes.
const SET_MAP_BYTES: usize = 1 << 18;
const COUNT_CLASSES: [u8; 8] = [1, 2, 3, 4, 8, 16, 32, 128];

/// What one executed instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Behaviour {
    pub opcode: u16,
    pub class: Option<u8>,
    pub changed: Changed,
}

impl Behaviour {
    /// Those of a run, each with its instruction word.
    pub fn all<'a>(run: Run<'a>, report: &'a Report) -> impl Iterator<Item = (Self, u32)> + 'a {
        report.trace.iter().filter_map(move |step| {
            let word = run.words().nth(step.slot.into())?;
            let behaviour = Self { opcode: opcode_number(word), class: step.class, changed: step.changed };
            Some((behaviour, word))
        })
    }

    /// Its own number, except that the rare exceptions that also change something may share one.
    pub fn feature(self) -> usize {
        let within = match (self.class, self.changed.0) {
            (None, changed) => changed,
            (Some(class), 0) => 32 + class,
            (Some(class), changed) => 96 + (hash([class, changed]) % 4) as u8,
        };
        usize::from(self.opcode) * BEHAVIOURS_PER_OPCODE + usize::from(within)
    }
}

/// Which of the [`VALUE_FEATURES`] a run changed, in order.
pub fn changed_bits(before: &State, report: &Report) -> impl Iterator<Item = usize> + use<> {
    let after = &report.after;
    let flags = u64::from(before.nzcv() ^ after.nzcv())
        | u64::from(before.daif() ^ after.daif()) << 4
        | u64::from(report.exception.is_some()) << 8;
    let words: [u64; REGISTERS + 1] = std::array::from_fn(|index| match index {
        REGISTERS => flags,
        _ => before.x[index] ^ after.x[index],
    });
    (0..VALUE_FEATURES).filter(move |bit| words[bit / 64] >> (bit % 64) & 1 == 1)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Observer {
    /// No features.
    Const,
    /// Each of X0 to X28 and of the flags changed, and an exception taken.
    Bit,
    /// As `Bit`, with each bit of the registers apart.
    Value,
    /// Each [`Behaviour`].
    #[default]
    Behaviour,
}

impl Observer {
    pub const ALL: [Self; 4] = [Self::Const, Self::Bit, Self::Value, Self::Behaviour];

    pub fn name(self) -> &'static str {
        match self {
            Self::Const => "const",
            Self::Bit => "bit",
            Self::Value => "value",
            Self::Behaviour => "behaviour",
        }
    }

    pub fn feature_count(self) -> usize {
        match self {
            Self::Const => 0,
            Self::Bit => BIT_FEATURES,
            Self::Value => VALUE_FEATURES,
            Self::Behaviour => OPCODE_LIMIT * BEHAVIOURS_PER_OPCODE,
        }
    }

    /// Sorted, with no repeats.
    pub fn features(self, run: Run<'_>, report: &Report) -> Vec<usize> {
        let bits = changed_bits(run.settings.start.state(), report);
        let per_register = |bit: usize| match bit.checked_sub(64 * REGISTERS) {
            Some(flag) => REGISTERS + flag,
            None => bit / 64,
        };
        let mut features: Vec<usize> = match self {
            Self::Const => Vec::new(),
            Self::Bit => bits.map(per_register).collect(),
            Self::Value => bits.collect(),
            Self::Behaviour => (Behaviour::all(run, report)).map(|(behaviour, _)| behaviour.feature()).collect(),
        };
        features.sort_unstable();
        features.dedup();
        features
    }
}

/// What makes AFL++ keep an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Feedback {
    /// A feature that no earlier input had.
    #[default]
    Map,
    /// A set of features that no earlier input had.
    Value,
}

impl Feedback {
    pub const ALL: [Self; 2] = [Self::Map, Self::Value];

    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Value => "value",
        }
    }

    pub fn map_size(self, observer: Observer) -> usize {
        FIRST_FREE_BYTE
            + match self {
                Self::Map => observer.feature_count(),
                Self::Value => SET_MAP_BYTES,
            }
    }

    pub fn mark(self, features: &[usize], map: &mut [u8]) {
        let free = &mut map[FIRST_FREE_BYTE..];
        match self {
            Self::Map => features.iter().for_each(|&feature| free[feature] = 1),
            Self::Value => mark_hash(hash(features.iter().map(|&feature| feature as u64)), free),
        }
    }
}

/// Marks two places, as a Bloom filter does: a new hash is missed only if both were taken.
pub(crate) fn mark_hash(hash: u64, map: &mut [u8]) {
    for half in [hash as u32 as usize, (hash >> 32) as usize] {
        map[half / 8 % map.len()] = COUNT_CLASSES[half % 8];
    }
}
