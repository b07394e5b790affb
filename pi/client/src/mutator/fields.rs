//! Mutation by instruction field. It knows no instruction: only which bits tend to choose the
//! operation, which name registers, and which words are branches.

/// Below an afl-fuzz instance's folder: the words that showed a new behaviour, four bytes each.
pub const LEADS_FILE: &str = "shim/leads.bin";

/// The bits that choose the operation in most encodings.
const OPERATION_BITS: [u32; 17] = [10, 11, 12, 13, 14, 15, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31];
/// The lowest bits of Rd, Rn, Ra and Rm.
const REGISTER_FIELDS: [u32; 4] = [0, 5, 10, 16];
/// The lowest bit and width of fields that choose among related operations.
const SELECTOR_FIELDS: [(u32, u32); 7] = [(10, 6), (12, 5), (11, 5), (16, 5), (21, 3), (29, 3), (5, 7)];
/// Branches to an offset: a mask and a value that pick them out, and the offset's bits.
const BRANCHES: [(u32, u32, u32); 4] = [
    (0x7c00_0000, 0x1400_0000, 0x03ff_ffff),
    (0x7e00_0000, 0x3400_0000, 0x00ff_ffe0),
    (0x7e00_0000, 0x3600_0000, 0x0007_ffe0),
    (0xff00_0000, 0x5400_0000, 0x00ff_ffe0),
];

pub struct Mutator {
    random: u64,
    /// Each with how often it has been used.
    leads: Vec<(u32, u32)>,
}

impl Mutator {
    pub fn new(seed: u64) -> Self {
        Self { random: seed, leads: Vec::new() }
    }

    pub fn lead_count(&self) -> usize {
        self.leads.len()
    }

    /// Offers a word that did something new.
    pub fn add_lead(&mut self, word: u32) {
        self.leads.push((word, 0));
    }

    /// Changes the whole words of `input`, and keeps its length.
    pub fn mutate(&mut self, input: &mut [u8]) {
        let (slots, _) = input.as_chunks_mut::<4>();
        let parent: Vec<u32> = slots.iter().map(|&slot| u32::from_le_bytes(slot)).collect();
        // With leads, every slot is an experiment of its own. Without, the parent is all we know.
        let percent_changed = if self.leads.is_empty() { 5 << self.below(4) } else { 90 };
        let surely_changed = self.below(parent.len().max(1));
        for (index, slot) in slots.iter_mut().enumerate() {
            if index == surely_changed || self.below(100) < percent_changed {
                let is_last = index + 1 == parent.len();
                *slot = self.new_word(&parent, is_last).to_le_bytes();
            }
        }
    }

    fn new_word(&mut self, parent: &[u32], is_last: bool) -> u32 {
        loop {
            let word = match self.below(if self.leads.is_empty() { 2 } else { 10 }) {
                0 => self.next(),
                _ => {
                    let source = self.source(parent);
                    (0..=self.below(3)).fold(source, |word, _| self.alter(word, parent))
                }
            };
            // A branch out of the input would waste the slots after it.
            let branch = BRANCHES.iter().find(|(mask, value, _)| word & mask == *value);
            match branch {
                _ if is_last => return word,
                Some(&(_, _, offset)) => return word & !offset | 1 << offset.trailing_zeros(),
                None if word >> 25 == 0x6b => {}
                None => return word,
            }
        }
    }

    /// The less used of two leads, or else one of the parent's words.
    fn source(&mut self, parent: &[u32]) -> u32 {
        if self.leads.is_empty() {
            return parent[self.below(parent.len())];
        }
        let (one, other) = (self.below(self.leads.len()), self.below(self.leads.len()));
        let chosen = std::cmp::min_by_key(one, other, |&index| self.leads[index].1);
        let (word, uses) = &mut self.leads[chosen];
        *uses = uses.saturating_add(1);
        *word
    }

    fn alter(&mut self, word: u32, parent: &[u32]) -> u32 {
        let with = |low: u32, width: u32, value: u32| {
            let mask = ((1 << width) - 1) << low;
            word & !mask | value << low & mask
        };
        let register = self.pick(&REGISTER_FIELDS);
        match self.below(12) {
            0..=2 => word ^ 1 << self.pick(&OPERATION_BITS),
            3 => word ^ 1 << self.below(32),
            4..=6 => {
                let (low, width) = self.pick(&SELECTOR_FIELDS);
                with(low, width, self.next())
            }
            7 => with(register, 5, self.next()),
            // 31 is the zero register or the stack pointer.
            8 => with(register, 5, self.pick(&[31, 31, 0])),
            9 => with(register, 5, word >> self.pick(&REGISTER_FIELDS)),
            10 => with(0, 10, self.next()),
            _ => with(10, 11, self.source(parent) >> 10),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    /// PCG, with the output function RXS M.
    fn next(&mut self) -> u32 {
        self.random = (self.random.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        let mixed = self.random ^ self.random >> (5 + (self.random >> 59));
        (mixed.wrapping_mul(12_605_985_483_714_917_081) >> 32) as u32
    }
}
