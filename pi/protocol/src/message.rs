//! Requests and replies. The first byte names the message; a reply's has its top bit set, so a
//! port that echoes is not mistaken for a board.

use crate::bytes::{Reader, put_number};
use crate::sweep::{MAX_SWEEP_WORDS, Words};
use crate::{GUEST_CORES, PAGE_BYTES, Payload, Start, VERSION};

// `HELLO`, and `GREETING` as far as its version, are the same in every version.
const HELLO: u8 = 0x01;
const SET_BAUD: u8 = 0x02;
const ECHO: u8 = 0x03;
const RUN: u8 = 0x04;
const SWEEP: u8 = 0x05;
const GREETING: u8 = 0x81;
const BAUD_SET: u8 = 0x82;
const ECHOED: u8 = 0x83;
const RAN: u8 = 0x84;
const SWEPT: u8 = 0x85;
const RESTARTED: u8 = 0xfe;
const REFUSED: u8 = 0xff;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFault {
    #[default]
    Skip,
    Stop,
}

impl OnFault {
    pub const ALL: [Self; 2] = [Self::Skip, Self::Stop];

    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Stop => "stop",
        }
    }
}

/// Sent with every input, so that neither a restart nor another host can change them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunSettings {
    pub start: Start,
    pub on_fault: OnFault,
    /// One of [`GUEST_CORES`].
    pub core: u8,
    /// Record the input and its report on the SD card.
    pub log: bool,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self { start: Start::default(), on_fault: OnFault::default(), core: *GUEST_CORES.start(), log: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run<'a> {
    pub settings: RunSettings,
    /// Whole instructions, at most a page of them.
    pub code: &'a [u8],
}

impl<'a> Run<'a> {
    /// Takes the part of `input` that runs: its whole words, as far as they fit in the code page.
    pub fn new(settings: RunSettings, input: &'a [u8]) -> Self {
        let code = &input[..input.len().min(PAGE_BYTES) / 4 * 4];
        Self { settings, code }
    }

    pub fn words(&self) -> impl ExactSizeIterator<Item = u32> + use<'a> {
        let (words, _) = self.code.as_chunks();
        words.iter().map(|&word| u32::from_le_bytes(word))
    }

    pub fn encode(&self, out: &mut Payload) {
        let settings = self.settings;
        out.push(
            settings.start as u8 | (settings.on_fault as u8) << 1 | u8::from(settings.log) << 2 | settings.core << 3,
        );
        out.extend(self.code.iter().copied());
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (&bits, code) = bytes.split_first()?;
        let settings = RunSettings {
            start: Start::ALL[usize::from(bits & 1)],
            on_fault: OnFault::ALL[usize::from(bits >> 1 & 1)],
            log: bits & 4 != 0,
            core: bits >> 3,
        };
        let run = Self::new(settings, code);
        (GUEST_CORES.contains(&settings.core) && run.code.len() == code.len()).then_some(run)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Hello,
    /// The board answers at the old rate, then changes.
    SetBaud(u32),
    /// Tries the link.
    Echo(&'a [u8]),
    Run(Run<'a>),
    Sweep(Words),
}

impl<'a> Request<'a> {
    pub fn encode(&self) -> Payload {
        let mut out = Payload::new();
        match *self {
            Self::Hello => out.push(HELLO),
            Self::SetBaud(rate) => {
                out.push(SET_BAUD);
                put_number(&mut out, rate);
            }
            Self::Echo(bytes) => put_tagged(&mut out, &[ECHO], bytes),
            Self::Run(run) => {
                out.push(RUN);
                run.encode(&mut out);
            }
            Self::Sweep(words) => {
                out.push(SWEEP);
                for number in [words.fixed, words.free, words.first, words.count] {
                    put_number(&mut out, number);
                }
            }
        }
        out
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        match reader.byte()? {
            HELLO => Some(Self::Hello),
            SET_BAUD => reader.number().map(Self::SetBaud),
            ECHO => Some(Self::Echo(reader.0)),
            RUN => Run::decode(reader.0).map(Self::Run),
            SWEEP => Some(Self::Sweep(Words {
                fixed: reader.number()?,
                free: reader.number()?,
                first: reader.number()?,
                count: reader.number().filter(|&count| count <= MAX_SWEEP_WORDS)?,
            })),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// Differs after every restart of the board.
    pub boot: u64,
    /// The inputs run since then.
    pub runs: u64,
    /// MIDR_EL1, which names the processor and its revision.
    pub processor: u32,
    /// CNTFRQ_EL0.
    pub counter_hz: u32,
}

impl Greeting {
    /// A Pi 4's crystal. QEMU's counter runs at another rate.
    pub const BOARD_COUNTER_HZ: u32 = 54_000_000;

    pub fn is_real_board(&self) -> bool {
        self.counter_hz == Self::BOARD_COUNTER_HZ
    }
}

/// What became of a run's records. The run itself goes ahead in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogStatus {
    Off,
    Written,
    NoCard,
    NoFile,
    Full,
    Failed,
}

impl LogStatus {
    const ALL: [Self; 6] = [Self::Off, Self::Written, Self::NoCard, Self::NoFile, Self::Full, Self::Failed];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply<'a> {
    Greeting(Greeting),
    /// A greeting from firmware that speaks this version instead of ours.
    OtherVersion(u16),
    BaudSet,
    Echoed(&'a [u8]),
    /// With an encoded [`Report`](crate::Report).
    Ran(LogStatus, &'a [u8]),
    /// With encoded [`runs`](crate::sweep::decode_runs).
    Swept(&'a [u8]),
    /// The board does no work until it has been greeted, so that no restart goes unnoticed.
    Restarted,
    /// The frame was sound, but the request made no sense.
    Refused,
}

impl<'a> Reply<'a> {
    pub fn encode(&self, out: &mut Payload) {
        out.clear();
        match *self {
            Self::Greeting(greeting) => {
                put_tagged(out, &[GREETING], &VERSION.to_le_bytes());
                put_number(out, greeting.boot);
                put_number(out, greeting.runs);
                put_number(out, greeting.processor);
                put_number(out, greeting.counter_hz);
            }
            Self::OtherVersion(version) => put_tagged(out, &[GREETING], &version.to_le_bytes()),
            Self::BaudSet => out.push(BAUD_SET),
            Self::Echoed(bytes) => put_tagged(out, &[ECHOED], bytes),
            Self::Ran(log, report) => put_tagged(out, &[RAN, log as u8], report),
            Self::Swept(runs) => put_tagged(out, &[SWEPT], runs),
            Self::Restarted => out.push(RESTARTED),
            Self::Refused => out.push(REFUSED),
        }
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Some(match reader.byte()? {
            GREETING => match u16::from_le_bytes([reader.byte()?, reader.byte()?]) {
                VERSION => Self::Greeting(Greeting {
                    boot: reader.number()?,
                    runs: reader.number()?,
                    processor: reader.number()?,
                    counter_hz: reader.number()?,
                }),
                other => Self::OtherVersion(other),
            },
            BAUD_SET => Self::BaudSet,
            ECHOED => Self::Echoed(reader.0),
            RAN => Self::Ran(reader.choice(&LogStatus::ALL)?, reader.0),
            SWEPT => Self::Swept(reader.0),
            RESTARTED => Self::Restarted,
            REFUSED => Self::Refused,
            _ => return None,
        })
    }
}

fn put_tagged(out: &mut Payload, tag: &[u8], bytes: &[u8]) {
    out.extend(tag.iter().chain(bytes).copied());
}
