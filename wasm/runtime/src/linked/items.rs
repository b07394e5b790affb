//! What the embedder and the store say to each other.
//!
//! A value is bits. An i32 or f32 is zero-extended, and a null reference is 0. A function is its
//! [`FunctionId`] plus one, and an external reference is any number of the embedder's below 2^31.

use wasmparser::{FuncType, RefType, ValType};

use crate::stop::Cause;

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(ModuleId, InstanceId, FunctionId, MemoryId, TableId, GlobalId, TagId);

impl TagId {
    /// Of the embedder's own exceptions. They hold one external reference.
    pub const FOREIGN: Self = Self(0);
}

/// What can be imported or exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// An import that the [`ImportHandler`] serves.
    Handled,
    Function(FunctionId),
    Memory(MemoryId),
    Table(TableId),
    Global(GlobalId),
    Tag(TagId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    I32,
    I64,
    F32,
    F64,
    Function,
    External,
    /// A vector, or a reference that the embedder cannot hold. It reads as 0.
    Opaque,
}

impl Kind {
    pub fn of(ty: ValType) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::Ref(RefType::FUNCREF) => Self::Function,
            ValType::Ref(RefType::EXTERNREF) => Self::External,
            ValType::V128 | ValType::Ref(_) => Self::Opaque,
        }
    }

    pub(super) fn of_engine(ty: &wasmtime::ValType) -> Self {
        let all = [Self::I32, Self::I64, Self::F32, Self::F64, Self::Function, Self::External];
        all.into_iter().find(|kind| wasmtime::ValType::eq(&kind.for_engine(), ty)).unwrap_or(Self::Opaque)
    }

    pub(super) fn for_engine(self) -> wasmtime::ValType {
        match self {
            Self::I32 => wasmtime::ValType::I32,
            Self::I64 => wasmtime::ValType::I64,
            Self::F32 => wasmtime::ValType::F32,
            Self::F64 => wasmtime::ValType::F64,
            Self::Function => wasmtime::ValType::FUNCREF,
            Self::External => wasmtime::ValType::EXTERNREF,
            Self::Opaque => wasmtime::ValType::V128,
        }
    }
}

#[derive(Debug)]
pub struct Signature {
    pub params: Vec<Kind>,
    pub results: Vec<Kind>,
    /// Whether it has a type that the embedder cannot pass.
    pub is_opaque: bool,
}

impl Signature {
    pub(super) fn new(params: Vec<Kind>, results: Vec<Kind>) -> Self {
        Self { is_opaque: params.contains(&Kind::Opaque) || results.contains(&Kind::Opaque), params, results }
    }

    pub(super) fn of(ty: &FuncType) -> Self {
        let kinds = |types: &[ValType]| types.iter().copied().map(Kind::of).collect();
        Self::new(kinds(ty.params()), kinds(ty.results()))
    }

    /// The room for the arguments, and then for the results.
    pub fn slots(&self) -> usize {
        self.params.len().max(self.results.len())
    }
}

/// Serves the imported function with this index. The values are the arguments, and then the results.
pub type ImportHandler = fn(InstanceId, u32, &Signature, &mut [u64]) -> Result<(), Ended>;

/// The ways in which a call, in either direction, does not return.
#[derive(Debug)]
pub enum Ended {
    Threw(Exception),
    Trapped(Box<Trapped>),
    /// The embedder has ended the run, and no module may catch that.
    Unwound,
}

#[derive(Debug)]
pub struct Exception {
    pub tag: TagId,
    pub values: Vec<u64>,
}

/// A stop that is yet to be judged.
#[derive(Debug)]
pub struct Trapped {
    pub(super) cause: Cause,
    /// Offsets in the original modules, innermost first.
    pub(super) stack: Vec<(ModuleId, u32)>,
}

/// Why something cannot be made.
#[derive(Debug)]
pub enum Refusal {
    /// The bytes are no module that we can run.
    Invalid(String),
    /// An import does not fit.
    Unlinkable(String),
    TooLarge(String),
    /// A segment does not fit its memory or table.
    OutOfBounds(String),
    /// A fault of ours or of the machine.
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

impl From<wasmtime::Error> for Refusal {
    fn from(error: wasmtime::Error) -> Self {
        Self::Broken(error.into())
    }
}
