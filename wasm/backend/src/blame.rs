//! Decides how far each function on a stack answers for a fault. It goes by names and DWARF where
//! the module has them, and by the shape of the code, which a stripped module has too.

use std::cell::OnceCell;

use shim_target::{Blame, Frame};
use wasm_analysis::AnalysedModule;
use wasm_module::libraries;
use wasm_module::operators::{access_of, basic_control};
use wasmparser::{BinaryReader, Operator, OperatorsReader, ValType};

use crate::symbols::Symbols;

/// Only a function this small, with several callers, may be taken to act for them.
const HELPER_BYTES: usize = 256;
const HELPER_BRANCH_EDGES: u32 = 6;
/// musl's string functions look for a zero byte in a whole word with these.
const WORD_SEARCH_MASKS: [i32; 3] = [0x8080_8080_u32 as i32, 0x0101_0101, -0x0101_0101];

/// Linkers put no variable below this address.
const LOWEST_VARIABLE: u64 = 1024;

/// How the run with a stack ended, which decides what a helper looks like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultClass {
    /// The module chose to stop, as in a panic.
    Deliberate,
    BadAccess,
    Other,
}

/// A stack with its blame worked out.
#[derive(Default)]
pub struct BlamedStack {
    pub frames: Vec<(Frame, Blame)>,
    /// How many of the innermost frames belong to a library or to the machinery of a panic.
    machinery: usize,
}

impl BlamedStack {
    /// Frames that each answer for themselves, as JavaScript's do.
    pub fn of_own(frames: &[Frame]) -> Self {
        Self { frames: frames.iter().map(|frame| (frame.clone(), Blame::Own)).collect(), machinery: 0 }
    }

    /// Adds the frames of the callers.
    pub fn extend(&mut self, outer: Self) {
        if self.machinery == self.frames.len() {
            self.machinery += outer.machinery;
        }
        self.frames.extend(outer.frames);
    }

    /// Whether one of its frames answers for the fault.
    pub fn is_decided(&self) -> bool {
        self.frames.iter().any(|(_, blame)| *blame == Blame::Own)
    }

    /// The frames from the user's code outwards, and the name of the function that the first had called.
    pub fn for_people(&self) -> (Vec<Frame>, Option<String>) {
        let hidden = if self.machinery < self.frames.len() { self.machinery } else { 0 };
        let called = self.frames[..hidden].last().map(|(place, _)| match &place.name {
            Some(name) => name.clone(),
            None => format!("function {}", place.function.unwrap_or_default()),
        });
        (self.frames[hidden..].iter().map(|(place, _)| place.clone()).collect(), called)
    }
}

#[derive(Default)]
pub struct Blamer {
    /// By function: how many calls of it there are in other functions. That takes a pass over all code.
    call_sites: OnceCell<Vec<u32>>,
}

impl Blamer {
    /// `offsets` are innermost first.
    pub fn stack(
        &self,
        module: &AnalysedModule,
        symbols: &Symbols<'_>,
        offsets: &[u32],
        ending: FaultClass,
    ) -> BlamedStack {
        let functions: Vec<u32> = offsets.iter().map(|&offset| module.frame_at(offset).function).collect();
        let mut stack = BlamedStack::default();
        let mut is_decided = false;
        for (depth, (&offset, &function)) in offsets.iter().zip(&functions).enumerate() {
            let is_fatal = ending == FaultClass::Deliberate
                && !is_decided
                && (never_returns(module, function)
                    || offsets.get(depth + 1).is_some_and(|&call| traps_after(module, call)));
            let recurs = functions.iter().filter(|&&other| other == function).count() > 1;
            for place in symbols.places_at(offset) {
                let blame = if is_library(module, &place) {
                    Blame::Library
                } else if is_decided {
                    Blame::Own
                } else if place.inlined || is_fatal || (!recurs && self.is_shared_helper(module, function, ending)) {
                    Blame::Helper
                } else {
                    Blame::Own
                };
                // In compiled code with no names, this is all that tells a panic's machinery.
                let is_machinery = is_fatal && place.name.is_none() && module.stack_pointer.is_some();
                if stack.machinery == stack.frames.len() && (blame == Blame::Library || is_machinery) {
                    stack.machinery += 1;
                }
                is_decided |= blame == Blame::Own;
                stack.frames.push((place, blame));
            }
        }
        stack
    }

    fn is_shared_helper(&self, module: &AnalysedModule, function: u32, ending: FaultClass) -> bool {
        let is_small = module
            .body(function)
            .is_some_and(|body| body.range.len() <= HELPER_BYTES && body.survey.branch_edges <= HELPER_BRANCH_EDGES);
        let acts_for_caller = || match ending {
            FaultClass::Deliberate => only_guards(module, function),
            FaultClass::BadAccess => !uses_variables(module, function),
            FaultClass::Other => false,
        };
        is_small
            && !module.signature(function).params().is_empty()
            && acts_for_caller()
            && self.call_sites.get_or_init(|| count_call_sites(module))[function as usize] > 1
    }
}

