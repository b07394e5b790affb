//! WIT's values. One means nothing without its type.

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A bool, a number, a char or flags, zero-extended from its size.
    Bits(u64),
    String(String),
    Bytes(Vec<u8>),
    /// A list, a record or a tuple.
    Items(Vec<Value>),
    /// Of a variant, an enum, an option or a result. The payload is ignored where the case has none.
    Case(usize, Box<Value>),
    /// A case of an enum, as WASI's functions give it.
    Label(&'static str),
    Resource(Resource),
    /// A resource that is yet to be made, by this export from these arguments.
    Recipe(usize, Box<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// Its type's place in the plan. `None` for one of WASI's.
    pub ty: Option<usize>,
    /// What it is to whoever defined it.
    pub rep: u32,
}

impl Value {
    /// What a function with no result gives, and what a case with no payload holds.
    pub const NOTHING: Self = Self::Items(Vec::new());

    pub fn case(case: usize, payload: Self) -> Self {
        Self::Case(case, Box::new(payload))
    }

    pub fn option(option: Option<Self>) -> Self {
        Self::case(option.is_some().into(), option.unwrap_or(Self::NOTHING))
    }

    pub fn result(result: Result<Self, Self>) -> Self {
        Self::case(result.is_err().into(), result.unwrap_or_else(|error| error))
    }

    /// Empty unless it is [`Value::Items`].
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Items(items) => items,
            _ => &[],
        }
    }
}

/// The number that the low `size` bytes of `bits` are in two's complement.
pub fn signed(bits: u64, size: u32) -> i64 {
    let unused = 64 - 8 * size;
    (bits << unused) as i64 >> unused
}

/// Of at most eight bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
