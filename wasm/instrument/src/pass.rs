//! The whole pass, from a module to its new binary.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use wasm_analysis::AnalysedModule;
use wasm_encoder::Encode;
use wasm_module::{explain_invalid, features_of};
use wasmparser::{FuncValidatorAllocations, Parser, ValidPayload, Validator};

use crate::additions::Additions;
use crate::helpers::Helpers;
use crate::layout::Layout;
use crate::parts::{Part, Parts};
use crate::plan::{Controls, InstrumentPlan};
use crate::rewriter::Notes;
use crate::site_table::Sites;
use crate::skeleton::{Skeleton, is_left_out};
use crate::{body, rewriter};

/// What the host needs to know of an instrumented module.
pub struct Instrumented {
    pub plan: InstrumentPlan,
    pub layout: Layout,
    pub controls: Controls,
    pub sites: Sites,
    /// Each part adds its own.
    notes: Mutex<Notes>,
    /// `None` if the binary has all the functions.
    pub parts: Option<Parts>,
    /// Whether it has garbage-collected types.
    pub has_objects: bool,
    /// By [`ExportId`].
    pub export_names: Vec<String>,
    /// Each branch edge, in order, with the original offset of its instruction. A `br_if` has the
    /// taken edge first, a `br_table` one for each of its `Ways`, and the second edge
    /// of an `if` lies at its `else` or `end`.
    pub edge_offsets: Vec<(usize, u32)>,
}

impl Instrumented {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the binary of a part with some of the functions that were left out.
    pub fn part(&self, module: &AnalysedModule, functions: Vec<u32>) -> Result<(Vec<u8>, Part)> {
        let parts = self.parts.as_ref().context("the module has no parts")?;
        let (binary, part, added) = parts.instrument((module, &self.plan, &self.layout), functions)?;
        let mut notes = self.notes();
        notes.switches.extend(added.switches);
        notes.called_before.extend(added.called_before);
        Ok((binary, part))
    }
}

/// Gives the new binary. Its start function does not run by itself: call [`AnalysedModule::start`].
pub fn instrument(module: &AnalysedModule, plan: InstrumentPlan) -> Result<(Vec<u8>, Instrumented)> {
    let layout = Layout::new(module, &plan);
    let mut additions = Additions::new(module, &plan);
    let (helpers, controls) = Helpers::add(module, &plan, &layout, &mut additions)?;
    let skeleton = plan.part_bytes.map(|_| Skeleton::add(module, helpers.scratch, &mut additions));
    let first_block_type = additions.next_type();
    let context = rewriter::Context { module, plan: &plan, layout: &layout, helpers: &helpers, first_block_type };

    let mut output = rewriter::Output::default();
    let mut validator = Validator::new_with_features(features_of(plan.engine));
    let mut allocations = FuncValidatorAllocations::default();
    let mut left_out = None;
    for payload in Parser::new(0).parse_all(&module.bytes) {
        let ValidPayload::Func(function, code) = validator.payload(&payload?)? else { continue };
        if let Some(skeleton) = skeleton.as_ref().filter(|_| is_left_out(module, function.index)) {
            skeleton.stand_in(module, function.index).encode(&mut output.code);
            left_out = Some(function);
        } else {
            let mut validator = function.into_validator(allocations);
            body::rewrite(&context, &code, &mut validator, &mut output).map_err(explain_invalid)?;
            allocations = validator.into_allocations();
        }
    }

    let rewriter::Output { code, mut sites, notes, edge_offsets, block_types, .. } = output;
    block_types.iter().for_each(|(params, results)| _ = additions.function_type(params, results));
    let (binary, code_offset, export_names) = additions.assemble(module, &code)?;
    sites.place(code_offset, code.len());
    let has_objects = !module.object_types.is_empty();
    let parts = (plan.part_bytes.zip(skeleton).zip(left_out))
        .map(|((bytes, skeleton), function)| Parts::new(module, bytes, (skeleton, &binary), helpers, function))
        .transpose()?;
    let notes = Mutex::new(notes);
    Ok((binary, Instrumented { plan, layout, controls, sites, notes, parts, has_objects, export_names, edge_offsets }))
}
