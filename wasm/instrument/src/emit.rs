//! Pieces of code that several passes emit.

use wasm_encoder::{InstructionSink, MemArg, MemArgTarget};

use crate::layout::{COARSE_SHIFT, Layout, MARK_SHIFT};
use crate::plan::InstrumentPlan;

pub struct MemoryHelpers {
    /// Stands in for `memory.grow`.
    pub grow: u32,
    /// Marks a range (address, length) as written.
    pub mark_range: u32,
    /// In an interpreted module, the i64 global with the size that the module sees.
    pub visible_bytes: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct ScratchMemory(pub u32);

impl ScratchMemory {
    pub fn at(self, offset: usize) -> MemArg {
        unaligned(self.0, offset)
    }

    pub fn set_flag(self, code: &mut InstructionSink<'_>, offset: usize) {
        code.i32_const(0).i32_const(1).i32_store8(self.at(offset));
    }
}

pub fn unaligned(memory: u32, offset: usize) -> MemArg {
    MemArg { offset: offset as u64, align: 0, target: MemArgTarget::Memory(memory), ordering: None }
}

/// Pushes the size in bytes, as an i64, that the module sees.
pub fn push_memory_bytes(code: &mut InstructionSink<'_>, memory: u32, visible_bytes: Option<u32>) {
    match visible_bytes {
        Some(global) => code.global_get(global),
        None => code.memory_size(memory).i64_extend_i32_u().i64_const(16).i64_shl(),
    };
}

/// Pushes the size in pages, as an i32, that the module sees.
pub fn push_memory_pages(code: &mut InstructionSink<'_>, memory: u32, visible_bytes: Option<u32>) {
    match visible_bytes {
        Some(global) => code.global_get(global).i64_const(16).i64_shr_u().i32_wrap_i64(),
        None => code.memory_size(memory),
    };
}

/// Where each level of a memory's marks starts, and the shift from an address to its mark.
/// The coarse level comes first, so that no mark is ever set without its coarse one.
pub fn mark_levels(plan: &InstrumentPlan, layout: &Layout, memory: u32) -> impl Iterator<Item = (usize, u32)> + use<> {
    let coarse = (layout.coarse_marks(memory as usize).start, MARK_SHIFT + COARSE_SHIFT);
    plan.coarse_marks.then_some(coarse).into_iter().chain([(layout.marks(memory as usize).start, MARK_SHIFT)])
}
