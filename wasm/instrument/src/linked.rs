//! Keeps a linked module from the changes that only a fresh instance would undo.
//!
//! A table cannot shrink, so the real one may be larger from an earlier run, and the host knows the
//! size that the module is to see.
//!
//! ```wat
//! (table.size $t)      ;; becomes
//!
//! (call $resize (i32.const T) (i32.const 0))
//! ```

use wasm_encoder::{BlockType, ValType};
use wasmparser::Operator;

use crate::rewriter::{Original, Rewriter};

impl Rewriter<'_> {
    pub fn guard_linked_state(&mut self, operator: &Operator<'_>) -> Original {
        let Some(linked) = &self.context.helpers.tables else {
            return Original::Keep;
        };
        let (table, operands) = match *operator {
            Operator::TableSize { table } => {
                self.code().i32_const(table as i32).i32_const(0).call(linked.resize);
                return Original::Replaced;
            }
            Operator::TableGrow { table } => {
                self.code().call(linked.tables[table as usize].0);
                return Original::Replaced;
            }
            Operator::TableGet { table } => (table, vec![ValType::I32]),
            Operator::TableSet { table } => (table, vec![ValType::I32, linked.tables[table as usize].1]),
            Operator::TableFill { table } => (table, vec![ValType::I32, linked.tables[table as usize].1, ValType::I32]),
            Operator::TableInit { table, .. } | Operator::TableCopy { dst_table: table, .. } => {
                (table, vec![ValType::I32; 3])
            }
            _ => return Original::Keep,
        };
        let locals = self.copy_operands(&operands);
        self.note_if_trapping(operator);
        let mut code = self.code();
        code.local_get(locals[0]).i64_extend_i32_u();
        match locals.get(2) {
            Some(&count) => code.local_get(count).i64_extend_i32_u(),
            None => code.i64_const(1),
        };
        code.i64_add().i32_const(table as i32).i32_const(0).call(linked.resize).i64_extend_i32_u().i64_gt_u();
        code.if_(BlockType::Empty).i32_const(-1).table_get(table).drop().end();
        Original::Keep
    }
}
