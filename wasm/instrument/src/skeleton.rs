//! What stands in a large module for the functions that are left out of it.
//!
//! A table has a slot for each function. That of one which is left out first holds a loader, which has the host put the
//! real function there. Tail calls keep both of these out of every stack:
//!
//! ```wat
//! (func $f (i32.store $scratch offset=CALLEE ... F) (return_call_indirect $functions (local.get 0) ... F))
//! (func $loader (call $host CALLEE) (return_call_indirect $functions (local.get 0) ... CALLEE))
//! ```

use std::collections::HashMap;

use wasm_analysis::AnalysedModule;
use wasm_encoder::{ExportKind, Function, InstructionSink, ValType};
use wasm_module::ExportId;
use wasmparser::FuncType;

use crate::additions::Additions;
use crate::emit::{ScratchMemory, value_type};
use crate::layout::CALLEE;

pub struct Skeleton {
    /// The table with a slot for each function.
    pub functions: ExportId,
    /// The table whose one slot takes the host's function, which is given the index of the function to load.
    pub host: ExportId,
    /// What every part imports after its functions.
    pub state: Vec<ExportId>,
    pub(crate) table: u32,
    scratch: ScratchMemory,
}

pub fn is_left_out(module: &AnalysedModule, function: u32) -> bool {
    module.body(function).is_some_and(|body| !body.survey.names_own_items)
}

impl Skeleton {
    /// No function or state may be added after this.
    pub fn add(module: &AnalysedModule, scratch: ScratchMemory, additions: &mut Additions) -> Self {
        let (host, host_type) = (additions.slot_for_host(), additions.function_type(&[ValType::I32], &[]));
        let table = additions.next_table();
        let mut loaders = HashMap::new();
        let mut slots = Vec::from_iter(0..additions.next_function());
        for slot in slots.iter_mut().filter(|function| is_left_out(module, **function)) {
            let (ty, signature) = (module.functions[*slot as usize], module.signature(*slot));
            *slot = *loaders.entry(ty).or_insert_with(|| {
                let mut loader = Function::new([]);
                let code = &mut loader.instructions();
                code.i32_const(0).i32_load(scratch.at(CALLEE)).i32_const(0).call_indirect(host, host_type);
                push_parameters(code, signature);
                code.i32_const(0).i32_load(scratch.at(CALLEE)).return_call_indirect(table, ty).end();
                let [params, results] = [signature.params(), signature.results()].map(value_types);
                additions.function(&params, &results, &loader)
            });
        }
        additions.table_of(&slots);
        let [functions, host] = [table, host].map(|table| additions.export(ExportKind::Table, table));
        Self { functions, host, state: additions.export_all_state(module.tags.len()), table, scratch }
    }

    /// The body of a function that is left out.
    pub fn stand_in(&self, module: &AnalysedModule, function: u32) -> Function {
        let mut body = Function::new([]);
        let code = &mut body.instructions();
        push_parameters(code, module.signature(function));
        self.push_slot(code, function);
        code.return_call_indirect(self.table, module.functions[function as usize]).end();
        body
    }

    /// Pushes the operand for an indirect call of a function that is left out.
    pub(crate) fn push_slot(&self, code: &mut InstructionSink<'_>, function: u32) {
        code.i32_const(0).i32_const(function as i32).i32_store(self.scratch.at(CALLEE)).i32_const(function as i32);
    }
}

pub fn value_types(types: &[wasmparser::ValType]) -> Vec<ValType> {
    types.iter().copied().map(value_type).collect()
}

fn push_parameters(code: &mut InstructionSink<'_>, signature: &FuncType) {
    (0..signature.params().len() as u32).for_each(|parameter| _ = code.local_get(parameter));
}
