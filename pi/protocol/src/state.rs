//! The guest's memory, its registers, and the states that it starts from.

pub const PAGE_BYTES: usize = 4096;

/// The instructions that fit in the code page.
pub const PAGE_WORDS: usize = PAGE_BYTES / 4;

/// The code page: readable and executable. The input starts here, and zeros follow it.
pub const CODE_ADDRESS: u64 = 0x1000_0000;

/// The scratch page: readable and writable.
pub const SCRATCH_ADDRESS: u64 = 0x1001_0000;

/// The guest's exception vectors. Nothing is mapped here, so its exceptions reach the hypervisor.
pub const VECTOR_ADDRESS: u64 = 0x1002_0000;

/// EL1, on its own stack pointer, with every flag clear.
const START_PSTATE: u64 = 0b0101;

pub type Scratch = [u64; PAGE_BYTES / 8];

/// What a guest can show for itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub x: [u64; 31],
    /// The stack pointer that `pstate` selects.
    pub sp: u64,
    pub pc: u64,
    /// Laid out as an SPSR.
    pub pstate: u64,
    pub fpcr: u64,
    pub fpsr: u64,
    /// The [`digest`] of the scratch page.
    pub scratch: u64,
    /// Each register's low half, then its high half.
    pub v: [[u64; 2]; 32],
}

impl State {
    pub(crate) const WORDS: usize = 31 + 6 + 64;

    /// N, Z, C and V, from bit 3 down.
    pub fn nzcv(&self) -> u8 {
        (self.pstate >> 28 & 0xf) as u8
    }

    /// D, A, I and F, from bit 3 down.
    pub fn daif(&self) -> u8 {
        (self.pstate >> 6 & 0xf) as u8
    }

    pub fn in_aarch32(&self) -> bool {
        self.pstate & 0x10 != 0
    }

    /// The state as one list, for sending what differs.
    pub(crate) fn word_mut(&mut self, index: usize) -> Option<&mut u64> {
        match index {
            0..31 => self.x.get_mut(index),
            31 => Some(&mut self.sp),
            32 => Some(&mut self.pc),
            33 => Some(&mut self.pstate),
            34 => Some(&mut self.fpcr),
            35 => Some(&mut self.fpsr),
            36 => Some(&mut self.scratch),
            _ => self.v.as_flattened_mut().get_mut(index - 37),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// Pointers into the scratch page, small numbers, extremes and noise.
    #[default]
    Pattern,
    /// Zeros, except that SP points into the scratch page.
    Zero,
}

static ZERO_SCRATCH: Scratch = [0; _];
static PATTERN_SCRATCH: Scratch = pattern_scratch();
static ZERO_STATE: State = zero_state();
static PATTERN_STATE: State = pattern_state();

impl Start {
    pub const ALL: [Self; 2] = [Self::Pattern, Self::Zero];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pattern => "pattern",
            Self::Zero => "zero",
        }
    }

    pub fn state(self) -> &'static State {
        match self {
            Self::Pattern => &PATTERN_STATE,
            Self::Zero => &ZERO_STATE,
        }
    }

    pub fn scratch(self) -> &'static Scratch {
        match self {
            Self::Pattern => &PATTERN_SCRATCH,
            Self::Zero => &ZERO_SCRATCH,
        }
    }
}

/// SplitMix64's output for the `index`th step: a fixed permutation that looks random.
pub const fn scramble(index: u64) -> u64 {
    let mut bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Each round is a permutation, so a change to any one word always changes the result.
pub const fn digest(page: &Scratch) -> u64 {
    let mut sum = 0u64;
    let mut index = 0;
    while index < page.len() {
        sum = (sum ^ page[index]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum ^= sum >> 29;
        index += 1;
    }
    sum
}

const fn pattern_scratch() -> Scratch {
    let mut page = [0; _];
    let mut index = 0;
    while index < page.len() {
        page[index] = scramble(0x1000 + index as u64);
        index += 1;
    }
    page
}

const fn zero_state() -> State {
    State {
        x: [0; _],
        sp: SCRATCH_ADDRESS + 0x800,
        pc: CODE_ADDRESS,
        pstate: START_PSTATE,
        fpcr: 0,
        fpsr: 0,
        scratch: digest(&[0; _]),
        v: [[0; _]; _],
    }
}

const fn pattern_state() -> State {
    const NUMBERS: [u64; 8] = [1, 2, 8, 63, 0, u64::MAX, 1 << 63, 0x7fff_ffff];
    const FLOATS: [[u64; 2]; 4] = [
        [1.5f64.to_bits(), (-2.25f64).to_bits()],
        [0x4049_0fdb_3f80_0000, 0xc2f6_e979_3dcc_cccd], // singles: 1, pi, 0.1, -123.456
        [f64::INFINITY.to_bits(), 0x7ff8_0000_0000_0001],
        [1, 1 << 63], // the least subnormal, and -0
    ];
    let mut state = zero_state();
    state.scratch = digest(&pattern_scratch());
    let mut index = 0;
    while index < 32 {
        let number = index as u64;
        if index < 31 {
            state.x[index] = match index % 4 {
                0 => scramble(number),
                2 => NUMBERS[index / 4],
                _ => SCRATCH_ADDRESS + 0x400 + (number - 1) * 0x40,
            };
        }
        state.v[index] = match index % 8 {
            7 => FLOATS[index / 8],
            _ => [scramble(0x100 + number), scramble(0x200 + number)],
        };
        index += 1;
    }
    state
}
