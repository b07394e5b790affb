//! Types of values and functions, in the forms that the other crates match on.

use shim_target::Scalar;
use wasmparser::{FuncType, ValType};

/// A function's type in short: `iI:F` takes an i32 and an i64, and gives an f64.
pub fn shape(signature: &FuncType) -> String {
    let letter = |ty: &ValType| match ty {
        ValType::I32 => 'i',
        ValType::I64 => 'I',
        ValType::F32 => 'f',
        ValType::F64 => 'F',
        ValType::V128 => 'v',
        ValType::Ref(_) => 'r',
    };
    signature.params().iter().map(letter).chain([':']).chain(signature.results().iter().map(letter)).collect()
}

/// `None` for vectors and references.
pub fn scalar_of(ty: ValType) -> Option<Scalar> {
    match ty {
        ValType::I32 => Some(Scalar::I32),
        ValType::I64 => Some(Scalar::I64),
        ValType::F32 => Some(Scalar::F32),
        ValType::F64 => Some(Scalar::F64),
        ValType::V128 | ValType::Ref(_) => None,
    }
}
