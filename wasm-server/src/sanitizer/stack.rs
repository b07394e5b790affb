//! Where the stack in linear memory lies, and which instructions take room on it.

use std::collections::{HashMap, HashSet};

use wasmparser::{BinaryReader, FunctionBody, GlobalSectionReader, Operator, Result};

use super::calls::{CallGraph, Variable};
use crate::instrument::operators::access_of;
use crate::module::Module;

/// Of every frame, in clang's convention, which Rust, Zig and TinyGo share.
const FRAME_ALIGNMENT: i32 = 16;
/// Exported globals that hold the end of the stack, or of the data below it.
const END_MARKERS: [&str; 2] = ["__stack_low", "__data_end"];

#[derive(Clone, Copy)]
pub struct StackArea {
    /// The global that points into it.
    pub pointer: u32,
    /// No higher than its true end, which the binary need not tell.
    pub low: u32,
    pub high: u32,
}

impl StackArea {
    /// The error is the reason why it is not known.
    pub fn of(module: &Module, graph: &CallGraph) -> std::result::Result<Self, String> {
        let pointer = module.stack_pointer.filter(|_| !module.memories.is_empty());
        let pointer = module.exports[pointer.ok_or("the module has no stack pointer")?].index;
        let high = initial_value(module, pointer).filter(|&high| high > 0);
        let high = high.ok_or("the stack pointer gets its value only when the module runs")?;
        if lowest_data(module).is_some_and(|lowest| lowest >= high) {
            return Ok(Self { pointer, low: 0, high });
        }

        let data = module.data.iter().filter_map(|data| data.address?.checked_add(data.range.len() as u32));
        let markers = END_MARKERS.iter().filter_map(|name| {
            initial_value(module, module.exports[module.find_export(wasmparser::ExternalKind::Global, name)?].index)
        });
        // Variables that start as zero are in no segment, but code names their addresses.
        let variables = graph.0.iter().flat_map(|function| &function.reads).filter_map(|variable| match variable {
            Variable::Address(address) => address.checked_add(1),
            Variable::Global(_) => None,
        });
        let low = data.chain(markers).chain(variables).filter(|&end| end < high).max().unwrap_or(0);
        Ok(Self { pointer, low, high })
    }
}

pub fn lowest_data(module: &Module) -> Option<u32> {
    module.data.iter().filter(|data| !data.range.is_empty()).filter_map(|data| data.address).min()
}

/// Whether the stack may be the first thing in memory.
pub fn may_start_at_zero(module: &Module) -> bool {
    let high = module.stack_pointer.map(|id| initial_value(module, module.exports[id].index));
    high.is_some_and(|high| high.zip(lowest_data(module)).is_none_or(|(high, lowest)| lowest >= high))
}

fn initial_value(module: &Module, global: u32) -> Option<u32> {
    let section = module.sections.iter().find(|section| section.id == wasm_encoder::SectionId::Global as u8)?;
    let defined = GlobalSectionReader::new(BinaryReader::new(&module.bytes[section.contents.clone()], 0)).ok()?;
    let position = (global as usize).checked_sub(module.globals.len() - defined.count() as usize)?;
    let mut operators = defined.into_iter().nth(position)?.ok()?.init_expr.get_operators_reader();
    match (operators.read().ok()?, operators.read().ok()?) {
        (Operator::I32Const { value }, Operator::End) => Some(value as u32),
        _ => None,
    }
}

/// What one function does with the stack pointer.
#[derive(Default)]
pub struct FrameUse {
    /// The offsets of the instructions that take a lowered pointer. Any other `global.set` may be
    /// a switch to a coroutine's stack.
    pub reservations: HashSet<u32>,
    /// The locals that never hold anything but an address in the frame.
    pub locals: HashSet<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Value {
    #[default]
    Unknown,
    Constant(i32),
    /// The stack pointer plus a constant.
    InFrame,
    /// The stack pointer less a frame's size.
    Lowered,
}

impl FrameUse {
    pub fn of(body: &FunctionBody<'_>, parameters: u32, pointer: u32) -> Result<Self> {
        use Value::*;
        let mut frame = Self::default();
        // Each local's latest value, and whether it was assigned before.
        let mut locals: HashMap<u32, (Value, bool)> = HashMap::new();
        // Only the top of the operand stack, as far down as it is understood.
        let mut operands: Vec<Value> = Vec::new();
        for operator in body.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = operator?;
            let mut pop = || operands.pop().unwrap_or_default();
            let result = match operator {
                Operator::I32Const { value } => Constant(value),
                Operator::GlobalGet { global_index } if global_index == pointer => InFrame,
                Operator::LocalGet { local_index } => locals.get(&local_index).map_or(Unknown, |local| local.0),
                Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                    let value = pop();
                    locals.insert(local_index, (value, local_index < parameters || locals.contains_key(&local_index)));
                    if matches!(operator, Operator::LocalSet { .. }) {
                        continue;
                    }
                    value
                }
                Operator::GlobalSet { global_index } => {
                    if pop() == Lowered && global_index == pointer {
                        frame.reservations.insert(offset as u32);
                    }
                    continue;
                }
                // A function that calls no other keeps the new pointer to itself.
                Operator::Drop => {
                    frame.reservations.extend((pop() == Lowered).then_some(offset as u32));
                    continue;
                }
                Operator::I32Add | Operator::I32Sub | Operator::I32And | Operator::I32Mul | Operator::I32Shl => {
                    let (right, left) = (pop(), pop());
                    combine(&operator, left, right)
                }
                _ if access_of(&operator).is_some_and(|access| access.value.is_none()) => {
                    pop();
                    Unknown
                }
                _ => {
                    operands.clear();
                    continue;
                }
            };
            operands.push(result);
        }
        let in_frame = locals.into_iter().filter(|(_, local)| matches!(local, (InFrame | Lowered, false)));
        frame.locals = in_frame.map(|(index, _)| index).collect();
        Ok(frame)
    }
}

fn combine(operator: &Operator<'_>, left: Value, right: Value) -> Value {
    use Value::*;
    let is_frame_size = |bytes: i32| bytes > 0 && bytes % FRAME_ALIGNMENT == 0;
    match (left, operator, right) {
        (Unknown | Constant(_), ..) => Unknown,
        (_, Operator::I32Sub, Constant(bytes)) if is_frame_size(bytes) => Lowered,
        (_, Operator::I32Add, Constant(bytes)) if is_frame_size(bytes.wrapping_neg()) => Lowered,
        // `alloca`, or an array of variable length.
        (_, Operator::I32Sub, Unknown) => Lowered,
        (_, Operator::I32Add | Operator::I32Sub, Constant(_)) => InFrame,
        (_, Operator::I32And, Constant(..0)) => left,
        _ => Unknown,
    }
}
