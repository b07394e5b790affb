//! Logs the operands of comparisons, in a second build of the module that runs only now and then.
//!
//! ```wat
//! i64.eq      ;; is preceded by
//!
//! (call $log_numbers (local.get $left) (local.get $right) (i32.const TAG))
//! ```
//!
//! A log entry is a 32-bit [`Tag`], then two u64, or a u32 length and two times 32 bytes.

use byteorder::{ByteOrder, LittleEndian};
use shim_target::{Comparison, ComparisonSink, Relation};
use wasm_encoder::{Function, InstructionSink, ValType};
use wasmparser::{BrTable, Operator, Result};

use super::additions::Additions;
use super::body::Rewriter;
use super::facts::Operand;
use super::helpers::{MemoryHelpers, ScratchMemory, push_memory_bytes, unaligned};
use super::layout::{COMPARISON_SITES, LOG_LENGTH, Layout};

/// As many as a row of AFL++'s table holds.
const ENTRIES_PER_SITE: i32 = 32;
const STRING_BYTES: usize = 32;
const NUMBERS_ENTRY: usize = 4 + 2 * 8;
const STRINGS_ENTRY: usize = 4 + 4 + 2 * STRING_BYTES;
/// The length that is logged for a call that is given none.
const UNTIL_NUL: i32 = -1;
/// `memcmp` and its kin are short even when unrolled.
const LONGEST_COMPARING_FUNCTION: usize = 1000;

const RELATIONS: [Relation; 6] = [
    Relation::Equal,
    Relation::NotEqual,
    Relation::Less,
    Relation::LessOrEqual,
    Relation::Greater,
    Relation::GreaterOrEqual,
];
const NUMBER_TYPES: [ValType; 4] = [ValType::I32, ValType::I64, ValType::F32, ValType::F64];

/// From the low bits up: the site (16), the relation (8) and the kind (8), which is a position in
/// [`NUMBER_TYPES`] or one of the constants here.
struct Tag(u32);

impl Tag {
    const SWITCH: usize = 4;
    const STRINGS: usize = 5;

    fn new(site: u32, relation: Relation, kind: usize) -> Self {
        let relation = RELATIONS.iter().position(|&known| known == relation).unwrap_or(0);
        Self((site % COMPARISON_SITES as u32) | (relation as u32) << 16 | (kind as u32) << 24)
    }

    fn split(&self) -> (u32, Relation, usize) {
        let [_, _, relation, kind] = self.0.to_le_bytes();
        (self.0 % COMPARISON_SITES as u32, RELATIONS[usize::from(relation)], kind.into())
    }
}

