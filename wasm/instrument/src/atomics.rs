//! Turns atomic instructions into plain ones, since a module runs on one thread.
//!
//! ```wat
//! (i32.atomic.rmw.add (local.get $p) (local.get $v))      ;; becomes
//!
//! (if (i32.and (local.get $p) (i32.const 3)) (then (stop UNALIGNED_ATOMIC)))
//! (local.tee $old (i32.load (local.get $p)))
//! (i32.store (local.get $p) (i32.add (local.get $old) (local.get $v)))
//! ```
//!
//! Nobody can notify a thread that waits. So a wait with a time limit times out at once, and one without ends the run.

use wasm_encoder::{BlockType, InstructionSink, MemArg, ValType};
use wasm_module::atomics::{Atomic, AtomicOperation};
use wasm_module::operators::Access;

use crate::checker::Checker;
use crate::emit::unaligned;
use crate::layout::{ENDLESS_WAIT, STOP_REASON, UNALIGNED_ATOMIC, UNSHARED_WAIT};
use crate::rewriter::{Rewriter, Spare};

/// What a wait returns.
const NOT_EQUAL: i32 = 1;
const TIMED_OUT: i32 = 2;

impl Rewriter<'_> {
    pub fn lower_atomic(&mut self, atomic: Atomic, checker: Option<&Checker<'_>>) {
        let Atomic { operation, ty, bytes, memory, offset } = atomic;
        if operation == AtomicOperation::Fence {
            return;
        }
        let operands: Vec<u32> =
            atomic.operands().into_iter().enumerate().map(|(at, ty)| self.spare(ty, Spare::Atomic(at + 1))).collect();
        let address = self.spare(self.address_type(memory), Spare::Atomic(0));
        operands.iter().rev().for_each(|&operand| _ = self.code().local_set(operand));
        self.code().local_tee(address);
        self.check_alignment(atomic, address);

        // The address is alone on the stack now, as it is for a load.
        let access = Access { memory, offset, bytes, writes: atomic.writes(), value: None };
        let base = self.facts.operand(operands.len());
        if self.context.plan.untouched {
            self.note_access();
        } else {
            self.guard_access(access, base);
            checker.inspect(|checker| self.check_access(checker, access, base));
        }

        if operation == AtomicOperation::Store {
            return store(self.code().local_get(operands[0]), atomic);
        }
        load(&mut self.code(), atomic);
        match operation {
            AtomicOperation::Load => {}
            AtomicOperation::Notify => _ = self.code().drop().i32_const(0),
            AtomicOperation::Wait => self.wait(atomic, operands[0], operands[1]),
            _ => {
                let old = self.spare(ty, Spare::Atomic(3));
                let code = &mut self.code();
                code.local_tee(old).local_get(address);
                push_new_value(code, atomic, old, &operands);
                store(code, atomic);
            }
        }
    }

    fn check_alignment(&mut self, Atomic { bytes, memory, offset, .. }: Atomic, address: u32) {
        if bytes > 1 {
            let address = self.narrow(address, self.address_type(memory), Spare::Address);
            let mut code = self.code();
            code.local_get(address).i32_const((offset % bytes) as i32).i32_add();
            code.i32_const(bytes as i32 - 1).i32_and().if_(BlockType::Empty);
            self.stop_run(UNALIGNED_ATOMIC);
            self.code().end();
        }
    }

    /// Pops the value in memory.
    fn wait(&mut self, atomic: Atomic, expected: u32, timeout: u32) {
        if !self.context.module.shared_memories.contains(&atomic.memory) {
            return self.stop_run(UNSHARED_WAIT);
        }
        equal(self.code().local_get(expected), atomic.ty);
        self.code().if_(BlockType::Result(ValType::I32));
        self.code().local_get(timeout).i64_const(0).i64_lt_s().if_(BlockType::Empty);
        self.stop_run(ENDLESS_WAIT);
        self.code().end().i32_const(TIMED_OUT).else_().i32_const(NOT_EQUAL).end();
    }

    fn stop_run(&mut self, reason: u8) {
        let at = self.context.helpers.scratch.at(STOP_REASON);
        self.code().i32_const(0).i32_const(reason.into()).i32_store8(at);
        self.note_trap();
        self.code().unreachable();
    }
}

fn push_new_value(code: &mut InstructionSink<'_>, atomic: Atomic, old: u32, operands: &[u32]) {
    use AtomicOperation::*;
    use ValType::I32;
    if atomic.operation == Exchange {
        code.local_get(operands[0]);
        return;
    }
    if atomic.operation == CompareExchange {
        code.local_get(operands[1]).local_get(old).local_get(old).local_get(operands[0]);
        // Only as many bytes are compared as are loaded.
        let mask = (u64::MAX >> (64 - 8 * atomic.bytes)) as i64;
        match atomic.ty {
            I32 => code.i32_const(mask as i32).i32_and(),
            _ => code.i64_const(mask).i64_and(),
        };
        equal(code, atomic.ty);
        code.select();
        return;
    }
    code.local_get(old).local_get(operands[0]);
    match (atomic.operation, atomic.ty) {
        (Add, I32) => code.i32_add(),
        (Add, _) => code.i64_add(),
        (Subtract, I32) => code.i32_sub(),
        (Subtract, _) => code.i64_sub(),
        (And, I32) => code.i32_and(),
        (And, _) => code.i64_and(),
        (Or, I32) => code.i32_or(),
        (Or, _) => code.i64_or(),
        (_, I32) => code.i32_xor(),
        _ => code.i64_xor(),
    };
}

fn equal(code: &mut InstructionSink<'_>, ty: ValType) {
    match ty {
        ValType::I32 => code.i32_eq(),
        _ => code.i64_eq(),
    };
}

fn place(atomic: Atomic) -> MemArg {
    MemArg { offset: atomic.offset, ..unaligned(atomic.memory, 0) }
}

fn load(code: &mut InstructionSink<'_>, atomic: Atomic) {
    match (atomic.ty, atomic.bytes) {
        (ValType::I32, 1) => code.i32_load8_u(place(atomic)),
        (ValType::I32, 2) => code.i32_load16_u(place(atomic)),
        (ValType::I32, _) => code.i32_load(place(atomic)),
        (_, 1) => code.i64_load8_u(place(atomic)),
        (_, 2) => code.i64_load16_u(place(atomic)),
        (_, 4) => code.i64_load32_u(place(atomic)),
        _ => code.i64_load(place(atomic)),
    };
}

fn store(code: &mut InstructionSink<'_>, atomic: Atomic) {
    match (atomic.ty, atomic.bytes) {
        (ValType::I32, 1) => code.i32_store8(place(atomic)),
        (ValType::I32, 2) => code.i32_store16(place(atomic)),
        (ValType::I32, _) => code.i32_store(place(atomic)),
        (_, 1) => code.i64_store8(place(atomic)),
        (_, 2) => code.i64_store16(place(atomic)),
        (_, 4) => code.i64_store32(place(atomic)),
        _ => code.i64_store(place(atomic)),
    };
}
