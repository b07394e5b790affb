//! Translates legacy exception handling, which neither engine has, to `try_table` and `exnref`.
//!
//! ```wat
//! try  BODY  catch $e  HANDLER  rethrow 0  end      ;; becomes
//!
//! block $try
//!   block $handler (result i32 exnref)
//!     try_table (catch_ref $e $handler)  BODY  end  br $try
//!   end
//!   local.set $caught  HANDLER  (throw_ref (local.get $caught))
//! end
//! ```
//!
//! A `delegate` catches everything, and throws it again just outside the outermost `try` that it skips.

use wasm_encoder::{BlockType, Catch, Encode, Instruction, ValType};
use wasmparser::{Operator, Result};

use crate::emit::value_type;
use crate::labels::{Label, Labels};
use crate::rewriter::{Original, Rewriter, Spare};

impl Rewriter<'_> {
    /// Writes the new form of an instruction that opens, closes or names a label.
    pub fn translate_control(&mut self, operator: &Operator<'_>) -> Result<Original> {
        let Some(mut labels) = self.labels.take() else {
            return Ok(Original::Keep);
        };
        let original = self.translate_with(&mut labels, operator);
        self.labels = Some(labels);
        original
    }

    fn translate_with(&mut self, labels: &mut Labels, operator: &Operator<'_>) -> Result<Original> {
        match *operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                labels.open.push(Label { nesting: labels.nesting() + 1, ..Label::default() });
                return Ok(Original::Keep);
            }
            Operator::Try { blockty } => self.open_try(labels, blockty, &[]),
            Operator::TryTable { ref try_table } => self.open_try(labels, try_table.ty, &try_table.catches),
            Operator::Catch { .. } | Operator::CatchAll => self.begin_handler(labels),
            Operator::End | Operator::Delegate { .. } => self.close(labels),
            Operator::Rethrow { relative_depth } => {
                let caught = self.spare(ValType::EXNREF, Spare::Caught(labels.position(relative_depth)));
                self.code().local_get(caught).throw_ref();
            }
            _ => match branch_with_new_depths(labels, operator)? {
                Some(branch) => branch.encode(&mut self.instructions),
                None => return Ok(Original::Keep),
            },
        }
        Ok(Original::Replaced)
    }

    fn open_try(&mut self, labels: &mut Labels, ty: wasmparser::BlockType, own_catches: &[wasmparser::Catch]) {
        let module = self.context.module;
        let shape = labels.shapes.remove(&self.offset).unwrap_or_default();
        let (whole, params) = match ty {
            wasmparser::BlockType::Empty => (BlockType::Empty, &[][..]),
            wasmparser::BlockType::Type(result) => (BlockType::Result(value_type(result)), &[][..]),
            wasmparser::BlockType::FuncType(ty) => (BlockType::FunctionType(ty), module.types[ty as usize].params()),
        };
        self.code().block(whole);
        if shape.is_bypassed {
            self.open_block(params, vec![ValType::EXNREF]);
        }
        for handler in shape.handlers.iter().rev() {
            // A tag that does not exist fails validation at its `catch`.
            let ty = handler.tag.and_then(|tag| module.tags.get(tag as usize));
            let payload = ty.map_or(&[][..], |&ty| module.types[ty as usize].params()).iter().copied().map(value_type);
            self.open_block(params, payload.chain(handler.is_rethrown.then_some(ValType::EXNREF)).collect());
        }

        let blocks = 1 + u32::from(shape.is_bypassed) + shape.handlers.len() as u32;
        let outer = |depth| labels.new_depth(depth) + blocks;
        let own = own_catches.iter().map(|catch| match *catch {
            wasmparser::Catch::One { tag, label } => Catch::One { tag, label: outer(label) },
            wasmparser::Catch::OneRef { tag, label } => Catch::OneRef { tag, label: outer(label) },
            wasmparser::Catch::All { label } => Catch::All { label: outer(label) },
            wasmparser::Catch::AllRef { label } => Catch::AllRef { label: outer(label) },
        });
        let handlers = (0..).zip(&shape.handlers).map(|(label, handler)| match (handler.tag, handler.is_rethrown) {
            (Some(tag), false) => Catch::One { tag, label },
            (Some(tag), true) => Catch::OneRef { tag, label },
            (None, false) => Catch::All { label },
            (None, true) => Catch::AllRef { label },
        });
        // The block for a bypass lies just inside its `try`'s own.
        let bypass = |position| Catch::AllRef { label: outer((labels.open.len() - 1 - position) as u32) - 1 };
        let catches: Vec<_> = own.chain(handlers).chain(shape.bypasses.map(bypass)).collect();
        self.code().try_table(whole, catches);
        labels.open.push(Label { nesting: labels.nesting() + 1, added: blocks, shape: Some(shape), handlers_begun: 0 });
    }

    fn open_block(&mut self, params: &[wasmparser::ValType], results: Vec<ValType>) {
        let ty = match (params, results.as_slice()) {
            ([], []) => BlockType::Empty,
            ([], &[result]) => BlockType::Result(result),
            _ => {
                let signature = (params.iter().copied().map(value_type).collect(), results);
                let types = &mut self.output.block_types;
                let position = types.iter().position(|known| *known == signature).unwrap_or_else(|| {
                    types.push(signature);
                    types.len() - 1
                });
                BlockType::FunctionType(self.context.first_block_type + position as u32)
            }
        };
        self.code().block(ty);
    }

    fn begin_handler(&mut self, labels: &mut Labels) {
        let position = labels.position(0);
        let label = &mut labels.open[position];
        self.leave_body(label);
        self.code().br(label.added).end();
        label.added -= 1;
        if label.shape.as_ref().is_some_and(|shape| shape.handlers[label.handlers_begun].is_rethrown) {
            let caught = self.spare(ValType::EXNREF, Spare::Caught(position));
            self.code().local_set(caught);
        }
        label.handlers_begun += 1;
    }

    /// Closes a `try`'s `try_table`, unless its first handler has.
    fn leave_body(&mut self, label: &mut Label) {
        if label.shape.is_some() && label.handlers_begun == 0 {
            self.code().end();
            label.added -= 1;
        }
    }

    fn close(&mut self, labels: &mut Labels) {
        let mut label = labels.open.pop().unwrap_or_default();
        self.leave_body(&mut label);
        if label.shape.is_some_and(|shape| shape.is_bypassed) {
            self.code().br(1).end();
            self.note_trap();
            self.code().throw_ref();
        }
        self.code().end();
    }
}