/// For each `br_table`, one value for each of its labels. Its log entry has its position here.
#[derive(Default)]
pub struct Switches(Vec<Vec<u32>>);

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
                for (site, &case) in (site..).zip(&switches.0[right as usize]) {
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
    numbers: u32,
    /// Takes two addresses, a length and a tag.
    strings: Option<u32>,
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
                push_memory_bytes(code, memory, helpers.visible_bytes);
                code.i64_gt_u().br_if(0);
            }
            start_entry(code, scratch, layout, tag, entry, STRINGS_ENTRY);
            code.local_get(entry).local_get(length).i32_store(field(4));
            for (address, start) in [(left, 8), (right, 8 + STRING_BYTES)] {
                for offset in (0..STRING_BYTES).step_by(8) {
                    code.local_get(entry).local_get(address).i64_load(unaligned(memory, offset));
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

/// The operands' type and the relation, if this instruction compares two numbers.
pub fn comparison_of(operator: &Operator<'_>) -> Option<(ValType, Relation)> {
    use Operator::*;
    let ty = match operator {
        I32Eq | I32Ne | I32LtS | I32LtU | I32LeS | I32LeU | I32GtS | I32GtU | I32GeS | I32GeU | I32Xor => ValType::I32,
        I64Eq | I64Ne | I64LtS | I64LtU | I64LeS | I64LeU | I64GtS | I64GtU | I64GeS | I64GeU | I64Xor => ValType::I64,
        F32Eq | F32Ne | F32Lt | F32Le | F32Gt | F32Ge => ValType::F32,
        F64Eq | F64Ne | F64Lt | F64Le | F64Gt | F64Ge => ValType::F64,
        _ => return None,
    };
    let relation = match operator {
        I32Ne | I64Ne | F32Ne | F64Ne => Relation::NotEqual,
        I32LtS | I32LtU | I64LtS | I64LtU | F32Lt | F64Lt => Relation::Less,
        I32LeS | I32LeU | I64LeS | I64LeU | F32Le | F64Le => Relation::LessOrEqual,
        I32GtS | I32GtU | I64GtS | I64GtU | F32Gt | F64Gt => Relation::Greater,
        I32GeS | I32GeU | I64GeS | I64GeU | F32Ge | F64Ge => Relation::GreaterOrEqual,
        // Compilers turn a short memcmp into exclusive ors.
        _ => Relation::Equal,
    };
    Some((ty, relation))
}

impl Rewriter<'_> {
    pub fn log_comparison(&mut self, operator: &Operator<'_>) -> Result<()> {
        let (Some(loggers), Some(_)) = (&self.context.helpers.loggers, &self.branch_edges) else {
            return Ok(());
        };
        match *operator {
            Operator::BrTable { ref targets } => self.log_switch(loggers, targets)?,
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                self.log_strings(loggers, function_index);
            }
            _ => {
                if let Some((ty, relation)) = comparison_of(operator).filter(|_| self.is_worth_logging(operator)) {
                    self.log_numbers(loggers, ty, relation);
                }
            }
        }
        Ok(())
    }

    fn is_worth_logging(&self, operator: &Operator<'_>) -> bool {
        let constant = [0, 1].into_iter().find_map(|depth| match self.facts.operand(depth) {
            Operand::Constant(value) => Some(value),
            _ => None,
        });
        match operator {
            // Without a telling constant, it is arithmetic.
            Operator::I32Xor | Operator::I64Xor => constant.is_some_and(|value| !(-1..=1).contains(&value)),
            _ => constant != Some(0),
        }
    }

    fn log_numbers(&mut self, loggers: &Loggers, ty: ValType, relation: Relation) {
        // `x - a < b` is how compilers check a range: the input holds x, not the difference.
        let bias = match (self.facts.operand(1), self.facts.operand(0)) {
            (Operand::Biased { by, .. }, Operand::Constant(_)) => by,
            _ => 0,
        };
        for local in self.copy_operands(&[ty, ty]) {
            let mut code = self.code();
            code.local_get(local);
            match ty {
                ValType::I32 => code.i32_const(bias).i32_sub().i64_extend_i32_u(),
                ValType::F32 => code.i32_reinterpret_f32().i64_extend_i32_u(),
                ValType::F64 => code.i64_reinterpret_f64(),
                _ => &mut code,
            };
        }
        let kind = NUMBER_TYPES.iter().position(|&known| known == ty).unwrap_or(0);
        self.call_logger(loggers.numbers, relation, kind, 1);
    }

    fn log_switch(&mut self, loggers: &Loggers, table: &BrTable<'_>) -> Result<()> {
        let bias = if let Operand::Biased { by, .. } = self.facts.operand(0) { by } else { 0 };
        let mut seen = std::collections::HashSet::from([table.default()]);
        let mut cases = Vec::new();
        for (case, label) in (0i32..).zip(table.targets()) {
            if seen.insert(label?) && cases.len() < 256 {
                cases.push(case.wrapping_sub(bias) as u32);
            }
        }
        let (switch, sites) = (self.output.switches.0.len(), cases.len());
        self.output.switches.0.push(cases);
        let index = self.copy_operands(&[ValType::I32])[0];
        self.code().local_get(index).i32_const(bias).i32_sub().i64_extend_i32_u().i64_const(switch as i64);
        self.call_logger(loggers.numbers, Relation::Equal, Tag::SWITCH, sites.max(1));
        Ok(())
    }

    /// Logs a call to what looks like `strcmp(a, b)`, `memcmp(a, b, n)` or `equal(a, n, b, m)`.
    /// Names are seldom there to go by.
    fn log_strings(&mut self, loggers: &Loggers, callee: u32) {
        let module = self.context.module;
        let (Some(logger), Some(body)) = (loggers.strings, module.body(callee)) else {
            return;
        };
        let signature = module.signature(callee);
        let only_reads_bytes = body.survey.has_loop && body.survey.loads_bytes && !body.survey.stores_bytes;
        let all_i32 = signature.params().iter().chain(signature.results()).all(|&ty| ty == wasmparser::ValType::I32);
        if !(only_reads_bytes
            && all_i32
            && signature.results().len() == 1
            && body.range.len() <= LONGEST_COMPARING_FUNCTION)
        {
            return;
        }
        let (right, length) = match signature.params().len() {
            2 => (1, None),
            3 => (1, Some(2)),
            4 => (2, Some(3)),
            _ => return,
        };
        let arguments = self.copy_operands(&vec![ValType::I32; signature.params().len()]);
        let mut code = self.code();
        code.local_get(arguments[0]).local_get(arguments[right]);
        match length {
            Some(length) => code.local_get(arguments[length]),
            None => code.i32_const(UNTIL_NUL),
        };
        self.call_logger(logger, Relation::Equal, Tag::STRINGS, 1);
    }

    fn call_logger(&mut self, logger: u32, relation: Relation, kind: usize, sites: usize) {
        let tag = Tag::new(self.output.comparison_sites, relation, kind);
        self.output.comparison_sites += sites as u32;
        self.code().i32_const(tag.0 as i32).call(logger);
    }
}
