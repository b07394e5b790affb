//! Instruments the functions of a large module a few at a time, since most of them never run.

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_module::{Engine, Module, explain_invalid};
use wasmparser::{FuncToValidate, FuncValidatorAllocations, ValidatorResources};

use crate::body;
use crate::helpers::Helpers;
use crate::layout::Layout;
pub use crate::part::Part;
use crate::part::PartWriter;
use crate::plan::InstrumentPlan;
use crate::rewriter::{Context, Notes, Output};
use crate::skeleton::{Skeleton, is_left_out};

pub struct Parts {
    pub skeleton: Skeleton,
    /// Each part's functions, which follow each other in the module. A linker keeps related ones together.
    groups: Vec<Vec<u32>>,
    helpers: Helpers,
    /// The skeleton's index spaces, without its bytes.
    items: Module,
    /// That of any function. Those of the others differ only in their numbers.
    validation: FuncToValidate<ValidatorResources>,
}

impl Parts {
    pub(crate) fn new(
        module: &AnalysedModule,
        part_bytes: usize,
        (skeleton, binary): (Skeleton, &[u8]),
        helpers: Helpers,
        validation: FuncToValidate<ValidatorResources>,
    ) -> Result<Self> {
        let (mut groups, mut room) = (Vec::<Vec<u32>>::new(), 0_usize);
        let bodies = (module.imported_function_count()..).zip(&module.bodies);
        for (function, body) in bodies.filter(|&(function, _)| is_left_out(module, function)) {
            match groups.last_mut().filter(|_| body.range.len() <= room) {
                Some(group) => group.push(function),
                None => {
                    groups.push(vec![function]);
                    room = part_bytes;
                }
            }
            room = room.saturating_sub(body.range.len());
        }
        let mut items = Module::parse(binary.to_vec(), Engine::Wasmtime)?;
        items.bytes = Vec::new();
        Ok(Self { skeleton, groups, helpers, items, validation })
    }

    /// The functions that are loaded together with one that the skeleton leaves out.
    pub fn group_of(&self, function: u32) -> &[u32] {
        &self.groups[self.groups.partition_point(|group| group[0] <= function) - 1]
    }

    /// Gives the binary of a part with these functions, which is the same whatever was instrumented before.
    pub(crate) fn instrument(
        &self,
        (module, plan, layout): (&AnalysedModule, &InstrumentPlan, &Layout),
        functions: Vec<u32>,
    ) -> Result<(Vec<u8>, Part, Notes)> {
        let first_block_type = self.items.types.len() as u32;
        let context = Context { module, plan, layout, helpers: &self.helpers, first_block_type };
        let (mut output, mut allocations) = (Output::default(), FuncValidatorAllocations::default());
        for &index in &functions {
            let FuncToValidate { resources, features, .. } = &self.validation;
            let ty = module.functions[index as usize];
            let function = FuncToValidate { resources: resources.clone(), index, ty, features: *features };
            let mut validator = function.into_validator(allocations);
            let code = module.code(module.body(index).expect("only a defined function is left out"));
            // A function has about as many comparisons as edges, so these numbers keep the functions' sites apart.
            output.comparison_sites = layout.edges.of(index).map_or(0, |(_, branches)| branches.start as u32);
            body::rewrite(&context, &code, &mut validator, &mut output).map_err(explain_invalid)?;
            allocations = validator.into_allocations();
        }
        let writer = PartWriter { module, skeleton: &self.skeleton, items: &self.items };
        let (binary, part) = writer.write(functions, &mut output)?;
        Ok((binary, part, output.notes))
    }
}
