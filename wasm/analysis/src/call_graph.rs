//! Who calls whom, and which variables each function uses. The code is not yet validated.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use wasm_module::operators::access_of;
use wasm_module::{Module, explain_invalid};
use wasmparser::{FunctionBody, Operator};

/// A place that code names outright.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Address(u32),
    Global(u32),
}

#[derive(Default)]
pub struct Function {
    pub callees: BTreeSet<u32>,
    pub callers: Vec<u32>,
    /// Whether it may call any function: through a table or, being an import, through the host.
    pub calls_unknown: bool,
    /// Whether it asks for the size of a memory, or grows one.
    pub sizes_memory: bool,
    /// Whether it ends in `unreachable` and has no `return`, as a function that aborts does.
    pub seems_to_abort: bool,
    pub reads: BTreeSet<Variable>,
    pub writes: BTreeSet<Variable>,
    /// Whether it may write to memory anywhere but in `writes`.
    pub writes_through_pointer: bool,
    /// The function that it hands its arguments to, if it does nothing else.
    pub forwards_to: Option<u32>,
}

/// By function index.
pub struct CallGraph(pub Vec<Function>);

impl CallGraph {
    pub fn of(module: &Module) -> Result<Self> {
        let import = |_| Function { calls_unknown: true, ..Function::default() };
        let mut functions: Vec<_> = (0..module.imported_function_count()).map(import).collect();
        for body in &module.bodies {
            functions.push(read(&module.code(body), module.functions.len()).map_err(explain_invalid)?);
        }
        for caller in 0..functions.len() {
            for callee in functions[caller].callees.clone() {
                functions[callee as usize].callers.push(caller as u32);
            }
        }
        Ok(Self(functions))
    }

    pub fn get(&self, function: u32) -> &Function {
        &self.0[function as usize]
    }

    pub fn select(&self, test: impl Fn(&Function) -> bool) -> impl Iterator<Item = u32> {
        (0..).zip(&self.0).filter(move |(_, function)| test(function)).map(|(index, _)| index)
    }

    /// `start`, and all that `next` leads to from there.
    pub fn closure<I: IntoIterator<Item = u32>>(
        start: impl IntoIterator<Item = u32>,
        next: impl Fn(u32) -> I,
    ) -> HashSet<u32> {
        let mut waiting = Vec::from_iter(start);
        let mut reached = HashSet::new();
        while let Some(function) = waiting.pop() {
            if reached.insert(function) {
                waiting.extend(next(function));
            }
        }
        reached
    }
}

fn read(body: &FunctionBody<'_>, function_count: usize) -> wasmparser::Result<Function> {
    let mut function = Function::default();
    // Only the top of the operand stack, as far down as it is understood. `Some` is a constant.
    let mut operands: Vec<Option<u32>> = Vec::new();
    let (mut arguments_passed, mut only_forwards, mut returns) = (0, true, false);
    for operator in body.get_operators_reader()? {
        let operator = operator?;
        match operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                only_forwards &= function.callees.is_empty();
                function.callees.extend(Some(function_index).filter(|&index| (index as usize) < function_count));
            }
            Operator::LocalGet { local_index } if local_index == arguments_passed => arguments_passed += 1,
            Operator::End => {}
            _ => only_forwards = false,
        }
        returns |= matches!(operator, Operator::Return | Operator::ReturnCall { .. });
        if operator != Operator::End {
            function.seems_to_abort = !returns && operator == Operator::Unreachable;
        }
        function.note(&operator, &mut operands);
    }
    function.forwards_to = function.callees.first().copied().filter(|_| only_forwards);
    Ok(function)
}

impl Function {
    fn note(&mut self, operator: &Operator<'_>, operands: &mut Vec<Option<u32>>) {
        use Operator::*;
        if let Some(access) = access_of(operator) {
            operands.truncate(operands.len().saturating_sub(usize::from(access.value.is_some())));
            let variable =
                operands.pop().flatten().map(|base| Variable::Address(base.wrapping_add(access.offset as u32)));
            if access.writes {
                self.writes.extend(variable);
                self.writes_through_pointer |= variable.is_none();
            } else {
                self.reads.extend(variable);
                operands.push(None);
            }
            return;
        }
        match *operator {
            CallIndirect { .. } | ReturnCallIndirect { .. } | CallRef { .. } | ReturnCallRef { .. } => {
                self.calls_unknown = true
            }
            GlobalGet { global_index } => _ = self.reads.insert(Variable::Global(global_index)),
            GlobalSet { global_index } => _ = self.writes.insert(Variable::Global(global_index)),
            MemoryFill { .. } | MemoryCopy { .. } | MemoryInit { .. } => self.writes_through_pointer = true,
            MemorySize { .. } | MemoryGrow { .. } => self.sizes_memory = true,
            _ => {}
        }
        let (popped, pushed) = match *operator {
            I32Const { value } => (0, Some(Some(value as u32))),
            LocalGet { .. } | GlobalGet { .. } | MemorySize { .. } => (0, Some(None)),
            LocalSet { .. } | GlobalSet { .. } | Drop => (1, None),
            LocalTee { .. } | MemoryGrow { .. } => (1, Some(None)),
            I32Add | I32Sub | I32Mul | I32And | I32Or | I32Shl | I32ShrU => (2, Some(None)),
            _ => (operands.len(), None),
        };
        operands.truncate(operands.len().saturating_sub(popped));
        operands.extend(pushed);
    }
}
