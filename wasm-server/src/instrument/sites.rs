//! Ties each place that can trap or call to its offset in the original module.
//!
//! Wasmtime gives a backtrace in the new binary's offsets, which [`Sites`] translates. wasmi gives
//! none, so there the module keeps its own: one 64-bit store writes the site into the function's
//! slot and ends the stack with a zero.
//!
//! ```wat
//! (i64.store $scratch offset=SITE_STACK (local.get $frame) (i64.const ORIGINAL_OFFSET))
//! ```

use std::collections::HashMap;
use std::ops::Range;

use wasm_encoder::ValType;
use wasmparser::Operator;

use super::body::{Rewriter, Spare};
use super::layout::NEXT_FRAME;
use super::operators::is_trapping_arithmetic;

#[derive(Default)]
pub struct Sites {
    sites: Vec<Site>,
    /// Where the module's own functions lie in the new binary.
    bodies: Range<usize>,
    /// For an `unreachable` that follows a call, the function called.
    called_before: HashMap<u32, u32>,
}

struct Site {
    /// Counted from the start of `bodies`.
    position: u32,
    original: u32,
    is_access: bool,
}

impl Sites {
    pub(super) fn len(&self) -> usize {
        self.sites.len()
    }

    pub(super) fn shift_from(&mut self, first: usize, distance: usize) {
        self.sites[first..].iter_mut().for_each(|site| site.position += distance as u32);
    }

    pub(super) fn place(&mut self, start: usize, length: usize) {
        self.bodies = start..start + length;
    }

    /// The original offset for one in the new binary; `None` inside a helper.
    ///
    /// Compiled code may fold a load into a later instruction and blame that one, so a fault in
    /// memory goes to the nearest access before it.
    pub fn original(&self, offset: usize, is_memory_fault: bool) -> Option<u32> {
        let position = self.bodies.contains(&offset).then(|| (offset - self.bodies.start) as u32)?;
        let before = &self.sites[..self.sites.partition_point(|site| site.position <= position)];
        before.iter().rev().find(|site| site.is_access || !is_memory_fault).map(|site| site.original)
    }

    pub fn called_before(&self, unreachable: u32) -> Option<u32> {
        self.called_before.get(&unreachable).copied()
    }
}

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

    pub fn note_if_trapping(&mut self, operator: &Operator<'_>) {
        match operator {
            Operator::Call { .. } | Operator::CallIndirect { .. } => self.note_call(self.offset, 4),
            // The callee takes this function's place, even if it is an import.
            Operator::ReturnCall { .. } => self.note_call(0, 0),
            Operator::ReturnCallIndirect { .. } => self.note_call(self.offset, 0),
            Operator::Unreachable => {
                self.output.sites.called_before.extend(self.just_called.map(|callee| (self.offset, callee)));
                self.note(self.offset, false);
            }
            Operator::Throw { .. }
            | Operator::ThrowRef
            | Operator::TableGet { .. }
            | Operator::TableSet { .. }
            | Operator::TableFill { .. }
            | Operator::TableInit { .. }
            | Operator::TableCopy { .. } => self.note(self.offset, false),
            _ if is_trapping_arithmetic(operator) => self.note(self.offset, false),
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
