//! Ties each place that can trap or call to its offset in the original module.
//!
//! Wasmtime gives a backtrace in the new binary's offsets, which [`Sites`] translates. wasmi gives
//! none, so there the module keeps its own: one 64-bit store writes the site into the function's
//! slot and ends the stack with a zero.
//!
//! ```wat
//! (i64.store $scratch offset=SITE_STACK (local.get $frame) (i64.const ORIGINAL_OFFSET))
//! ```

use wasm_encoder::ValType;
use wasm_module::operators::is_trapping_arithmetic;
use wasmparser::Operator;

use crate::layout::NEXT_FRAME;
use crate::rewriter::{Rewriter, Spare};
use crate::site_table::Site;

/// Starts the instructions of WasmGC, most of which can trap.
const GC_PREFIX: u8 = 0xfb;

impl Rewriter<'_> {
    pub fn enter_frame(&mut self) {
        if self.context.plan.interpreted {
            let (frame, next) = (self.frame(), self.context.helpers.scratch.at(NEXT_FRAME));
            self.code().i32_const(0).i32_load(next).local_set(frame);
        }
    }

    pub fn note_access(&mut self) {
        self.note(self.offset, true);
    }

    pub fn note_trap(&mut self) {
        self.note(self.offset, false);
    }

    pub fn note_if_trapping(&mut self, operator: &Operator<'_>) {
        match operator {
            Operator::Call { .. } | Operator::CallIndirect { .. } | Operator::CallRef { .. } => {
                self.note_call(self.offset, 4)
            }
            // The callee takes this function's place, even if it is an import.
            Operator::ReturnCall { .. } => self.note_call(0, 0),
            Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => self.note_call(self.offset, 0),
            Operator::Unreachable => {
                self.output.notes.called_before.extend(self.just_called.map(|callee| (self.offset, callee)));
                self.note(self.offset, false);
            }
            Operator::Throw { .. }
            | Operator::ThrowRef
            | Operator::Rethrow { .. }
            | Operator::RefAsNonNull
            | Operator::TableGet { .. }
            | Operator::TableSet { .. }
            | Operator::TableFill { .. }
            | Operator::TableInit { .. }
            | Operator::TableCopy { .. } => self.note(self.offset, false),
            _ if is_trapping_arithmetic(operator) || self.context.module.bytes[self.offset as usize] == GC_PREFIX => {
                self.note_trap()
            }
            _ => {}
        }
    }

    fn note_call(&mut self, site: u32, callee_slot: i32) {
        if self.context.plan.interpreted {
            let (frame, next) = (self.frame(), self.context.helpers.scratch.at(NEXT_FRAME));
            self.code().i32_const(0).local_get(frame).i32_const(callee_slot).i32_add().i32_store(next);
        }
        if site != 0 || self.context.plan.interpreted {
            self.note(site, false);
        }
    }

    fn note(&mut self, original: u32, is_access: bool) {
        if self.context.plan.interpreted {
            let (frame, stack) = (self.frame(), self.context.helpers.scratch.at(self.context.layout.site_stack.start));
            self.code().local_get(frame).i64_const(original.into()).i64_store(stack);
        } else {
            self.output.sites.sites.push(Site { position: self.instructions.len() as u32, original, is_access });
        }
    }

    fn frame(&mut self) -> u32 {
        self.spare(ValType::I32, Spare::Frame)
    }
}
