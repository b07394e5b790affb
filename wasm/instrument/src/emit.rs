//! Pieces of code that several passes emit.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{HeapType, InstructionSink, MemArg, MemArgTarget, RefType, ValType};

use crate::layout::{COARSE_SHIFT, Layout, MARK_SHIFT};
use crate::plan::InstrumentPlan;

pub struct MemoryHelpers {
    /// Stands in for `memory.grow`. It takes and gives an i32, for a 64-bit memory too.
    pub grow: u32,
    /// Marks a range (address, length) as written.
    pub mark_range: u32,
    pub size: MemorySize,
}

/// How added code learns the size of a memory.
#[derive(Clone, Copy)]
pub struct MemorySize {
    pub memory: u32,
    pub is_64: bool,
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

impl MemorySize {
    /// The size that the engine has for it, which may be larger than the one that the module sees.
    pub fn real(self) -> Self {
        Self { visible_bytes: None, ..self }
    }

    /// Pushes an i64.
    pub fn push_bytes(self, code: &mut InstructionSink<'_>) {
        if let Some(global) = self.visible_bytes {
            code.global_get(global);
        } else {
            self.push_pages(code);
            code.i64_extend_i32_u().i64_const(16).i64_shl();
        }
    }

    /// Pushes an i32.
    pub fn push_pages(self, code: &mut InstructionSink<'_>) {
        match self.visible_bytes {
            Some(global) => code.global_get(global).i64_const(16).i64_shr_u().i32_wrap_i64(),
            None if self.is_64 => code.memory_size(self.memory).i32_wrap_i64(),
            None => code.memory_size(self.memory),
        };
    }
}

/// The type of a memory's addresses, or of a table's indices.
pub fn index_type(is_64: bool) -> ValType {
    if is_64 { ValType::I64 } else { ValType::I32 }
}

pub fn value_type(ty: wasmparser::ValType) -> ValType {
    RoundtripReencoder.val_type(ty).expect("the parser names types by their index in the module")
}

pub fn reference_type(ty: wasmparser::RefType) -> RefType {
    RoundtripReencoder.ref_type(ty).expect("the parser names types by their index in the module")
}

/// A reference, which may be null, to the type with this index.
pub fn object_type(index: u32) -> ValType {
    ValType::Ref(RefType { nullable: true, heap_type: HeapType::Concrete(index) })
}

/// Where each level of a memory's marks starts, and the shift from an address to its mark.
/// The coarse level comes first, so that no mark is ever set without its coarse one.
pub fn mark_levels(plan: &InstrumentPlan, layout: &Layout, memory: u32) -> impl Iterator<Item = (usize, u32)> + use<> {
    let coarse = (layout.coarse_marks(memory as usize).start, MARK_SHIFT + COARSE_SHIFT);
    plan.coarse_marks.then_some(coarse).into_iter().chain([(layout.marks(memory as usize).start, MARK_SHIFT)])
}
