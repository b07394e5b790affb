//! Sets each verdict against what the architecture and the disassembler say, and groups the surprises.

use pi_protocol::sweep::Verdict;
use serde::{Deserialize, Serialize};

use crate::armv8::{self, Status};
use crate::disassembly;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Surprise {
    Freezes,
    Breaches,
    /// Neither Armv8.0 nor the disassembler has it.
    Hidden,
    /// The disassembler knows it, perhaps from a later extension.
    BeyondArmv8,
    ValidButUndefined,
    /// Armv8.0 allows it to run.
    NotDisassembled,
}

impl Surprise {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Freezes => "Words that freeze the board",
            Self::Breaches => "Words among which one breached confinement",
            Self::Hidden => "Words that run, although the disassembler rejects them and so does Armv8.0",
            Self::BeyondArmv8 => "Words that run, although Armv8.0 does not have them",
            Self::ValidButUndefined => "Words that are valid Armv8.0, but undefined",
            Self::NotDisassembled => "Words that run, although the disassembler rejects them (Armv8.0 allows it)",
        }
    }

    /// `None` for a verdict means that the word froze the board.
    fn of(word: u32, verdict: Option<Verdict>) -> Option<Self> {
        let status = armv8::status(word);
        match verdict {
            None => Some(Self::Freezes),
            Some(Verdict::Breached) => Some(Self::Breaches),
            Some(Verdict::Undefined) => (status == Status::Valid).then_some(Self::ValidButUndefined),
            Some(Verdict::Ran | Verdict::Trapped) => match (status, disassembly::decode(word)) {
                (Status::Unallocated, None) => Some(Self::Hidden),
                (Status::Unallocated, Some(_)) => Some(Self::BeyondArmv8),
                (_, None) => Some(Self::NotDisassembled),
                (_, Some(_)) => None,
            },
        }
    }
}

/// Words with the same surprise, top byte and opcode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub surprise: Surprise,
    pub opcode: String,
    pub count: u64,
    pub first: u32,
    /// The bits in which some word differs from the first.
    pub varying: u32,
}

impl Group {
    /// The bits that all its words share, from the top, with `x` for the others.
    pub fn pattern(&self) -> String {
        let digit = |place: u32| match self.varying >> place & 1 {
            0 => char::from(b'0' + (self.first >> place & 1) as u8),
            _ => 'x',
        };
        (0..32).rev().map(digit).collect()
    }

    fn key(&self) -> (Surprise, u32, &str) {
        (self.surprise, self.first >> 24, &self.opcode)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub undefined: u64,
    pub ran: u64,
    pub trapped: u64,
    /// Sorted by surprise, then by top byte.
    pub groups: Vec<Group>,
}

impl Tally {
    pub fn add(&mut self, word: u32, verdict: Option<Verdict>) {
        match verdict {
            Some(Verdict::Undefined) => self.undefined += 1,
            Some(Verdict::Ran) => self.ran += 1,
            Some(Verdict::Trapped) => self.trapped += 1,
            Some(Verdict::Breached) | None => {}
        }
        let Some(surprise) = Surprise::of(word, verdict) else { return };
        let alone = Group { surprise, opcode: disassembly::opcode_name(word), count: 1, first: word, varying: 0 };
        match self.groups.binary_search_by(|group| group.key().cmp(&alone.key())) {
            Ok(index) => {
                let group = &mut self.groups[index];
                group.count += 1;
                group.varying |= group.first ^ word;
            }
            Err(index) => self.groups.insert(index, alone),
        }
    }
}
