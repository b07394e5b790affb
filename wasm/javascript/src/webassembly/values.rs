//! JavaScript's values as a module's bits, and back.

use wasm_runtime::linked::Kind;

use super::script;
use crate::quickjs::{Context, ErrorKind, Handle, Js, Thrown, Value};

/// In the order of the script's `TYPES`.
const KINDS: [Kind; 7] = [Kind::I32, Kind::I64, Kind::F32, Kind::F64, Kind::Function, Kind::External, Kind::Opaque];

pub fn kind_of(ty: &Value<'_>) -> Js<Kind> {
    Ok(KINDS.get(ty.to_u32()? as usize).copied().unwrap_or(Kind::Opaque))
}

pub fn type_of(js: Context<'_>, kind: Kind) -> Value<'_> {
    js.int(KINDS.iter().position(|&known| known == kind).unwrap_or(0) as i32)
}

pub fn refuse_opaque(js: Context<'_>) -> Thrown {
    js.throw_error(ErrorKind::Type, "a value of this WebAssembly type cannot pass to or from JavaScript")
}

/// It may run JavaScript. An external reference is kept until the reset.
#[inline]
pub fn to_bits(kind: Kind, value: Value<'_>) -> Js<u64> {
    let js = value.context();
    Ok(match kind {
        Kind::I32 => value.to_u32()?.into(),
        Kind::I64 => value.to_bigint64()? as u64,
        Kind::F32 => (value.to_f64()? as f32).to_bits().into(),
        Kind::F64 => value.to_f64()?.to_bits(),
        Kind::Function | Kind::External if value.is_null() => 0,
        Kind::Function => u64::from(script::call(js, "idOfFunction", &[value])?.to_u32()?) + 1,
        Kind::External => u64::from(js.keep(value)?.0) + 1,
        Kind::Opaque => return Err(refuse_opaque(js)),
    })
}

#[inline]
pub fn from_bits(js: Context<'_>, kind: Kind, bits: u64) -> Js<Value<'_>> {
    Ok(match kind {
        Kind::I32 => js.int(bits as i32),
        Kind::I64 => js.bigint(bits as i64)?,
        Kind::F32 => js.number(f32::from_bits(bits as u32).into()),
        Kind::F64 => js.number(f64::from_bits(bits)),
        Kind::Function | Kind::External if bits == 0 => js.null(),
        Kind::Function => script::call(js, "functionOf", &[js.int(bits as i32 - 1)])?,
        Kind::External => js.kept(Handle(bits as u32 - 1)),
        Kind::Opaque => js.undefined(),
    })
}

/// Fails unless there is one value for each kind.
pub fn all_to_bits(js: Context<'_>, kinds: &[Kind], values: Vec<Value<'_>>) -> Js<Vec<u64>> {
    if kinds.len() != values.len() {
        return Err(js.throw_error(ErrorKind::Type, format!("{} values are needed, not {}", kinds.len(), values.len())));
    }
    kinds.iter().zip(values).map(|(&kind, value)| to_bits(kind, value)).collect()
}

pub fn array_from_bits<'js>(js: Context<'js>, kinds: &[Kind], bits: &[u64]) -> Js<Value<'js>> {
    js.array(kinds.iter().zip(bits).map(|(&kind, &bits)| from_bits(js, kind, bits)).collect::<Js<Vec<_>>>()?)
}
