//! The state of rewriting one function, which every pass shares.

use std::collections::HashMap;
use std::ops::Range;

use wasm_analysis::AnalysedModule;
use wasm_encoder::{Encode, InstructionSink, ValType};
use wasm_module::atomics::Atomic;
use wasm_module::operators;
use wasmparser::{FrameKind, FuncValidator, FunctionBody, ModuleArity, Operator, Result, ValidatorResources};

use crate::checker::Checker;
use crate::comparison_log::Switches;
use crate::emit::index_type;
use crate::facts::Facts;
use crate::helpers::Helpers;
use crate::labels::Labels;
use crate::layout::Layout;
use crate::plan::InstrumentPlan;
use crate::site_table::Sites;

pub struct Context<'a> {
    pub module: &'a AnalysedModule,
    pub plan: &'a InstrumentPlan,
    pub layout: &'a Layout,
    pub helpers: &'a Helpers,
    /// The index that the first of [`Output::block_types`] will have.
    pub first_block_type: u32,
}

/// What the functions rewritten so far add up to.
#[derive(Default)]
pub struct Output {
    pub code: Vec<u8>,
    pub sites: Sites,
    pub notes: Notes,
    pub comparison_sites: u32,
    pub edge_offsets: Vec<(usize, u32)>,
    /// The parameters and results of added blocks.
    pub block_types: Vec<(Vec<ValType>, Vec<ValType>)>,
}

/// What the host must know of single instructions, by their original offsets.
#[derive(Default)]
pub struct Notes {
    pub switches: Switches,
    /// For an `unreachable` that follows a call, the function called.
    pub called_before: HashMap<u32, u32>,
}

/// Whether a pass has written its own version of an instruction.
#[derive(PartialEq, Eq)]
pub enum Original {
    Keep,
    Replaced,
}

/// Tells apart the spare locals of one type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spare {
    /// Holds the operand at this depth, for the length of one instruction.
    Operand(usize),
    /// Holds the function's slot in the site stack.
    Frame,
    /// For the sanitizer: the function's place in the chain of calls, and an address to check.
    Chain,
    Address,
    /// The low half of a 64-bit length.
    Length,
    /// The address, the operands and the old value of an atomic instruction.
    Atomic(usize),
    /// The exception that the legacy `try` at this position among the open labels has caught.
    Caught(usize),
}

pub struct Rewriter<'a> {
    pub context: &'a Context<'a>,
    pub output: &'a mut Output,
    pub facts: Facts,
    /// The edges not yet given out. `None` in a function that is left out of coverage.
    pub branch_edges: Option<Range<usize>>,
    /// `None` in a function whose labels keep their depths.
    pub labels: Option<Labels>,
    /// The original offset of the current instruction.
    pub offset: u32,
    /// The function that was called just before it.
    pub just_called: Option<u32>,
    /// The edge of the branch on a reference that was just counted as taken.
    pub presumed_edge: Option<usize>,
    pub instructions: Vec<u8>,
    pub validator: &'a mut FuncValidator<ValidatorResources>,
    pub spares: Vec<(ValType, Spare)>,
}

