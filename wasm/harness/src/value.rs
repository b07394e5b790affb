//! The numbers that steps work with.

use std::cmp::Ordering;

use shim_target::Scalar;

use crate::typed;

/// Floats are kept as bits, so that a NaN's payload reaches the module. With fields of one size,
/// a value is passed in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(i64),
    F32(u64),
    F64(u64),
}

impl Value {
    pub fn from_bits(ty: Scalar, bits: u64) -> Self {
        match ty {
            Scalar::I32 => Self::Integer((bits as i32).into()),
            Scalar::I64 => Self::Integer(bits as i64),
            Scalar::F32 => Self::F32(bits & 0xffff_ffff),
            Scalar::F64 => Self::F64(bits),
        }
    }

    /// Converts as C does.
    pub fn to_bits(self, ty: Scalar) -> u64 {
        match (ty, self) {
            (Scalar::I32, _) => u64::from(self.integer() as u32),
            (Scalar::I64, _) => self.integer() as u64,
            (Scalar::F32, Self::F32(bits)) => bits,
            (Scalar::F32, _) => (self.float() as f32).to_bits().into(),
            (Scalar::F64, _) => self.float().to_bits(),
        }
    }

    pub fn integer(self) -> i64 {
        if let Self::Integer(value) = self { value } else { self.float() as i64 }
    }

    pub fn address(self) -> u32 {
        self.integer() as u32
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::F32(bits) => f32::from_bits(bits as u32).into(),
            Self::F64(bits) => f64::from_bits(bits),
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::F32(bits) => Self::F32(bits ^ 1 << 31),
            Self::F64(bits) => Self::F64(bits ^ 1 << 63),
        }
    }

    /// `None` for an integer divided by zero.
    pub fn combine(self, operator: Operator, other: Self) -> Option<Self> {
        use Operator::*;
        let are_integers = matches!((self, other), (Self::Integer(_), Self::Integer(_)));
        let (a, b, x, y) = (self.integer(), other.integer(), self.float(), other.float());
        let order = if are_integers { Some(a.cmp(&b)) } else { x.partial_cmp(&y) };
        let float = |value: f64| Some(Self::F64(value.to_bits()));
        Some(Self::Integer(match operator {
            Add if !are_integers => return float(x + y),
            Subtract if !are_integers => return float(x - y),
            Multiply if !are_integers => return float(x * y),
            Divide if !are_integers => return float(x / y),
            Remainder if !are_integers => return float(x % y),
            Divide | Remainder if b == 0 => return None,
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Multiply => a.wrapping_mul(b),
            Divide => a.wrapping_div(b),
            Remainder => a.wrapping_rem(b),
            And => a & b,
            Or => a | b,
            ShiftLeft => a.wrapping_shl(b as u32),
            ShiftRight => a.wrapping_shr(b as u32),
            Equal => order.is_some_and(Ordering::is_eq).into(),
            NotEqual => order.is_none_or(Ordering::is_ne).into(),
            Less => order.is_some_and(Ordering::is_lt).into(),
            LessOrEqual => order.is_some_and(Ordering::is_le).into(),
            Greater => order.is_some_and(Ordering::is_gt).into(),
            GreaterOrEqual => order.is_some_and(Ordering::is_ge).into(),
        }))
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match *self {
            Self::Integer(value) => value.to_string(),
            Self::F32(bits) => typed::show(Scalar::F32, bits),
            Self::F64(bits) => typed::show(Scalar::F64, bits),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}