/// Whether the function does nothing unless it stops the program, as `check(holds, message)` does.
fn only_guards(module: &AnalysedModule, function: u32) -> bool {
    let mut stretch_has_effect = false;
    for (operator, _) in operators(module, function) {
        match operator {
            Operator::Unreachable => stretch_has_effect = false,
            Operator::Call { .. } | Operator::CallIndirect { .. } => stretch_has_effect = true,
            Operator::End | Operator::Else | Operator::Return | Operator::Br { .. } | Operator::BrIf { .. }
                if stretch_has_effect =>
            {
                return false;
            }
            other => stretch_has_effect |= access_of(&other).is_some_and(|access| access.value.is_some()),
        }
    }
    module.signature(function).results().is_empty()
}

/// Whether the function names an address of its own. If not, all its pointers come from its caller.
fn uses_variables(module: &AnalysedModule, function: u32) -> bool {
    let mut follows_address = false;
    operators(module, function).any(|(operator, _)| {
        let access = access_of(&operator);
        let uses_constant = follows_address && (access.is_some() || operator == Operator::I32Add);
        follows_address = matches!(operator, Operator::I32Const { value } if value >= LOWEST_VARIABLE as i32);
        uses_constant || access.is_some_and(|access| access.offset >= LOWEST_VARIABLE)
    })
}

fn is_library(module: &AnalysedModule, place: &Frame) -> bool {
    let function = place.function.unwrap_or_default();
    match &place.name {
        _ if place.file.as_deref().is_some_and(libraries::is_library_file) => true,
        Some(name) => libraries::has_library_name(name) || (!place.inlined && module.is_libc(function)),
        None => !place.inlined && looks_like_a_string_function(module, function),
    }
}

/// The instructions of a function, as [`basic_control`] gives them. The module has been validated by the time that it has a stack.
pub fn operators(module: &AnalysedModule, function: u32) -> impl Iterator<Item = (Operator<'_>, u32)> {
    let reader = module.body(function).and_then(|body| module.code(body).get_operators_reader().ok());
    let operators = reader.into_iter().flat_map(OperatorsReader::into_iter_with_offsets);
    operators.map_while(Result::ok).map(|(operator, offset)| (basic_control(operator), offset as u32))
}

fn count_call_sites(module: &AnalysedModule) -> Vec<u32> {
    let mut counts = vec![0; module.functions.len()];
    for caller in module.imported_function_count()..module.functions.len() as u32 {
        for (operator, _) in operators(module, caller) {
            if let Operator::Call { function_index } | Operator::ReturnCall { function_index } = operator
                && function_index != caller
            {
                counts[function_index as usize] += 1;
            }
        }
    }
    counts
}

/// Whether the function ends in `unreachable`, and nothing in it leaves earlier.
fn never_returns(module: &AnalysedModule, function: u32) -> bool {
    let (mut depth, mut ends_in_trap) = (0, false);
    for (operator, _) in operators(module, function) {
        match &operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                depth += 1
            }
            Operator::End if depth == 0 => break,
            Operator::End => depth -= 1,
            Operator::Return | Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. } => return false,
            Operator::Br { relative_depth } | Operator::BrIf { relative_depth } if *relative_depth == depth => {
                return false;
            }
            Operator::BrTable { targets }
                if targets.targets().flatten().chain([targets.default()]).any(|label| label == depth) =>
            {
                return false;
            }
            _ => {}
        }
        ends_in_trap = operator == Operator::Unreachable;
    }
    ends_in_trap
}

/// Whether the compiler knew that the call at `offset` does not return.
fn traps_after(module: &AnalysedModule, offset: u32) -> bool {
    let code = module.bytes.get(offset as usize..).unwrap_or_default();
    let operators = OperatorsReader::new(BinaryReader::new(code, 0)).into_iter().map_while(Result::ok);
    operators.skip(1).find(|operator| *operator != Operator::Drop) == Some(Operator::Unreachable)
}

/// `memcpy`, `memmove` and `memset` give back their first argument, and `strlen` and its kin search by words.
fn looks_like_a_string_function(module: &AnalysedModule, function: u32) -> bool {
    let Some(body) = module.body(function).filter(|body| body.survey.has_loop) else {
        return false;
    };
    let signature = module.signature(function);
    if signature.results() != [ValType::I32] || !matches!(signature.params().len(), 1..=3) {
        return false;
    }
    let operators: Vec<_> = operators(module, function).map(|(operator, _)| operator).collect();
    let calls = operators.iter().filter(|operator| matches!(operator, Operator::Call { .. })).count();
    let is_mask =
        |operator: &Operator<'_>| matches!(operator, Operator::I32Const { value } if WORD_SEARCH_MASKS.contains(value));
    let returns_first = operators.ends_with(&[Operator::LocalGet { local_index: 0 }, Operator::End]);
    // Only `memmove` and a few others call a sibling.
    calls <= 1
        && (operators.iter().any(is_mask)
            || (signature.params().len() == 3 && body.survey.stores_bytes && returns_first))
}
