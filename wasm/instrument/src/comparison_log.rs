//! The log of comparisons: the functions that write it, and how the host reads it.

use std::collections::BTreeMap;

use byteorder::{ByteOrder, LittleEndian};
use shim_target::{Comparison, ComparisonSink, Relation};
use wasm_encoder::{Function, InstructionSink, ValType};

use crate::additions::Additions;
use crate::emit::{MemoryHelpers, ScratchMemory, unaligned};
use crate::layout::{COMPARISON_SITES, LOG_LENGTH, Layout};

/// As many as a row of AFL++'s table holds.
const ENTRIES_PER_SITE: i32 = 32;
const STRING_BYTES: usize = 32;
const NUMBERS_ENTRY: usize = 4 + 2 * 8;
const STRINGS_ENTRY: usize = 4 + 4 + 2 * STRING_BYTES;
/// The length that is logged for a call that is given none.
pub const UNTIL_NUL: i32 = -1;
const RELATIONS: [Relation; 6] = [
    Relation::Equal,
    Relation::NotEqual,
    Relation::Less,
    Relation::LessOrEqual,
    Relation::Greater,
    Relation::GreaterOrEqual,
];
pub const NUMBER_TYPES: [ValType; 4] = [ValType::I32, ValType::I64, ValType::F32, ValType::F64];

/// From the low bits up: the site (16), the relation (8) and the kind (8), which is a position in
/// [`NUMBER_TYPES`] or one of the constants here.
pub struct Tag(pub u32);

impl Tag {
    pub const SWITCH: usize = 4;
    pub const STRINGS: usize = 5;

    pub fn new(site: u32, relation: Relation, kind: usize) -> Self {
        let relation = RELATIONS.iter().position(|&known| known == relation).unwrap_or(0);
        Self((site % COMPARISON_SITES as u32) | (relation as u32) << 16 | (kind as u32) << 24)
    }

    fn split(&self) -> (u32, Relation, usize) {
        let [_, _, relation, kind] = self.0.to_le_bytes();
        (self.0 % COMPARISON_SITES as u32, RELATIONS[usize::from(relation)], kind.into())
    }
}

/// For each `br_table`, one value for each of its ways. The key is its original offset, which its log entry has too.
pub type Switches = BTreeMap<u32, Vec<u32>>;

/// Reports the entries of a log.
pub fn replay(mut log: &[u8], switches: &Switches, sink: &mut dyn ComparisonSink) {
    while !log.is_empty() {
        let (site, relation, kind) = Tag(LittleEndian::read_u32(log)).split();
        let entry;
        (entry, log) = log.split_at(if kind == Tag::STRINGS { STRINGS_ENTRY } else { NUMBERS_ENTRY });
        let (left, right) = (LittleEndian::read_u64(&entry[4..]), LittleEndian::read_u64(&entry[12..]));
        match kind {
            Tag::STRINGS => sink.record(site, strings(entry)),
            Tag::SWITCH => {
                for (site, &case) in (site..).zip(&switches[&(right as u32)]) {
                    sink.record(
                        site,
                        Comparison::Numbers { left, right: case.into(), bytes: 4, relation, float: false },
                    );
                }
            }
            _ => {
                let bytes = if matches!(NUMBER_TYPES[kind], ValType::I32 | ValType::F32) { 4 } else { 8 };
                let float = matches!(NUMBER_TYPES[kind], ValType::F32 | ValType::F64);
                sink.record(site, Comparison::Numbers { left, right, bytes, relation, float });
            }
        }
    }
}

fn strings(entry: &[u8]) -> Comparison<'_> {
    let (left, right) = entry[8..].split_at(STRING_BYTES);
    let length = match LittleEndian::read_i32(&entry[4..]) {
        // The input's side may not end at all; the other is the one worth copying, with its NUL.
        UNTIL_NUL => {
            let ends = [left, right].map(|side| side.iter().position(|&byte| byte == 0).map(|nul| nul + 1));
            ends.into_iter().flatten().max().unwrap_or(STRING_BYTES)
        }
        length => (length as usize).min(STRING_BYTES),
    };
    Comparison::Bytes { left: &left[..length], right: &right[..length] }
}

/// The functions that write log entries.
pub struct Loggers {
    /// Takes two i64 and a tag.
    pub numbers: u32,
    /// Takes two addresses, a length and a tag.
    pub strings: Option<u32>,
}

impl Loggers {
    pub fn add(
        scratch: ScratchMemory,
        layout: &Layout,
        main_memory: Option<(u32, &MemoryHelpers)>,
        additions: &mut Additions,
    ) -> Self {
        let field = |offset: usize| scratch.at(layout.log.start + offset);

        let mut function = Function::new([(1, ValType::I32)]);
        let code = &mut function.instructions();
        let (left, right, tag, entry) = (0, 1, 2, 3);
        start_entry(code, scratch, layout, tag, entry, NUMBERS_ENTRY);
        code.local_get(entry).local_get(left).i64_store(field(4));
        code.local_get(entry).local_get(right).i64_store(field(12)).end();
        let numbers = additions.function(&[ValType::I64, ValType::I64, ValType::I32], &[], &function);

        let strings = main_memory.map(|(memory, helpers)| {
            let mut function = Function::new([(1, ValType::I32)]);
            let code = &mut function.instructions();
            let (length, tag, entry) = (2, 3, 4);
            code.local_get(length).i32_eqz().br_if(0);
            for address in [left, right] {
                code.local_get(address).i64_extend_i32_u().i64_const(STRING_BYTES as i64).i64_add();
                helpers.size.push_bytes(code);
                code.i64_gt_u().br_if(0);
            }
            start_entry(code, scratch, layout, tag, entry, STRINGS_ENTRY);
            code.local_get(entry).local_get(length).i32_store(field(4));
            for (address, start) in [(left, 8), (right, 8 + STRING_BYTES)] {
                for offset in (0..STRING_BYTES).step_by(8) {
                    code.local_get(entry).local_get(address);
                    if helpers.size.is_64 {
                        code.i64_extend_i32_u();
                    }
                    code.i64_load(unaligned(memory, offset));
                    code.i64_store(field(start + offset));
                }
            }
            code.end();
            additions.function(&[ValType::I32; 4], &[], &function)
        });
        Self { numbers, strings }
    }
}

/// Returns from the function if the site or the log is full. Otherwise writes the tag, and leaves
/// the entry's offset in the local `entry`.
fn start_entry(
    code: &mut InstructionSink<'_>,
    scratch: ScratchMemory,
    layout: &Layout,
    tag: u32,
    entry: u32,
    bytes: usize,
) {
    let (hits, length) = (scratch.at(layout.log_hits.start), scratch.at(LOG_LENGTH));
    let site = entry;
    code.local_get(tag).i32_const(COMPARISON_SITES as i32 - 1).i32_and().local_tee(site);
    code.i32_load8_u(hits).i32_const(ENTRIES_PER_SITE).i32_ge_u().br_if(0);
    code.local_get(site).local_get(site).i32_load8_u(hits).i32_const(1).i32_add().i32_store8(hits);
    code.i32_const(0).i32_load(length).local_tee(entry);
    code.i32_const((layout.log.len() - bytes) as i32).i32_gt_u().br_if(0);
    code.local_get(entry).local_get(tag).i32_store(scratch.at(layout.log.start));
    code.i32_const(0).local_get(entry).i32_const(bytes as i32).i32_add().i32_store(length);
}
