//! The floating-point and Advanced SIMD groups.

use super::word::{Status, Word, valid_if, valid_unless_open};

pub fn status(word: Word) -> Status {
    match (word.bits(31, 30), word.bit(28)) {
        (0 | 2, true) => floating_point(word),
        (0 | 1, scalar) => {
            let (unsigned, size) = (word.bit(29), word.bits(23, 22));
            Simd { word, scalar, full: word.bit(30), unsigned, size }.status()
        }
        _ => Status::Unallocated,
    }
}

fn floating_point(word: Word) -> Status {
    let (wide, precision, low) = (word.bit(31), word.bits(23, 22), word.bits(15, 10));
    let usual = precision < 2;
    valid_if(match () {
        () if word.bit(29) => false,
        () if word.bit(24) => !wide && usual,
        () if !word.bit(21) => usual && matches!(word.bits(20, 16), 2 | 3 | 24 | 25) && (wide || low >= 32),
        () if low == 0 => match (word.bits(20, 19), word.bits(18, 16)) {
            (_, 0 | 1) | (0, 2..=5) => usual,
            (rounding, 6 | 7) => matches!((wide, precision, rounding), (false, 0, 0) | (true, 1, 0) | (true, 2, 1)),
            _ => false,
        },
        () if wide => false,
        () if low & 0x1f == 0x10 => match word.bits(20, 15) {
            0..=3 | 8..=12 | 14 | 15 => usual,
            convert @ (4 | 5 | 7) => precision != 2 && precision != convert & 3,
            _ => false,
        },
        () if low & 0xf == 8 => {
            return valid_unless_open(usual && low == 8 && word.bits(2, 0) == 0, word.bit(3) && word.bits(20, 16) != 0);
        }
        () if low & 7 == 4 => usual && word.bits(9, 5) == 0,
        () => usual && (low & 1 == 1 || low & 3 == 2 && low >> 2 <= 8),
    })
}

#[derive(Clone, Copy)]
struct Simd {
    word: Word,
    scalar: bool,
    /// 128 bits, not 64. Always so for a scalar.
    full: bool,
    unsigned: bool,
    size: u32,
}

impl Simd {
    fn status(self) -> Status {
        let Self { word, scalar, .. } = self;
        let is_crypto = match word.bits(31, 24) {
            0x4e => word.bits(23, 14) == 0x0a1 && word.bits(11, 10) == 2 || word.0 & 0xe0_fc00 == 0xe0_e000,
            0x0e => word.0 & 0xe0_fc00 == 0xe0_e000,
            0x5e => {
                matches!(word.bits(23, 10), 0xa02 | 0xa06 | 0xa0a) || word.0 & 0xe0_8c00 == 0 && word.bits(14, 12) != 7
            }
            _ => false,
        };
        if is_crypto {
            return Status::Crypto;
        }
        valid_if(match (word.bit(24), word.bit(21), word.bits(11, 10)) {
            (true, _, 0 | 2) => self.by_element(),
            (true, ..) if word.bits(23, 19) == 0 => {
                !scalar && !word.bit(11) && (self.full || !self.unsigned || word.bits(15, 12) != 15)
            }
            (true, ..) => !word.bit(23) && self.shift(),
            (false, true, 1 | 3) => self.three_same(),
            (false, true, 0) => self.three_different(),
            (false, true, _) if word.bits(20, 17) == 0 => self.two_registers(),
            (false, true, _) => word.bits(20, 17) == 8 && self.across_lanes(),
            (false, false, _) if word.bit(15) => false,
            (false, false, 1 | 3) => self.size == 0 && self.copy(),
            (false, false, _) if scalar => false,
            (false, false, _) if self.unsigned => self.size == 0 && (self.full || !word.bit(14)),
            (false, false, 0) => self.size == 0,
            (false, false, _) => word.bits(13, 12) != 0 && self.any_size(),
        })
    }

    fn any_size(self) -> bool {
        self.size != 3 || self.full
    }

    /// A vector of any size, or a scalar of 64 bits.
    fn vector_or_long(self) -> bool {
        if self.scalar { self.size == 3 } else { self.any_size() }
    }

    fn short_vector(self) -> bool {
        !self.scalar && self.size != 3
    }

    fn middle_size(self) -> bool {
        matches!(self.size, 1 | 2)
    }

    fn float(self) -> bool {
        self.size & 1 == 0 || self.full
    }

