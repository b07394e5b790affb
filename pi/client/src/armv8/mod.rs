//! Which words are Armv8.0 instructions. A disassembler cannot say: it knows later extensions too,
//! and is lax about reserved fields. This follows the architecture's own encoding groups.

mod simd;
mod word;

pub use word::Status;
use word::{Word, valid_if, valid_unless_open};

pub fn status(word: u32) -> Status {
    let word = Word(word);
    match word.bits(28, 25) {
        0b0000..=0b0011 => Status::Unallocated,
        0b1000 | 0b1001 => valid_if(with_immediate(word)),
        0b1010 | 0b1011 => branch_or_system(word),
        0b0101 | 0b1101 => with_registers(word),
        0b0111 | 0b1111 => simd::status(word),
        _ => load_or_store(word),
    }
}

fn with_immediate(word: Word) -> bool {
    let (wide, n, opc) = (word.bit(31), word.bit(22), word.bits(30, 29));
    match word.bits(25, 23) {
        0b000..=0b010 => true,
        0b011 => false,
        0b100 => {
            let ones = word.bits(15, 10);
            let element = (u32::from(n) << 6 | !ones & 0x3f).checked_ilog2().map_or(0, |length| (1 << length) - 1);
            (wide || !n) && ones & element != element
        }
        0b101 => opc != 1 && (wide || !n),
        0b110 => opc != 3 && n == wide && (wide || !word.bit(21) && !word.bit(15)),
        _ => opc == 0 && !word.bit(21) && n == wide && (wide || !word.bit(15)),
    }
}

fn branch_or_system(word: Word) -> Status {
    match word.bits(31, 24) {
        _ if word.bits(30, 29) < 2 => Status::Valid,
        0x54 => valid_if(!word.bit(4)),
        0xd4 => match (word.bits(23, 21), word.bits(4, 0)) {
            (0, 1..=3) | (1, 0) => Status::Valid,
            (2, 0) | (5, 1..=3) => Status::System,
            _ => Status::Unallocated,
        },
        0xd5 if word.bits(23, 22) == 0 && word.bits(20, 19) != 0 => Status::System,
        0xd5 if word.bits(23, 21) == 0 => {
            let operation = (word.bits(18, 16), word.bits(15, 12), word.bits(7, 5));
            let is_known = matches!(operation, (3, 2, _) | (3, 3, 2 | 4..=6) | (0, 4, 5) | (3, 4, 6 | 7));
            valid_unless_open(is_known, word.bits(4, 0) != 31)
        }
        _ if word.0 == 0xd6bf_03e0 => Status::System,
        _ => valid_if(word.0 == 0xd69f_03e0 || matches!(word.0 & !0x3e0, 0xd61f_0000 | 0xd63f_0000 | 0xd65f_0000)),
    }
}

fn with_registers(word: Word) -> Status {
    let (wide, sets_flags, low) = (word.bit(31), word.bit(29), word.bits(15, 10));
    valid_if(match (word.bit(28), word.bits(24, 21)) {
        (false, 0..=7) => wide || low < 32,
        (false, 8 | 10 | 12) => wide || low < 32,
        (false, 9) => word.bits(12, 10) <= 4,
        (true, 0) => low == 0,
        (true, 2) => sets_flags && !word.bit(10) && !word.bit(4),
        (true, 4) => !sets_flags && !word.bit(11),
        (true, 6) if word.bit(30) => !sets_flags && word.bits(20, 16) == 0 && low <= 5 && (wide || low != 3),
        (true, 6) => !sets_flags && (matches!(low, 2 | 3 | 8..=11) || low >> 3 == 2 && wide == (low & 3 == 3)),
        (true, 8) => word.bits(30, 29) == 0,
        (true, 9 | 13) => word.bits(31, 29) == 4,
        (true, 10 | 14) => return valid_unless_open(word.bits(31, 29) == 4 && !word.bit(15), low != 31),
        _ => false,
    })
}

fn load_or_store(word: Word) -> Status {
    let (size, vector, loads) = (word.bits(31, 30), word.bit(26), word.bit(22));
    let (target, base, second) = (word.bits(4, 0), word.bits(9, 5), word.bits(14, 10));
    let is_base = |register| !vector && base != 31 && base == register;
    match (word.bits(29, 28), word.bit(24)) {
        (0, _) if vector => valid_if(size < 2 && structure(word)),
        (0, false) => exclusive(word),
        (1, false) => valid_if(!vector || size != 3),
        (2, _) => {
            let exists = size != 3 && (vector || size != 1 || loads && word.bits(24, 23) != 0);
            valid_unless_open(exists, loads && target == second || word.bit(23) && (is_base(target) || is_base(second)))
        }
        (3, unsigned_offset) => {
            let opc = word.bits(23, 22);
            let exists = opc < 2 || if vector { size == 0 } else { size < 2 || opc == 2 };
            let prefetches = !vector && size == 3 && opc == 2;
            match (word.bit(21), word.bits(11, 10)) {
                _ if unsigned_offset => valid_if(exists),
                (false, 0) => valid_if(exists),
                (false, 2) => valid_if(exists && !prefetches && !vector),
                (false, _) => valid_unless_open(exists && !prefetches, is_base(target)),
                (true, mode) => valid_if(exists && mode == 2 && word.bit(14)),
            }
        }
        _ => Status::Unallocated,
    }
}

fn exclusive(word: Word) -> Status {
    let (ordered, loads, pair) = (word.bit(23), word.bit(22), word.bit(21));
    let (target, base, second, result) = (word.bits(4, 0), word.bits(9, 5), word.bits(14, 10), word.bits(20, 16));
    let exists = if ordered { !pair && word.bit(15) } else { !pair || word.bit(31) };
    let second_is_odd = if pair { loads && second == target } else { second != 31 };
    let result_is_odd = match ordered || loads {
        true => result != 31,
        false => result == target || pair && result == second || result == base && base != 31,
    };
    valid_unless_open(exists, second_is_odd || result_is_odd)
}

/// LD1 to LD4, and ST1 to ST4.
fn structure(word: Word) -> bool {
    let (size, lane_bit) = (word.bits(11, 10), word.bit(12));
    let form = match (word.bit(24), word.bits(15, 12)) {
        (false, 2 | 6 | 7 | 10) => !word.bit(21),
        (false, 0 | 4 | 8) => !word.bit(21) && (size != 3 || word.bit(30)),
        (false, _) => false,
        (true, 0..=3) => true,
        (true, 4..=7) => size & 1 == 0,
        (true, 8..=11) => size == 0 || size == 1 && !lane_bit,
        (true, _) => word.bit(22) && !lane_bit,
    };
    form && (word.bit(23) || word.bits(20, 16) == 0)
}
