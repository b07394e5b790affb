//! Records every write to memory, so that a reset costs only what the input wrote.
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

use crate::emit::{index_type, mark_levels};
use crate::facts::{Fact, Operand};
use crate::layout::MARK_SLACK;
use crate::rewriter::{Original, Rewriter, Spare};

/// More pages than any memory may have, and few enough to be added to a size as an i32.
const TOO_MANY_PAGES: i32 = 1 << 29;

impl Rewriter<'_> {
    pub fn guard_memory(&mut self, operator: &Operator<'_>) -> Original {
        use ValType::I32;
        match *operator {
            Operator::MemoryGrow { mem } => {
                self.grow(mem);
                return Original::Replaced;
            }
            Operator::MemorySize { mem } if self.context.plan.interpreted => {
                self.context.helpers.memories[mem as usize].size.push_pages(&mut self.code());
                return Original::Replaced;
            }
            Operator::MemoryFill { mem } => self.guard_bulk(mem, None, [I32, self.address_type(mem)]),
            Operator::MemoryInit { mem, .. } => self.guard_bulk(mem, None, [I32; 2]),
            Operator::MemoryCopy { dst_mem, src_mem } => {
                let types = [dst_mem, src_mem].map(|memory| self.address_type(memory));
                self.guard_bulk(dst_mem, Some(src_mem), [types[1], index_type(!types.contains(&I32))]);
            }
            _ => {
                if let Some(access) = access_of(operator) {
                    self.guard_access(access, self.facts.operand(usize::from(access.value.is_some())));
                }
            }
        }
        Original::Keep
    }

    fn grow(&mut self, memory: u32) {
        let helpers = &self.context.helpers.memories[memory as usize];
        if helpers.size.is_64 {
            let pages = self.copy_operands(&[ValType::I64])[0];
            let mut code = self.code();
            code.i32_wrap_i64().i32_const(TOO_MANY_PAGES).local_get(pages).i64_const(TOO_MANY_PAGES.into()).i64_lt_u();
            code.select().call(helpers.grow).i64_extend_i32_s();
        } else {
            self.code().call(helpers.grow);
        }
    }

    /// `base` is what is known of the access's address operand.
    pub fn guard_access(&mut self, access: Access, base: Operand) {
        let Access { memory, bytes, writes, value, .. } = access;
        if access.offset > u32::MAX.into() {
            // It lies past the end of any memory.
            return self.note_access();
        }
        let (base, offset) = match base {
            Operand::Constant(address) if self.address_type(memory) == ValType::I64 && address >> 32 != 0 => {
                (Operand::Unknown, access.offset)
            }
            Operand::Constant(address) => (Operand::Constant(0), u64::from(address as u32) + access.offset),
            base => (base, access.offset),
        };
        let end = offset + bytes;

        let initial_bytes = self.context.module.memories[memory as usize].initial.saturating_mul(PAGE_BYTES);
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
            let local = self.local_with(memory, base, value);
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
            let local = self.local_with(memory, base, value);
            self.mark(memory, local, from);
            self.facts.learn(memory, base, self.offset, Fact::Marked { from });
        }
    }

    /// An i32 local that holds an access's base, unless that is zero. `value` is the operand above the base.
    fn local_with(&mut self, memory: u32, base: Operand, value: Option<ValType>) -> Option<u32> {
        let local = match base {
            Operand::Local { index, .. } => index,
            Operand::Constant(_) => return None,
            _ => self.copy_base(memory, value),
        };
        Some(self.narrow(local, self.address_type(memory), Spare::Address))
    }

    /// Copies an access's base, which lies below its `value` if it has one, into a spare local.
    pub fn copy_base(&mut self, memory: u32, value: Option<ValType>) -> u32 {
        self.copy_operands(&Vec::from_iter([self.address_type(memory)].into_iter().chain(value)))[0]
    }

    /// The types are those of the operands above the destination.
    fn guard_bulk(&mut self, memory: u32, source_memory: Option<u32>, [source_type, length_type]: [ValType; 2]) {
        let is_short = matches!(self.facts.operand(0), Operand::Constant(length) if length as u64 <= MARK_SLACK);
        let operands = self.copy_operands(&[self.address_type(memory), source_type, length_type]);
        let destination = self.narrow(operands[0], self.address_type(memory), Spare::Address);
        let (source, length) = (operands[1], self.narrow(operands[2], length_type, Spare::Length));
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
        let mut code = self.code();
        if let Some(local) = local {
            code.local_get(local).i64_extend_i32_u().i64_add();
        }
        helpers.memories[memory as usize].size.push_bytes(&mut code);
        code.i64_gt_u().if_(BlockType::Empty);
        code.i32_const(-1).i32_const(0).i32_store(helpers.scratch.at(0)).end();
    }
}
