//! Reads the code that leads up to an abort, to tell its cause from what merely came before it.
//!
//! ```wat
//! (if (i32.eqz (call $malloc ...))         ;; One branch after a request for memory,
//!   (then (call $fputs ...) (call $abort)  ;; and none after printing.
//!         unreachable))
//! ```

use std::collections::{BTreeMap, HashSet};

use wasm_analysis::AnalysedModule;
use wasm_harness::Role;
use wasm_module::Ways;
use wasm_module::operators::basic_control;
use wasmparser::{Operator, Result};

use crate::bindings::Bindings;

/// Rust takes this many to sort out the result of growing a vector.
const MOST_BRANCHES_AFTER_GROWTH: u8 = 3;

/// Whether the module may have printed after the last branch that it took.
pub fn ends_by_printing(module: &AnalysedModule, stack: &[u32]) -> bool {
    let calls = lead_ups(module, stack).flat_map(|lead_up| lead_up.since_branch);
    // C's streams write through a pointer.
    may_reach(module, calls, |action| match action {
        Action::Call(function) => module.body(function).is_none(),
        Action::CallIndirect => true,
        Action::Grow => false,
    })
}

/// Whether the module chose to stop on the result of something that may grow its memory.
pub fn ends_on_result_of_growth(module: &AnalysedModule, bindings: &Bindings, stack: &[u32]) -> bool {
    let tested = lead_ups(module, stack).flat_map(|lead_up| lead_up.tested.into_keys());
    may_reach(module, tested, |action| match action {
        Action::Call(function) => bindings
            .functions
            .get(function as usize)
            .is_some_and(|import| matches!(import.role, Some(Role::ResizeHeap))),
        Action::CallIndirect => false,
        Action::Grow => true,
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Action {
    Call(u32),
    CallIndirect,
    Grow,
}

impl Action {
    fn of(operator: &Operator<'_>) -> Option<Self> {
        Some(match *operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => Self::Call(function_index),
            Operator::CallIndirect { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::CallRef { .. }
            | Operator::ReturnCallRef { .. } => Self::CallIndirect,
            Operator::MemoryGrow { .. } => Self::Grow,
            _ => return None,
        })
    }
}

/// Whether one of `actions` is wanted, or calls its way to one that is.
fn may_reach(
    module: &AnalysedModule,
    actions: impl Iterator<Item = Action>,
    is_wanted: impl Fn(Action) -> bool,
) -> bool {
    let mut waiting = Vec::from_iter(actions);
    let mut seen = HashSet::new();
    while let Some(action) = waiting.pop() {
        if is_wanted(action) {
            return true;
        }
        if let Action::Call(function) = action
            && seen.insert(function)
            && let Some(Ok(operators)) = module.body(function).map(|body| module.code(body).get_operators_reader())
        {
            waiting.extend(operators.into_iter().map_while(Result::ok).filter_map(|operator| Action::of(&operator)));
        }
    }
    false
}

/// What may have happened last, over all ways to one instruction.
#[derive(Clone, Default)]
struct LeadUp {
    /// What was done since the latest conditional branch.
    since_branch: HashSet<Action>,
    /// The actions whose result may still be in question, with the number of branches since each.
    pending: BTreeMap<Action, u8>,
    /// Those that were pending at the latest branch.
    tested: BTreeMap<Action, u8>,
    /// The locals that may hold a pending result.
    results: HashSet<u32>,
    /// Whether the value being computed comes from any other local.
    is_other_value: bool,
}

impl LeadUp {
    fn branch(&mut self) {
        self.since_branch.clear();
        if std::mem::take(&mut self.is_other_value) {
            self.pending.clear();
        }
        self.pending.retain(|_, branches| {
            *branches += 1;
            *branches <= MOST_BRANCHES_AFTER_GROWTH
        });
        self.tested.clone_from(&self.pending);
    }

    fn join(&mut self, other: &Self) {
        self.since_branch.extend(&other.since_branch);
        self.results.extend(&other.results);
        for (ours, theirs) in [(&mut self.pending, &other.pending), (&mut self.tested, &other.tested)] {
            for (&action, &branches) in theirs {
                ours.entry(action).and_modify(|known| *known = branches.min(*known)).or_insert(branches);
            }
        }
    }

    fn pass(&mut self, module: &AnalysedModule, operator: &Operator<'_>) {
        if let Some(action) = Action::of(operator) {
            // `operator new` asks for its handler before it gives up.
            if !matches!(action, Action::Call(function) if module.signature(function).params().is_empty()) {
                self.pending.clear();
                self.results.clear();
            }
            self.is_other_value = false;
            self.pending.insert(action, 0);
            self.since_branch.insert(action);
        }
        match *operator {
            Operator::LocalGet { local_index } => self.is_other_value |= !self.results.contains(&local_index),
            Operator::LocalTee { local_index } | Operator::LocalSet { local_index } if !self.is_other_value => {
                self.results.insert(local_index);
            }
            // A result may come back through memory, whatever the address.
            Operator::I32Load { .. } | Operator::I64Load { .. } => self.is_other_value = false,
            Operator::LocalSet { .. } | Operator::GlobalSet { .. } | Operator::Drop => self.is_other_value = false,
            // The module has gone on to other work: reading text, or storing once the result was tested.
            Operator::I32Load8U { .. } | Operator::I32Load8S { .. } => self.pending.clear(),
            Operator::I32Store { .. } | Operator::I32Store8 { .. } | Operator::I64Store { .. } => {
                self.pending.retain(|_, branches| *branches == 0);
                self.is_other_value = false;
            }
            _ => {}
        }
    }
}

/// For the innermost frame, and for each further one whose call cannot return.
fn lead_ups(module: &AnalysedModule, stack: &[u32]) -> impl Iterator<Item = LeadUp> {
    let frames = stack.iter().enumerate().map_while(|(depth, &offset)| match lead_up_to(module, offset).ok()?? {
        (lead_up, next) if depth == 0 || matches!(next, Operator::Unreachable) => Some(Some(lead_up)),
        // A function that only passes the call on need not know that it never returns.
        (_, Operator::Return | Operator::End) => Some(None),
        _ => None,
    });
    frames.flatten()
}

/// What jumps to the end of a block, and what skips the first arm of an `if`.
#[derive(Default)]
struct Label {
    is_loop: bool,
    at_end: LeadUp,
    at_else: LeadUp,
}

/// Also gives the instruction after the one at `offset`. Jumps back are not followed.
fn lead_up_to(module: &AnalysedModule, offset: u32) -> Result<Option<(LeadUp, Operator<'_>)>> {
    let Some(body) = module.body(module.frame_at(offset).function) else {
        return Ok(None);
    };
    let mut operators = module.code(body).get_operators_reader()?;
    let (mut here, mut labels) = (LeadUp::default(), Vec::<Label>::new());
    let jump = |labels: &mut [Label], depth: u32, from: &LeadUp| {
        if let Some(label) = labels.iter_mut().rev().nth(depth as usize).filter(|label| !label.is_loop) {
            label.at_end.join(from);
        }
    };
    while (operators.original_position() as u32) < offset {
        match basic_control(operators.read()?) {
            Operator::Block { .. } | Operator::TryTable { .. } => labels.push(Label::default()),
            Operator::Loop { .. } => labels.push(Label { is_loop: true, ..Label::default() }),
            Operator::If { .. } => {
                here.branch();
                labels.push(Label { at_else: here.clone(), ..Label::default() });
            }
            Operator::Else => {
                jump(&mut labels, 0, &here);
                here = labels.last_mut().map(|label| std::mem::take(&mut label.at_else)).unwrap_or_default();
            }
            Operator::End => {
                let label = labels.pop().unwrap_or_default();
                here.join(&label.at_end);
                here.join(&label.at_else);
            }
            Operator::Br { relative_depth } => jump(&mut labels, relative_depth, &std::mem::take(&mut here)),
            Operator::BrIf { relative_depth } => {
                here.branch();
                jump(&mut labels, relative_depth, &here);
            }
            Operator::BrTable { targets } => {
                here.branch();
                let from = std::mem::take(&mut here);
                Ways::of(&targets)?.labels.into_iter().for_each(|depth| jump(&mut labels, depth, &from));
            }
            Operator::Return
            | Operator::ReturnCall { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::Unreachable
            | Operator::Throw { .. }
            | Operator::ThrowRef => here = LeadUp::default(),
            operator => here.pass(module, &operator),
        }
    }
    operators.read()?;
    Ok(Some((here, operators.read()?)))
}
