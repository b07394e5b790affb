//! A harness with every name looked up and every type checked.

use std::sync::Arc;

use regex::RegexSet;
use shim_target::{InputShape, Scalar};
use wasm_harness::{Operator, Value};
use wasm_module::ExportId;

pub struct Program {
    pub setup: Vec<Action>,
    pub call: Vec<Action>,
    /// `None` where newly grown pages must do.
    pub allocator: Option<Number>,
    /// Whether some step for each input allocates.
    pub call_allocates: bool,
    pub may_have_threads: bool,
    pub number_slots: usize,
    pub data_slots: usize,
    pub input_shape: InputShape,
    pub reject_messages: RegexSet,
}

/// One step.
pub struct Action {
    pub text: String,
    pub effect: Effect,
}

pub enum Effect {
    /// Keeps a call's first results in these slots.
    Call(Call, Vec<usize>),
    Compute(Number, Option<usize>),
    NameData(Data, usize),
    Write {
        address: Number,
        data: Data,
    },
    Store {
        bytes: usize,
        address: Number,
        value: Number,
    },
    GrowTo(Number),
    Require(Number),
    /// `row` is its own row of feedback bytes in the map.
    Goal {
        row: usize,
        condition: Number,
    },
    Near {
        row: usize,
        value: Number,
        wanted: Number,
    },
    /// Only in a program that is traced.
    Trace(Mark),
}

pub struct Call {
    pub function: Function,
    pub arguments: Vec<Number>,
}

pub enum Function {
    Export {
        id: ExportId,
        signature: Signature,
    },
    /// Its type is known only once the slot is.
    Slot(Box<Number>),
}

/// `None` stands for a reference or vector, which is passed as null or zero and reads as 0, unless it is a string.
pub struct Signature {
    pub params: Vec<Option<Scalar>>,
    pub results: Vec<Option<Scalar>>,
}

impl From<&wasmparser::FuncType> for Signature {
    fn from(ty: &wasmparser::FuncType) -> Self {
        let scalars =
            |types: &[wasmparser::ValType]| types.iter().copied().map(wasm_module::types::scalar_of).collect();
        Self { params: scalars(ty.params()), results: scalars(ty.results()) }
    }
}

pub enum Number {
    Constant(Value),
    Slot(usize),
    Global(ExportId, Scalar),
    /// Consumes it from the front of the input.
    Take(Scalar),
    Length(Data),
    /// In the allocator: the bytes wanted.
    Size,
    Allocate(Data),
    /// Makes a string, for a module that uses JavaScript's.
    Text(Data),
    Load {
        bytes: usize,
        address: Box<Number>,
    },
    /// A call's first result.
    Call(Call),
    Negate(Box<Number>),
    Binary(Operator, Box<[Number; 2]>),
}

pub enum Data {
    /// What is left of it.
    Input,
    Literal(Arc<[u8]>),
    Slot(usize),
    NulEnded(Box<Data>),
    Utf8(Box<Data>),
    Utf16(Box<Data>),
}

pub enum Mark {
    Start { text: String, is_setup: bool },
    End(Shown),
}

pub enum Shown {
    Nothing,
    Results,
    Slot(usize),
}

impl Program {
    /// Whether it starts a command, which can be done only once.
    pub fn is_command(&self) -> bool {
        self.call.iter().any(|action| action.text == "_start()")
    }
}
