//! Where the stack in linear memory lies, and which instructions take room on it.

use std::collections::{HashMap, HashSet};

use wasm_module::PAGE_BYTES;
use wasm_module::operators::access_of;
use wasmparser::{BinaryReader, FunctionBody, GlobalSectionReader, Operator, Result, ValType};

use crate::analysed::AnalysedModule;
use crate::call_graph::{CallGraph, Variable};
use crate::sanitizer_facts::StackArea;
use crate::toolchain::runtime::is_dlmalloc;

/// Of every frame, in clang's convention, which Rust, Zig and TinyGo share.
const FRAME_ALIGNMENT: i32 = 16;
/// Exported globals that hold the end of the stack, or of the data below it.
const END_MARKERS: [&str; 2] = ["__stack_low", "__data_end"];
/// No linker makes a smaller stack unasked. Data that leaves it less room is what a snapshot found on it.
const LEAST_ROOM: u32 = 4096;
/// Nobody writes a module by hand in which this many functions have a frame in clang's manner.
const MANY_FRAMES: usize = 8;
/// How a `producers` section names the compilers that link with wasm-ld.
const COMPILERS: [&str; 5] = ["clang", "rustc", "TinyGo", "Zig", "LLVM"];

impl StackArea {
    /// The error is the reason why it is not known.
    pub fn of(module: &AnalysedModule, graph: &CallGraph) -> std::result::Result<Self, String> {
        let pointer = pointer_of(module, graph).filter(|_| !module.memories.is_empty());
        let pointer = pointer.ok_or("the module has no stack pointer")?;
        let high = initial_value(module, pointer).filter(|&high| high > 0);
        let high = high.ok_or("the stack pointer gets its value only when the module runs")?;
        if lowest_data(module).is_some_and(|lowest| lowest >= high) {
            return Ok(Self { pointer, low: 0, high });
        }

        // Every call would be reported, whatever its input, though the module works while that frame is mostly unused.
        if let Some(function) = export_with_data_in_its_frame(module, pointer, high) {
            return Err(format!("the module was linked with its data inside the frame of function {function}"));
        }

        let data = data_end(module).filter(|&end| end.saturating_add(LEAST_ROOM) <= high);
        let markers = END_MARKERS.iter().filter_map(|name| {
            initial_value(module, module.exports[module.find_export(wasmparser::ExternalKind::Global, name)?].index)
        });
        // Variables that start as zero are in no segment, but code names their addresses.
        let variables = graph.0.iter().flat_map(|function| &function.reads).filter_map(|variable| match variable {
            Variable::Address(address) => address.checked_add(1),
            Variable::Global(_) => None,
        });
        let low = data.into_iter().chain(markers).chain(variables).filter(|&end| end < high).max().unwrap_or(0);
        Ok(Self { pointer, low, high })
    }
}

/// An export that starts by taking a frame from the top of the stack down to below all the data, but not below 0.
/// That is what a linker makes when it is told that the stack needs no more than that frame.
fn export_with_data_in_its_frame(module: &AnalysedModule, pointer: u32, high: u32) -> Option<u32> {
    let lowest = lowest_data(module)?;
    let first_frame = |function: u32| {
        let mut operators = module.code(module.body(function)?).get_operators_reader().ok()?;
        match (operators.read().ok()?, operators.read().ok()?, operators.read().ok()?) {
            (Operator::GlobalGet { global_index }, Operator::I32Const { value }, Operator::I32Sub) => {
                (global_index == pointer).then_some(value as u32)
            }
            _ => None,
        }
    };
    let functions = module.parsed().exports.iter().filter(|export| export.kind == wasmparser::ExternalKind::Func);
    functions.map(|export| export.index).find(|&function| {
        first_frame(function).and_then(|bytes| high.checked_sub(bytes)).is_some_and(|bottom| bottom < lowest)
    })
}

