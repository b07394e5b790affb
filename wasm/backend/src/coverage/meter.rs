//! Adds up the maps of a target that runs one module or several.

use std::sync::Arc;

use anyhow::Result;
use shim_target::coverage::{CodeCoverage, Coverage, CoverageMeter};
use shim_target::{Target, Trial};
use wasm_instrument::InstrumentPlan;
use wasm_runtime::{FIRST_EDGE_BYTE, WasmTarget};

use crate::coverage::module::{MappedModule, ModuleCounts};

/// A target whose map holds the edge counters of modules.
pub trait HasModules: Target {
    /// Those that the latest run may have counted in. A run may bring new ones.
    fn mapped_modules(&self) -> Vec<MappedModule>;
}

impl HasModules for WasmTarget {
    fn mapped_modules(&self) -> Vec<MappedModule> {
        let (module, plan) = (self.module().clone(), InstrumentPlan::new(self.options()));
        vec![MappedModule { name: None, module, plan, first_edge_byte: FIRST_EDGE_BYTE }]
    }
}

pub struct EdgeMeter<T> {
    target: T,
    map: Vec<u8>,
    modules: Vec<ModuleCounts>,
}

impl<T: HasModules> EdgeMeter<T> {
    /// `target` should count libc's edges too, since `cov` can show them.
    pub fn new(target: T) -> Self {
        Self { target, map: Vec::new(), modules: Vec::new() }
    }

    /// The positions in `self.modules` of the target's modules.
    fn current_modules(&mut self) -> Result<Vec<usize>> {
        let position = |mapped: MappedModule| {
            let is_same = |known: &ModuleCounts| {
                Arc::ptr_eq(&known.mapped.module, &mapped.module)
                    && known.mapped.first_edge_byte == mapped.first_edge_byte
            };
            if let Some(position) = self.modules.iter().position(is_same) {
                return Ok(position);
            }
            self.modules.push(ModuleCounts::new(mapped)?);
            Ok(self.modules.len() - 1)
        };
        self.target.mapped_modules().into_iter().map(position).collect()
    }
}

impl<T: HasModules> CoverageMeter for EdgeMeter<T> {
    fn add(&mut self, input: &[u8]) -> Result<usize> {
        Trial::run(&mut self.target, input, &mut self.map)?;
        for position in self.current_modules()? {
            self.modules[position].add(&self.map)?;
        }
        Ok(self.modules.iter().map(|module| module.edges_reached).sum())
    }

    fn finish(mut self: Box<Self>) -> Result<Coverage> {
        // A campaign may have no inputs.
        self.current_modules()?;
        let mut coverage = CodeCoverage::default();
        self.modules.into_iter().try_for_each(|module| module.add_to(&mut coverage))?;
        Ok(Coverage::Code(coverage))
    }
}
