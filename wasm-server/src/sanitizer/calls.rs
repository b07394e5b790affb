//! Who calls whom, and which variables each function reads. The code is not yet validated.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use wasmparser::{FunctionBody, Operator};

use crate::instrument::operators::access_of;
use crate::module::{Module, explain_invalid};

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
    pub reads: BTreeSet<Variable>,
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
    let mut constant = None;
    let (mut arguments_passed, mut only_forwards) = (0, true);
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
        match (&operator, constant, access_of(&operator)) {
            (Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. }, ..) => function.calls_unknown = true,
            (&Operator::GlobalGet { global_index }, ..) => _ = function.reads.insert(Variable::Global(global_index)),
            (_, Some(base), Some(access)) if access.value.is_none() => {
                function.reads.insert(Variable::Address((access.offset as u32).wrapping_add(base)));
            }
            _ => {}
        }
        constant = match operator {
            Operator::I32Const { value } => Some(value as u32),
            _ => None,
        };
    }
    function.forwards_to = function.callees.first().copied().filter(|_| only_forwards);
    Ok(function)
}