impl Rewriter<'_> {
    pub fn instruction(
        &mut self,
        operator: &Operator<'_>,
        offset: u64,
        bytes: &[u8],
        checker: Option<&Checker<'_>>,
    ) -> Result<()> {
        let (_, pushed) = operator.operator_arity(self.validator).unwrap_or_default();
        let enclosing = self.validator.get_control_frame(0).map(|frame| frame.kind);
        self.validator.op(offset, operator)?;
        self.offset = offset as u32;
        let atomic = Atomic::decode(bytes)?;
        self.allow_for_pause(operator, atomic.is_some());
        match atomic {
            Some(atomic) => self.lower_atomic(atomic, checker),
            None if self.context.plan.untouched => return self.copy_untouched(operator, bytes),
            None => self.instrument(operator, bytes, enclosing, checker)?,
        }

        self.just_called = match *operator {
            Operator::Call { function_index } => Some(function_index),
            Operator::Drop => self.just_called,
            _ => None,
        };
        let height = self.validator.operand_stack_height() as usize;
        let is_dead = self.validator.get_control_frame(0).is_none_or(|frame| frame.unreachable);
        self.facts.step(operator, self.offset, pushed as usize, height, is_dead);
        Ok(())
    }

    fn instrument(
        &mut self,
        operator: &Operator<'_>,
        bytes: &[u8],
        enclosing: Option<FrameKind>,
        checker: Option<&Checker<'_>>,
    ) -> Result<()> {
        self.log_comparison(operator)?;
        let mut original = self.count_before(operator, enclosing)?;
        if original == Original::Keep {
            original = self.guard_linked_state(operator);
        }
        if original == Original::Keep {
            original = self.guard_memory(operator);
        }
        if original == Original::Keep {
            original = self.guard_tables_and_segments(operator);
        }
        self.log_object_write(operator);
        checker.inspect(|checker| self.check_before(checker, operator));
        self.note_if_trapping(operator);
        if original == Original::Keep {
            self.copy(operator, bytes)?;
        }
        checker.inspect(|checker| self.check_after(checker, operator));
        self.count_after(operator);
        Ok(())
    }

    fn copy(&mut self, operator: &Operator<'_>, bytes: &[u8]) -> Result<()> {
        if self.labels.is_none() || self.translate_control(operator)? == Original::Keep {
            self.instructions.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Only keeps the sites, which on Wasmtime takes no code.
    fn copy_untouched(&mut self, operator: &Operator<'_>, bytes: &[u8]) -> Result<()> {
        let is_bulk =
            matches!(operator, Operator::MemoryCopy { .. } | Operator::MemoryFill { .. } | Operator::MemoryInit { .. });
        if is_bulk || operators::access_of(operator).is_some() {
            self.note_access();
        }
        self.note_if_trapping(operator);
        self.copy(operator, bytes)
    }

    pub fn code(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.instructions)
    }

    /// A local that the module's own code does not have.
    pub fn spare(&mut self, ty: ValType, role: Spare) -> u32 {
        let position = self.spares.iter().position(|&spare| spare == (ty, role)).unwrap_or_else(|| {
            self.spares.push((ty, role));
            self.spares.len() - 1
        });
        self.validator.len_locals() + position as u32
    }

    /// Copies the top operands, which have these types, into spare locals. They stay on the stack.
    pub fn copy_operands(&mut self, types: &[ValType]) -> Vec<u32> {
        let locals = self.operand_spares(types);
        if let Some((&lowest, above)) = locals.split_first() {
            let mut code = self.code();
            for &local in above.iter().rev() {
                code.local_set(local);
            }
            code.local_tee(lowest);
            for &local in above {
                code.local_get(local);
            }
        }
        locals
    }

    /// Moves the top operands, which have these types, into spare locals.
    pub fn pop_operands(&mut self, types: &[ValType]) -> Vec<u32> {
        let locals = self.operand_spares(types);
        locals.iter().rev().for_each(|&local| _ = self.code().local_set(local));
        locals
    }

    fn operand_spares(&mut self, types: &[ValType]) -> Vec<u32> {
        types.iter().zip((0..types.len()).rev()).map(|(&ty, depth)| self.spare(ty, Spare::Operand(depth))).collect()
    }

    pub fn address_type(&self, memory: u32) -> ValType {
        index_type(self.context.module.memories[memory as usize].memory64)
    }

    /// A local with the low 32 bits of `local`. No memory grows to 4 GiB, so an access that needs more traps.
    pub fn narrow(&mut self, local: u32, ty: ValType, role: Spare) -> u32 {
        if ty == ValType::I32 {
            return local;
        }
        let low = self.spare(ValType::I32, role);
        self.code().local_get(local).i32_wrap_i64().local_set(low);
        low
    }

    /// The depth that one of the original's labels has in the new code.
    pub fn new_depth(&self, depth: u32) -> u32 {
        self.labels.as_ref().map_or(depth, |labels| labels.new_depth(depth))
    }

    pub fn label_is_loop(&self, depth: u32) -> bool {
        self.validator.label_block(depth).is_some_and(|(_, kind)| kind == FrameKind::Loop)
    }

    pub fn label_takes_values(&self, depth: u32) -> bool {
        let arity = self.validator.label_block(depth).and_then(|(ty, _)| self.validator.block_type_arity(ty));
        arity.is_some_and(|(params, results)| if self.label_is_loop(depth) { params > 0 } else { results > 0 })
    }

    /// The function's own locals, then the spare ones.
    pub fn locals(&self, body: &FunctionBody<'_>) -> Result<Vec<u8>> {
        let own = body.get_locals_reader()?;
        let end = body.get_binary_reader_for_operators()?.original_position();
        let mut bytes = Vec::new();
        (own.get_count() + self.spares.len() as u32).encode(&mut bytes);
        bytes.extend_from_slice(&self.context.module.bytes[own.original_position() as usize..end as usize]);
        for (ty, _) in &self.spares {
            1u32.encode(&mut bytes);
            ty.encode(&mut bytes);
        }
        Ok(bytes)
    }
}
