//! Logs the operands of comparisons, in a second build of the module that runs only now and then.
//!
//! ```wat
//! i64.eq      ;; is preceded by
//!
//! (call $log_numbers (local.get $left) (local.get $right) (i32.const TAG))
//! ```
//!
//! A log entry is a 32-bit [`Tag`], then two u64, or a u32 length and two times 32 bytes.

use shim_target::Relation;
use wasm_encoder::ValType;
use wasm_module::Ways;
use wasm_module::operators::comparison_of;
use wasmparser::{BrTable, Operator, Result};

use crate::comparison_log::{Loggers, NUMBER_TYPES, Tag, UNTIL_NUL};
use crate::emit::value_type;
use crate::facts::Operand;
use crate::rewriter::Rewriter;

/// `memcmp` and its kin are short even when unrolled.
const LONGEST_COMPARING_FUNCTION: usize = 1000;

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
        let ways = Ways::of(table)?;
        let mut seen = std::collections::HashSet::from([ways.default]);
        let mut cases = Vec::new();
        for (case, way) in (0i32..).zip(ways.of_case) {
            if seen.insert(way) && cases.len() < 256 {
                cases.push(case.wrapping_sub(bias) as u32);
            }
        }
        let (switch, sites) = (self.offset, cases.len());
        self.output.notes.switches.insert(switch, cases);
        let index = self.copy_operands(&[ValType::I32])[0];
        self.code().local_get(index).i32_const(bias).i32_sub().i64_extend_i32_u().i64_const(switch.into());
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
        let address = self.address_type(module.main_memory as u32);
        let takes_addresses = signature.params().iter().all(|&ty| value_type(ty) == address);
        if !(only_reads_bytes
            && takes_addresses
            && signature.results() == [wasmparser::ValType::I32]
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
        let arguments = self.copy_operands(&vec![address; signature.params().len()]);
        let mut code = self.code();
        for argument in [0, right].into_iter().chain(length) {
            code.local_get(arguments[argument]);
            if address == ValType::I64 {
                code.i32_wrap_i64();
            }
        }
        if length.is_none() {
            code.i32_const(UNTIL_NUL);
        }
        self.call_logger(logger, Relation::Equal, Tag::STRINGS, 1);
    }

    fn call_logger(&mut self, logger: u32, relation: Relation, kind: usize, sites: usize) {
        let tag = Tag::new(self.output.comparison_sites, relation, kind);
        self.output.comparison_sites += sites as u32;
        self.code().i32_const(tag.0 as i32).call(logger);
    }
}
