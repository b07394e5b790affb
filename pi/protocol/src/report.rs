//! What one run did, and its encoding: only what differs from the start state is sent.

use arrayvec::ArrayVec;

use crate::bytes::{Reader, put_number};
use crate::{Payload, Start, State};

/// Above a page of straight code. A loop adds a step only when an instruction does something new.
pub const MAX_TRACE_STEPS: usize = 1200;

/// Exception classes, the top six bits of a syndrome.
pub mod class {
    pub const UNDEFINED: u8 = 0x00;
    pub const WAIT: u8 = 0x01;
    pub const ILLEGAL_STATE: u8 = 0x0e;
    pub const SVC32: u8 = 0x11;
    pub const SVC: u8 = 0x15;
    pub const HVC: u8 = 0x16;
    pub const SMC: u8 = 0x17;
    pub const SYSTEM: u8 = 0x18;
    pub const FETCH_ABORT: u8 = 0x20;
    pub const FETCH_ABORT_EL1: u8 = 0x21;
    pub const PC_ALIGNMENT: u8 = 0x22;
    pub const DATA_ABORT: u8 = 0x24;
    pub const DATA_ABORT_EL1: u8 = 0x25;
    pub const SP_ALIGNMENT: u8 = 0x26;
    pub const SERROR: u8 = 0x2f;
    pub const STEP: u8 = 0x32;
    pub const BRK: u8 = 0x3c;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    /// The value of ESR_EL1 or ESR_EL2.
    pub syndrome: u32,
    /// Of the instruction that raised it.
    pub pc: u64,
    /// The address that an abort was for, else 0.
    pub address: u64,
}

impl Exception {
    pub fn class(&self) -> u8 {
        (self.syndrome >> 26) as u8
    }

    /// Whether it came before any instruction at `pc` could be decoded.
    pub fn precedes_decoding(&self) -> bool {
        use class::*;
        matches!(self.class(), FETCH_ABORT | FETCH_ABORT_EL1 | PC_ALIGNMENT | ILLEGAL_STATE)
    }

    pub fn has_address(&self) -> bool {
        use class::*;
        matches!(self.class(), FETCH_ABORT | FETCH_ABORT_EL1 | PC_ALIGNMENT | DATA_ABORT | DATA_ABORT_EL1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It reached the end of the input.
    Completed,
    /// It stopped at an instruction that faulted.
    Faulted,
    /// It branched to where the input is not, or into a state that cannot run.
    Strayed,
    /// It was still running when its budget ran out.
    Preempted,
}

impl Ending {
    const ALL: [Self; 4] = [Self::Completed, Self::Faulted, Self::Strayed, Self::Preempted];

    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Faulted => "faulted",
            Self::Strayed => "strayed",
            Self::Preempted => "preempted",
        }
    }
}

/// Something changed that the guest must not be able to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    CodePage,
    /// The memory on either side of the scratch page.
    GuardMemory,
    TranslationTables,
    ControlRegister,
}

impl Breach {
    const CHOICES: [Option<Self>; 5] = [
        None,
        Some(Self::CodePage),
        Some(Self::GuardMemory),
        Some(Self::TranslationTables),
        Some(Self::ControlRegister),
    ];
}

/// The kinds of state that an instruction changed, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Changed(pub u8);

impl Changed {
    /// By bit, from the lowest.
    const NAMES: [&str; 5] = ["registers", "sp", "flags", "vectors", "memory"];
    const ALL_BITS: u8 = 0x1f;

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(Self::NAMES).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }

    pub fn between(before: &State, after: &State) -> Self {
        // A plain `!=` compares byte by byte on the board's target.
        let differ = |a: &[u64], b: &[u64]| a.iter().zip(b).fold(0, |sum, (a, b)| sum | a ^ b) != 0;
        let kinds = [
            differ(&before.x, &after.x),
            before.sp != after.sp,
            (before.nzcv(), before.daif()) != (after.nzcv(), after.daif()),
            differ(before.v.as_flattened(), after.v.as_flattened()),
            before.scratch != after.scratch,
        ];
        Self((kinds.iter().rev()).fold(0, |bits, &kind| bits << 1 | u8::from(kind)))
    }
}

/// One executed instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// Which word of the input.
    pub slot: u16,
    /// The class of the exception that it raised.
    pub class: Option<u8>,
    pub changed: Changed,
}

