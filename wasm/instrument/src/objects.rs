//! Logs each write to a garbage-collected object before it is made, so that a reset can undo it.
//!
//! ```wat
//! (struct.set $point $x (local.get $p) ...)      ;; is preceded by
//!
//! (call $log_point_x (local.get $p))
//! ```

use wasm_encoder::ValType::I32;
use wasm_module::ObjectWrite;
use wasmparser::Operator;

use crate::emit::{object_type, value_type};
use crate::rewriter::Rewriter;

impl Rewriter<'_> {
    pub fn log_object_write(&mut self, operator: &Operator<'_>) {
        let Some((log, write)) = self.context.helpers.undo_log.as_ref().zip(ObjectWrite::of(operator)) else {
            return;
        };
        let stored = self.context.module.stored_by(write).expect("the write is valid");
        let (object, value) = (object_type(write.object_type()), value_type(stored.unpack()));
        // The types of the operands, and which of them the logger takes.
        let (types, arguments): (&[_], &[usize]) = match *operator {
            Operator::StructSet { .. } => (&[object, value], &[0]),
            Operator::ArraySet { .. } => (&[object, I32, value], &[0, 1]),
            Operator::ArrayFill { .. } => (&[object, I32, value, I32], &[0, 1, 3]),
            Operator::ArrayCopy { array_type_index_src, .. } => {
                (&[object, I32, object_type(array_type_index_src), I32, I32], &[0, 1, 4])
            }
            _ => (&[object, I32, I32, I32], &[0, 1, 3]),
        };
        let locals = self.copy_operands(types);
        arguments.iter().for_each(|&argument| _ = self.code().local_get(locals[argument]));
        self.note_trap();
        self.code().call(log.loggers[&write]);
    }
}