pub fn lowest_data(module: &AnalysedModule) -> Option<u32> {
    module.data.iter().filter(|data| !data.range.is_empty()).filter_map(|data| data.address).min()
}

fn data_end(module: &AnalysedModule) -> Option<u32> {
    module.data.iter().filter_map(|data| data.address?.checked_add(data.range.len() as u32)).max()
}

/// Whether the module is beyond doubt the work of LLVM and its linker.
pub fn is_compiled(module: &AnalysedModule) -> bool {
    let producers = String::from_utf8_lossy(module.custom_section("producers").unwrap_or_default());
    let has_frames = |pointer| frames(module, pointer).filter(FrameUse::is_whole).nth(MANY_FRAMES - 1).is_some();
    COMPILERS.iter().any(|name| producers.contains(name))
        || candidate(module).is_some_and(has_frames)
        || (0..module.functions.len() as u32).any(|function| is_dlmalloc(module, function))
}

/// The global that functions lower most often, or else the first, where wasm-ld puts the stack pointer.
fn candidate(module: &AnalysedModule) -> Option<u32> {
    let first = module.globals.first().filter(|ty| ty.mutable && ty.content_type == ValType::I32).map(|_| 0);
    module.stack_pointer.map(|export| module.exports[export].index).or(first)
}

/// A counter, or an allocator that works downwards, is lowered like a stack pointer. So one with no name must
/// also be raised again, and point at something.
fn pointer_of(module: &AnalysedModule, graph: &CallGraph) -> Option<u32> {
    let pointer = candidate(module)?;
    let Some(high) = initial_value(module, pointer).filter(|&high| high > 0 && !module.names_stack_pointer) else {
        return module.stack_pointer.and(Some(pointer));
    };
    let is_placed = high.is_multiple_of(FRAME_ALIGNMENT as u32)
        && u64::from(high) <= module.memories.get(module.main_memory)?.initial * PAGE_BYTES;
    let is_written = graph.0.iter().any(|function| function.writes.contains(&Variable::Global(pointer)));
    let has_whole_frame = || frames(module, pointer).any(|frame| frame.is_whole());
    // wasm-ld's default size, with the data right above or anywhere below.
    let has_linkers_room = || match lowest_data(module).zip(data_end(module)) {
        Some((lowest, _)) if lowest == high => u64::from(high) >= PAGE_BYTES,
        data => u64::from(high) > u64::from(data.map_or(0, |(_, end)| end)) + PAGE_BYTES - 1,
    };
    let is_stack = || match is_written {
        true if !has_whole_frame() => pointer == 0 && is_compiled(module),
        true => frames(module, pointer).any(|frame| frame.is_accessed) || has_linkers_room() || is_compiled(module),
        false => has_linkers_room() || is_compiled(module),
    };
    (is_placed && is_stack()).then_some(pointer)
}

fn frames(module: &AnalysedModule, pointer: u32) -> impl Iterator<Item = FrameUse> {
    (module.imported_function_count()..).zip(&module.bodies).filter_map(move |(function, body)| {
        FrameUse::of(&module.code(body), module.signature(function).params().len() as u32, pointer).ok()
    })
}

fn initial_value(module: &AnalysedModule, global: u32) -> Option<u32> {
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
    /// Whether it puts the pointer back.
    is_released: bool,
    /// Whether it loads or stores at an address in the frame, or stores such an address.
    is_accessed: bool,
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
    fn is_whole(&self) -> bool {
        self.is_released && !self.reservations.is_empty()
    }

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
                    match pop() {
                        Lowered if global_index == pointer => _ = frame.reservations.insert(offset as u32),
                        InFrame if global_index == pointer => frame.is_released = true,
                        _ => {}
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
                _ if let Some(access) = access_of(&operator) => {
                    for _ in 0..=usize::from(access.value.is_some()) {
                        frame.is_accessed |= matches!(pop(), InFrame | Lowered);
                    }
                    if access.writes {
                        continue;
                    }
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
