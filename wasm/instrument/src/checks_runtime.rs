//! Appends the functions of the sanitizer's `runtime.wat` to a module.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasm_analysis::{AnalysedModule, Design, Sanitizer, shadow_size};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{BlockType, Function, Instruction, ValType};
use wasm_harness::HeapFunction;
use wasm_module::{Engine, Module};
use wasmparser::{Operator, TypeRef};

use crate::additions::Additions;
use crate::emit::{MemoryHelpers, ScratchMemory, mark_levels};
use crate::layout::{Layout, MARK_SLACK};
use crate::plan::InstrumentPlan;
use crate::shadow;

const SOURCE: &str = include_str!("checks_runtime.wat");
/// Leaf functions use this much below the stack pointer without moving it.
const LEAF_FRAME_BYTES: u32 = 128;

/// The runtime's exports, as functions of the instrumented module.
pub struct ChecksRuntime(HashMap<String, u32>);

impl ChecksRuntime {
    /// Also makes the main memory grow through the runtime. `None` for a module that is not sanitized.
    pub fn add(
        module: &AnalysedModule,
        plan: &InstrumentPlan,
        layout: &Layout,
        scratch: ScratchMemory,
        memories: &mut [MemoryHelpers],
        additions: &mut Additions,
    ) -> Result<Option<Self>> {
        let Some(sanitizer) = module.active_sanitizer() else {
            return Ok(None);
        };
        let (main, shadow) = (module.main_memory, sanitizer.shadow as usize);
        let [mark_main, mark_shadow] = [main, shadow].map(|memory| {
            let levels = mark_levels(plan, layout, memory as u32);
            additions.function(&[ValType::I32; 2], &[], &mark(scratch, levels, memories[memory].mark_range))
        });
        let mut real = |member, results: &[ValType]| {
            let own = sanitizer.heap.as_ref().and_then(|heap| heap.function(member));
            own.unwrap_or_else(|| additions.function(&[ValType::I32], results, &do_nothing(results)))
        };
        let items = [
            ("real_malloc", real(HeapFunction::Malloc, &[ValType::I32])),
            ("real_free", real(HeapFunction::Free, &[])),
            ("grow_main", memories[main].grow),
            ("grow_shadow", memories[shadow].grow),
            ("mark_main", mark_main),
            ("mark_shadow", mark_shadow),
            ("main", main as u32),
            ("shadow", shadow as u32),
            ("scratch", scratch.0),
        ];
        let runtime = append(items.into_iter().chain(constants(module, sanitizer)).collect(), additions)?;
        memories[main].grow = runtime.function("grow");
        Ok(Some(runtime))
    }

    pub fn function(&self, name: &str) -> u32 {
        self.0[name]
    }
}

/// The lowest stack pointer that needs no closer look.
pub fn stack_floor(sanitizer: &Sanitizer) -> u32 {
    let reserved = if sanitizer.guards_null { shadow_size::NULL_PAGE_BYTES + LEAF_FRAME_BYTES } else { 0 };
    sanitizer.stack.map_or(0, |area| area.low.max(reserved).min(area.high))
}

