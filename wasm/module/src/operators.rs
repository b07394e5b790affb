//! Sorts instructions by what the instrumenter must do about them.

use anyhow::Result;
use shim_target::Relation;
use wasm_encoder::ValType;
use wasmparser::{MemArg, MemArgTarget, Operator};

use crate::module::{Body, Module};

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub memory: u32,
    pub offset: u64,
    pub bytes: u64,
    pub writes: bool,
    /// The operand that lies above the address, if there is one.
    pub value: Option<ValType>,
}

pub fn access_of(operator: &Operator<'_>) -> Option<Access> {
    use Operator::*;
    let (memarg, writes, value) = match *operator {
        I32Load { memarg }
        | I64Load { memarg }
        | F32Load { memarg }
        | F64Load { memarg }
        | I32Load8S { memarg }
        | I32Load8U { memarg }
        | I32Load16S { memarg }
        | I32Load16U { memarg }
        | I64Load8S { memarg }
        | I64Load8U { memarg }
        | I64Load16S { memarg }
        | I64Load16U { memarg }
        | I64Load32S { memarg }
        | I64Load32U { memarg }
        | V128Load { memarg }
        | V128Load8x8S { memarg }
        | V128Load8x8U { memarg }
        | V128Load16x4S { memarg }
        | V128Load16x4U { memarg }
        | V128Load32x2S { memarg }
        | V128Load32x2U { memarg }
        | V128Load8Splat { memarg }
        | V128Load16Splat { memarg }
        | V128Load32Splat { memarg }
        | V128Load64Splat { memarg }
        | V128Load32Zero { memarg }
        | V128Load64Zero { memarg } => (memarg, false, None),
        V128Load8Lane { memarg, .. }
        | V128Load16Lane { memarg, .. }
        | V128Load32Lane { memarg, .. }
        | V128Load64Lane { memarg, .. } => (memarg, false, Some(ValType::V128)),
        I32Store { memarg } | I32Store8 { memarg } | I32Store16 { memarg } => (memarg, true, Some(ValType::I32)),
        I64Store { memarg } | I64Store8 { memarg } | I64Store16 { memarg } | I64Store32 { memarg } => {
            (memarg, true, Some(ValType::I64))
        }
        F32Store { memarg } => (memarg, true, Some(ValType::F32)),
        F64Store { memarg } => (memarg, true, Some(ValType::F64)),
        V128Store { memarg }
        | V128Store8Lane { memarg, .. }
        | V128Store16Lane { memarg, .. }
        | V128Store32Lane { memarg, .. }
        | V128Store64Lane { memarg, .. } => (memarg, true, Some(ValType::V128)),
        _ => return None,
    };
    let MemArg { offset, max_align, target: MemArgTarget::Memory(memory), .. } = memarg else {
        return None;
    };
    // An access's natural alignment is its width.
    Some(Access { memory, offset, bytes: 1 << max_align, writes, value })
}

pub fn is_trapping_arithmetic(operator: &Operator<'_>) -> bool {
    use Operator::*;
    matches!(
        operator,
        I32DivS
            | I32DivU
            | I32RemS
            | I32RemU
            | I64DivS
            | I64DivU
            | I64RemS
            | I64RemU
            | I32TruncF32S
            | I32TruncF32U
            | I32TruncF64S
            | I32TruncF64U
            | I64TruncF32S
            | I64TruncF32U
            | I64TruncF64S
            | I64TruncF64U
    )
}

/// The operands' type and the relation, if this instruction compares two numbers.
pub fn comparison_of(operator: &Operator<'_>) -> Option<(ValType, Relation)> {
    use Operator::*;
    let ty = match operator {
        I32Eq | I32Ne | I32LtS | I32LtU | I32LeS | I32LeU | I32GtS | I32GtU | I32GeS | I32GeU | I32Xor => ValType::I32,
        I64Eq | I64Ne | I64LtS | I64LtU | I64LeS | I64LeU | I64GtS | I64GtU | I64GeS | I64GeU | I64Xor => ValType::I64,
        F32Eq | F32Ne | F32Lt | F32Le | F32Gt | F32Ge => ValType::F32,
        F64Eq | F64Ne | F64Lt | F64Le | F64Gt | F64Ge => ValType::F64,
        _ => return None,
    };
    let relation = match operator {
        I32Ne | I64Ne | F32Ne | F64Ne => Relation::NotEqual,
        I32LtS | I32LtU | I64LtS | I64LtU | F32Lt | F64Lt => Relation::Less,
        I32LeS | I32LeU | I64LeS | I64LeU | F32Le | F64Le => Relation::LessOrEqual,
        I32GtS | I32GtU | I64GtS | I64GtU | F32Gt | F64Gt => Relation::Greater,
        I32GeS | I32GeU | I64GeS | I64GeU | F32Ge | F64Ge => Relation::GreaterOrEqual,
        // Compilers turn a short memcmp into exclusive ors.
        _ => Relation::Equal,
    };
    Some((ty, relation))
}

/// The older instruction that has the same place in the flow of control, for code that only follows that flow.
/// A handler is like an `else`: what comes before it jumps to the end, and it has an edge of its own.
pub fn basic_control(operator: Operator<'_>) -> Operator<'_> {
    use Operator::*;
    match operator {
        Try { blockty } => Block { blockty },
        Catch { .. } | CatchAll => Else,
        Delegate { .. } => End,
        Rethrow { .. } => ThrowRef,
        BrOnNull { relative_depth }
        | BrOnNonNull { relative_depth }
        | BrOnCast { relative_depth, .. }
        | BrOnCastFail { relative_depth, .. } => BrIf { relative_depth },
        CallRef { type_index } => CallIndirect { type_index, table_index: 0 },
        ReturnCallRef { type_index } => ReturnCallIndirect { type_index, table_index: 0 },
        other => other,
    }
}

/// Up to the first fault, which the instrumenter reports.
pub fn operators<'a>(module: &'a Module, body: &Body) -> impl Iterator<Item = Operator<'a>> + use<'a> {
    module.code(body).get_operators_reader().into_iter().flatten().map_while(Result::ok)
}
