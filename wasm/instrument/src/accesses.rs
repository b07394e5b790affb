//! Records every change of state, so that a reset costs only what the input wrote.
//!
//! ```wat
//! (i32.store offset=8 (local.get $p) ...)      ;; is preceded by
//!
//! (i32.store8 $scratch offset=MARKS (i32.shr_u (local.get $p) (i32.const 10)) (i32.const 1))
//! ```
//!
//! The mark comes first, so a run that is stopped at any point has left no unmarked write.

use wasm_encoder::{BlockType, ValType};
use wasm_module::PAGE_BYTES;
use wasm_module::operators::{Access, access_of};
use wasmparser::Operator;

use crate::emit::{self, mark_levels, push_memory_pages};
use crate::facts::{Fact, Operand};
use crate::layout::{MARK_SLACK, STRUCTURE_CHANGED, TABLES_WRITTEN};
use crate::rewriter::{Original, Rewriter};

impl Rewriter<'_> {
    pub fn guard_state(&mut self, operator: &Operator<'_>) -> Original {
        let helpers = self.context.helpers;
        match *operator {
            Operator::MemoryGrow { mem } => {
                self.code().call(helpers.memories[mem as usize].grow);
                return Original::Replaced;
            }
            Operator::MemorySize { mem } => {
                push_memory_pages(&mut self.code(), mem, helpers.memories[mem as usize].visible_bytes);
                return Original::Replaced;
            }
            Operator::MemoryFill { mem } | Operator::MemoryInit { mem, .. } => self.guard_bulk(mem, None),
            Operator::MemoryCopy { dst_mem, src_mem } => self.guard_bulk(dst_mem, Some(src_mem)),
            Operator::TableSet { .. }
            | Operator::TableFill { .. }
            | Operator::TableInit { .. }
            | Operator::TableCopy { .. } => helpers.scratch.set_flag(&mut self.code(), TABLES_WRITTEN),
            Operator::TableGrow { .. } | Operator::DataDrop { .. } | Operator::ElemDrop { .. } => {
                helpers.scratch.set_flag(&mut self.code(), STRUCTURE_CHANGED);
            }
            _ => {
                if let Some(access) = access_of(operator) {
                    self.guard_access(access);
                }
            }
        }
        Original::Keep
    }

    fn guard_access(&mut self, access: Access) {
        let Access { memory, bytes, writes, value, .. } = access;
        let (base, offset) = match self.facts.operand(usize::from(value.is_some())) {
            Operand::Constant(address) => (Operand::Constant(0), u64::from(address as u32) + access.offset),
            base => (base, access.offset),
        };
        let end = offset + bytes;

        let initial_bytes = self.context.module.memories[memory as usize].initial * PAGE_BYTES;
        let is_always_there = base == Operand::Constant(0) && end <= initial_bytes;
        let may_trap = !is_always_there
            && !self.facts.holds(memory, base, |fact| matches!(fact, Fact::InBounds { end: known } if end <= known));
        if writes {
            self.mark_store(access, base, offset);
        }
        if may_trap {
            self.note_access();
            self.facts.learn(memory, base, self.offset, Fact::InBounds { end });
        }
        if may_trap && self.context.plan.interpreted {
            let local = self.local_with(base, value);
            self.code().i64_const(end as i64);
            self.trap_past_visible_end(memory, local);
        }
    }

    /// Marks a store, unless a neighbour's mark covers it.
    fn mark_store(&mut self, Access { memory, bytes, value, .. }: Access, base: Operand, offset: u64) {
        const SLACK: i64 = MARK_SLACK as i64;
        let (base, start) = match base {
            Operand::Biased { by, local: Some((index, set_at)) } => {
                (Operand::Local { index, set_at }, offset as i64 + i64::from(by))
            }
            base => (base, offset as i64),
        };
        let covers = |from: i64| from <= start && start + bytes as i64 <= from + SLACK;
        if !self.facts.holds(memory, base, |fact| matches!(fact, Fact::Marked { from } if covers(from))) {
            let from = if covers(0) { 0 } else { start - start.rem_euclid(SLACK / 2) };
            let local = self.local_with(base, value);
            self.mark(memory, local, from);
            self.facts.learn(memory, base, self.offset, Fact::Marked { from });
        }
    }

    /// A local that holds an access's base, unless that is zero. `value` is the operand above the base.
    fn local_with(&mut self, base: Operand, value: Option<ValType>) -> Option<u32> {
        match base {
            Operand::Local { index, .. } => Some(index),
            Operand::Constant(_) => None,
            _ => Some(self.copy_base(value)),
        }
    }

    /// Copies an access's base, which lies below its `value` if it has one, into a spare local.
    pub fn copy_base(&mut self, value: Option<ValType>) -> u32 {
        self.copy_operands(&Vec::from_iter([ValType::I32].into_iter().chain(value)))[0]
    }

    fn guard_bulk(&mut self, memory: u32, source_memory: Option<u32>) {
        let is_short = matches!(self.facts.operand(0), Operand::Constant(length) if length as u64 <= MARK_SLACK);
        let operands = self.copy_operands(&[ValType::I32; 3]);
        let (destination, source, length) = (operands[0], operands[1], operands[2]);
        self.note_access();
        self.mark(memory, Some(destination), 0);
        if !is_short {
            let mark_range = self.context.helpers.memories[memory as usize].mark_range;
            self.code().local_get(length).i32_const(MARK_SLACK as i32).i32_gt_u().if_(BlockType::Empty);
            self.code().local_get(destination).local_get(length).call(mark_range).end();
        }
        if self.context.plan.interpreted {
            for (memory, start) in [(memory, destination)].into_iter().chain(source_memory.zip(Some(source))) {
                self.code().local_get(length).i64_extend_i32_u();
                self.trap_past_visible_end(memory, Some(start));
            }
        }
    }

    /// Marks the address `offset` past the one in `local`, or past zero.
    fn mark(&mut self, memory: u32, local: Option<u32>, offset: i64) {
        // Where the slack wraps around, it covers the start of memory, which is always restored.
        let offset = offset as u32;
        let scratch = self.context.helpers.scratch;
        for (marks, shift) in mark_levels(self.context.plan, self.context.layout, memory) {
            let mut code = self.code();
            let Some(local) = local else {
                scratch.set_flag(&mut code, marks + (offset >> shift) as usize);
                continue;
            };
            code.local_get(local);
            if offset != 0 {
                code.i32_const(offset as i32).i32_add();
            }
            code.i32_const(shift as i32).i32_shr_u().i32_const(1).i32_store8(scratch.at(marks));
        }
    }

    /// Pops an i64, and traps if that many bytes from `local` on reach past the size that the
    /// module sees. The real memory may be larger, from an earlier run.
    fn trap_past_visible_end(&mut self, memory: u32, local: Option<u32>) {
        let helpers = self.context.helpers;
        let visible_bytes = helpers.memories[memory as usize].visible_bytes;
        let mut code = self.code();
        if let Some(local) = local {
            code.local_get(local).i64_extend_i32_u().i64_add();
        }
        emit::push_memory_bytes(&mut code, memory, visible_bytes);
        code.i64_gt_u().if_(BlockType::Empty);
        code.i32_const(-1).i32_const(0).i32_store(helpers.scratch.at(0)).end();
    }
}
