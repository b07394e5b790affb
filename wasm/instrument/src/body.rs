//! Walks one function, validating it and giving each pass its turn at each instruction.

use std::ops::Range;

use wasm_encoder::Encode;
use wasmparser::{FuncValidator, FunctionBody, Result, ValidatorResources};

use crate::facts::Facts;
use crate::labels::Labels;
use crate::rewriter::{Context, Output, Rewriter};

pub fn rewrite(
    context: &Context<'_>,
    body: &FunctionBody<'_>,
    validator: &mut FuncValidator<ValidatorResources>,
    output: &mut Output,
) -> Result<()> {
    validator.read_locals(&mut body.get_binary_reader())?;
    let first_site = output.sites.len();
    let function = validator.index();
    let edges = context.layout.edges.of(function).filter(|_| context.plan.counts_edges && !context.plan.untouched);
    let has_legacy_try = context.module.body(function).is_some_and(|body| body.survey.has_legacy_try);
    let mut rewriter = Rewriter {
        context,
        output,
        facts: Facts::new(body, validator.len_locals())?,
        branch_edges: edges.clone().map(|(_, branches)| branches),
        labels: has_legacy_try.then(|| Labels::of(body)).transpose()?,
        offset: 0,
        just_called: None,
        presumed_edge: None,
        instructions: Vec::with_capacity(body.as_bytes().len() * 3),
        validator,
        spares: Vec::new(),
    };
    if !context.plan.untouched {
        rewriter.count(edges.map(|(entry, _)| entry));
    }
    rewriter.enter_frame();
    let checker = rewriter.begin_checks(function, body)?;

    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        let bytes = &context.module.bytes[offset as usize..operators.original_position() as usize];
        rewriter.instruction(&operator, offset, bytes, checker.as_ref())?;
    }
    operators.finish()?;
    assert!(rewriter.branch_edges.as_ref().is_none_or(Range::is_empty), "the survey counted other edges");

    let locals = rewriter.locals(body)?;
    let instructions = rewriter.instructions;
    (locals.len() + instructions.len()).encode(&mut output.code);
    output.code.extend(locals);
    output.sites.shift_from(first_site, output.code.len());
    output.code.extend(instructions);
    Ok(())
}