fn branch_with_new_depths(labels: &Labels, operator: &Operator<'_>) -> Result<Option<Instruction<'static>>> {
    let new = |depth| labels.new_depth(depth);
    let convert = crate::emit::reference_type;
    Ok(Some(match *operator {
        Operator::Br { relative_depth } => Instruction::Br(new(relative_depth)),
        Operator::BrIf { relative_depth } => Instruction::BrIf(new(relative_depth)),
        Operator::BrTable { ref targets } => {
            let cases = targets.targets().map(|depth| depth.map(new)).collect::<Result<Vec<_>>>()?;
            Instruction::BrTable(cases.into(), new(targets.default()))
        }
        Operator::BrOnNull { relative_depth } => Instruction::BrOnNull(new(relative_depth)),
        Operator::BrOnNonNull { relative_depth } => Instruction::BrOnNonNull(new(relative_depth)),
        Operator::BrOnCast { relative_depth, from_ref_type, to_ref_type } => Instruction::BrOnCast {
            relative_depth: new(relative_depth),
            from_ref_type: convert(from_ref_type),
            to_ref_type: convert(to_ref_type),
        },
        Operator::BrOnCastFail { relative_depth, from_ref_type, to_ref_type } => Instruction::BrOnCastFail {
            relative_depth: new(relative_depth),
            from_ref_type: convert(from_ref_type),
            to_ref_type: convert(to_ref_type),
        },
        _ => return Ok(None),
    }))
}