    fn float_vector(self) -> bool {
        !self.scalar && self.float()
    }

    fn three_same(self) -> bool {
        match (self.word.bits(15, 11), self.unsigned, self.size >> 1) {
            (0 | 2 | 4 | 12..=15 | 18 | 20 | 21, ..) | (19, false, _) => self.short_vector(),
            (1 | 5 | 9 | 11, ..) => self.any_size(),
            (3, ..) => !self.scalar,
            (6..=8 | 10 | 16 | 17, ..) => self.vector_or_long(),
            (19, true, _) => !self.scalar && self.size == 0,
            (22, ..) => self.middle_size(),
            (23, false, _) => !self.scalar && self.any_size(),
            (27 | 28, false, 0) | (31, false, _) | (28 | 29, true, _) | (26, true, 1) => self.float(),
            (24 | 26 | 30, ..) | (25, false, _) | (27 | 31, true, 0) => self.float_vector(),
            _ => false,
        }
    }

    fn three_different(self) -> bool {
        match (self.word.bits(15, 12), self.unsigned) {
            (0..=8 | 10 | 12, _) => self.short_vector(),
            (9 | 11 | 13, false) => self.middle_size(),
            (14, false) => !self.scalar && self.size == 0,
            _ => false,
        }
    }

    fn two_registers(self) -> bool {
        match (self.word.bits(16, 12), self.unsigned, self.size >> 1) {
            (2 | 4 | 6, ..) | (0 | 18, false, _) | (19, true, _) => self.short_vector(),
            (1 | 5, false, _) => !self.scalar && self.size == 0,
            (0 | 5, true, 0) | (22 | 23, false, 0) => !self.scalar,
            (3 | 7, ..) => self.any_size(),
            (8 | 9 | 11, ..) | (10, false, _) => self.vector_or_long(),
            (20, ..) | (18, true, _) => self.size != 3,
            (22, true, _) => self.size == 1,
            (26 | 27 | 29, ..) | (28, _, 0) | (12 | 13, _, 1) | (14, false, 1) => self.float(),
            (25, ..) | (24, _, 0) | (24, false, 1) | (15, _, 1) | (31, true, 1) => self.float_vector(),
            (28, _, 1) => !self.scalar && self.size == 2,
            (31, false, 1) => self.scalar,
            _ => false,
        }
    }

    /// For a scalar, the pairwise operations.
    fn across_lanes(self) -> bool {
        match (self.word.bits(16, 12), self.unsigned, self.scalar) {
            (3 | 10 | 26, _, false) | (27, false, false) => self.size < 2 + u32::from(self.full),
            (12 | 15, true, false) => self.full && self.size & 1 == 0,
            (12 | 15, true, true) => true,
            (13, true, true) => self.size < 2,
            (27, false, true) => self.size == 3,
            _ => false,
        }
    }

    fn copy(self) -> bool {
        let size = self.word.bits(20, 16).trailing_zeros();
        size <= 3
            && match (self.unsigned, self.word.bits(14, 11)) {
                operation if self.scalar => operation == (false, 0),
                (true, _) | (false, 3) => self.full,
                (false, 0 | 1) => size < 3 || self.full,
                (false, 5) => size < 2 + u32::from(self.full),
                (false, 7) => (size == 3) == self.full,
                _ => false,
            }
    }

    fn shift(self) -> bool {
        let sized = Self { size: self.word.bits(22, 19).ilog2(), ..self };
        match (self.word.bits(15, 11), self.unsigned) {
            (0 | 2 | 4 | 6 | 10, _) | (8, true) => sized.vector_or_long(),
            (14, _) | (12, true) => sized.any_size(),
            (18 | 19, _) | (16 | 17, true) => sized.size != 3,
            (20, _) | (16 | 17, false) => sized.short_vector(),
            (28 | 31, _) => sized.size >= 2 && sized.any_size(),
            _ => false,
        }
    }

    fn by_element(self) -> bool {
        match (self.word.bits(15, 12), self.unsigned) {
            (3 | 7 | 11..=13, false) => self.middle_size(),
            (2 | 6 | 10, _) | (8, false) | (0 | 4, true) => !self.scalar && self.middle_size(),
            (1 | 5, false) | (9, _) => self.size == 2 || self.size == 3 && self.full && !self.word.bit(21),
            _ => false,
        }
    }
}