fn constants(module: &AnalysedModule, sanitizer: &Sanitizer) -> impl Iterator<Item = (&'static str, u32)> {
    let (stack_low, stack_high) = sanitizer.stack.map_or((0, 0), |area| (area.low, area.high));
    // dlmalloc's calloc reads the fourth byte before a block, and may go by no name.
    let is_known_by_name = sanitizer.heap.as_ref().is_some_and(|heap| heap.is_known_by_name);
    let header_end_bits = if is_known_by_name { 0xff } else { 0xef };
    [
        ("FAULT", shadow::FAULT as u32),
        ("FAULT_ADDRESS", shadow::FAULT_ADDRESS as u32),
        ("FAULT_SIZE", shadow::FAULT_SIZE as u32),
        ("CHAIN_TOP", shadow::CHAIN_TOP as u32),
        ("IN_ALLOCATOR", shadow::IN_ALLOCATOR as u32),
        ("CROWDED", shadow::CROWDED as u32),
        ("BAD_WRITE", shadow::BAD_WRITE),
        ("BAD_FREE", shadow::BAD_FREE),
        ("BAD_STACK", shadow::BAD_STACK),
        ("CHAIN", shadow_size::CHAIN as u32),
        ("BITS", shadow_size::BITS as u32),
        ("LIVE", shadow::LIVE),
        ("FREED", shadow::FREED),
        ("NULL_PAGE_BYTES", shadow_size::NULL_PAGE_BYTES),
        ("PAGES_COVERED", shadow_size::pages_covered_at_first(&module.memories[module.main_memory]) as u32),
        ("STACK_LOW", stack_low),
        ("STACK_BYTES", stack_high - stack_low),
        ("STACK_FLOOR", stack_floor(sanitizer)),
        ("HEADER_END_BITS", header_end_bits),
        ("REUSES_BLOCKS", sanitizer.heap.as_ref().is_some_and(|heap| heap.design != Design::Bump).into()),
    ]
    .into_iter()
}

/// Marks a range (address, length), with one store if it is short.
fn mark(scratch: ScratchMemory, levels: impl Iterator<Item = (usize, u32)>, mark_range: u32) -> Function {
    let (address, length) = (0, 1);
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(length).i32_const(MARK_SLACK as i32).i32_gt_u().if_(BlockType::Empty);
    code.local_get(address).local_get(length).call(mark_range).return_().end();
    for (marks, shift) in levels {
        code.local_get(address).i32_const(shift as i32).i32_shr_u().i32_const(1).i32_store8(scratch.at(marks));
    }
    code.end();
    function
}

fn do_nothing(results: &[ValType]) -> Function {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    if !results.is_empty() {
        code.i32_const(0);
    }
    code.end();
    function
}

/// From the runtime's indices to the module's. A global stands for a constant.
#[derive(Default)]
struct Linker {
    functions: Vec<u32>,
    memories: Vec<u32>,
    constants: Vec<u32>,
}

impl Reencode for Linker {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, reencode::Error> {
        Ok(self.functions[function as usize])
    }

    fn memory_index(&mut self, memory: u32) -> Result<u32, reencode::Error> {
        Ok(self.memories[memory as usize])
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, reencode::Error> {
        match operator {
            Operator::GlobalGet { global_index } => {
                Ok(Instruction::I32Const(self.constants[global_index as usize] as i32))
            }
            _ => reencode::utils::instruction(self, operator),
        }
    }
}

fn append(imports: HashMap<&str, u32>, additions: &mut Additions) -> Result<ChecksRuntime> {
    let runtime = Module::parse(wat::parse_str(SOURCE)?, Engine::Wasmi)?;
    let mut linker = Linker::default();
    for import in &runtime.imports {
        let value = *imports.get(import.name.as_str()).with_context(|| format!("{} is not bound", import.name))?;
        match import.ty {
            TypeRef::Func(_) => linker.functions.push(value),
            TypeRef::Memory(_) => linker.memories.push(value),
            TypeRef::Global(_) => linker.constants.push(value),
            _ => bail!("{} cannot be bound", import.name),
        }
    }
    linker.functions.extend((additions.next_function()..).take(runtime.bodies.len()));
    for (index, body) in (runtime.imported_function_count()..).zip(&runtime.bodies) {
        let code = runtime.code(body);
        let mut function = linker.new_function_with_parsed_locals(&code)?;
        for operator in code.get_operators_reader()? {
            function.instruction(&linker.instruction(operator?)?);
        }
        let signature = linker.func_type(runtime.signature(index).clone())?;
        additions.function(signature.params(), signature.results(), &function);
    }
    let exports = runtime.named_exports(wasmparser::ExternalKind::Func);
    let function_of = |id: usize| linker.functions[runtime.exports[id].index as usize];
    Ok(ChecksRuntime(exports.map(|(id, name)| (name.to_owned(), function_of(id))).collect()))
}