// A step's first byte: `changed`, two bits that pick a common class or say that the class
// follows, and a bit that says that the slot follows because it is not the next one.
const COMMON_CLASSES: [Option<u8>; 3] = [None, Some(class::UNDEFINED), Some(class::DATA_ABORT)];
const SLOT_FOLLOWS: u8 = 0x80;

// A changed word's first byte: its index, and whether the new value follows whole or as an XOR.
const WHOLE_VALUE: u8 = 0x80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub ending: Ending,
    pub after: State,
    /// The first one.
    pub exception: Option<Exception>,
    pub exception_count: u32,
    /// Running one instruction at a time gave another result than running at full speed.
    pub pace_matters: bool,
    pub breach: Option<Breach>,
    /// The distinct steps, in the order in which each first happened.
    pub trace: ArrayVec<Step, MAX_TRACE_STEPS>,
}

impl Report {
    /// The report of an empty input.
    pub fn unchanged(start: Start) -> Self {
        Self {
            ending: Ending::Completed,
            after: start.state().clone(),
            exception: None,
            exception_count: 0,
            pace_matters: false,
            breach: None,
            trace: ArrayVec::new(),
        }
    }

    pub fn encode(&self, start: Start, out: &mut Payload) {
        out.push(self.ending as u8);
        out.push(self.pace_matters.into());
        out.push(self.breach.map_or(0, |breach| breach as u8 + 1));
        match self.exception {
            None => out.push(0),
            Some(exception) => {
                put_number(out, self.exception_count.max(1));
                put_number(out, exception.syndrome);
                put_number(out, exception.pc ^ start.state().pc);
                put_number(out, exception.address);
            }
        }
        encode_changes(start.state().clone(), self.after.clone(), out);
        let mut next_slot = 0;
        for step in &self.trace {
            let common = COMMON_CLASSES.iter().position(|&class| class == step.class);
            let jumped = step.slot != next_slot;
            let class_bits = common.unwrap_or(COMMON_CLASSES.len()) as u8;
            out.push(step.changed.0 | class_bits << 5 | if jumped { SLOT_FOLLOWS } else { 0 });
            out.extend(step.class.filter(|_| common.is_none()));
            if jumped {
                put_number(out, step.slot);
            }
            next_slot = step.slot.wrapping_add(1);
        }
    }

    pub fn decode(start: Start, bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let mut report = Self::unchanged(start);
        report.ending = reader.choice(&Ending::ALL)?;
        report.pace_matters = reader.choice(&[false, true])?;
        report.breach = reader.choice(&Breach::CHOICES)?;
        report.exception_count = reader.number()?;
        if report.exception_count > 0 {
            report.exception = Some(Exception {
                syndrome: reader.number()?,
                pc: reader.number::<u64>()? ^ start.state().pc,
                address: reader.number()?,
            });
        }
        for _ in 0..reader.byte()? {
            let (first, value) = (reader.byte()?, reader.number::<u64>()?);
            let word = report.after.word_mut(usize::from(first & !WHOLE_VALUE))?;
            *word = value ^ if first & WHOLE_VALUE == 0 { *word } else { 0 };
        }
        let mut next_slot = 0;
        while let Some(first) = reader.byte() {
            let class = match COMMON_CLASSES.get(usize::from(first >> 5 & 3)) {
                Some(&common) => common,
                None => Some(reader.byte().filter(|&class| class < 64)?),
            };
            let slot = match first & SLOT_FOLLOWS {
                0 => next_slot,
                _ => reader.number()?,
            };
            let step = Step { slot, class, changed: Changed(first & Changed::ALL_BITS) };
            report.trace.try_push(step).ok()?;
            next_slot = slot.wrapping_add(1);
        }
        Some(report)
    }
}

fn encode_changes(mut before: State, mut after: State, out: &mut Payload) {
    let count_at = out.len();
    out.push(0);
    for index in 0..State::WORDS {
        if let (Some(&mut old), Some(&mut new)) = (before.word_mut(index), after.word_mut(index))
            && old != new
        {
            out[count_at] += 1;
            out.push(index as u8 | if new < old ^ new { WHOLE_VALUE } else { 0 });
            put_number(out, new.min(old ^ new));
        }
    }
}
