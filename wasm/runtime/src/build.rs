//! What all instances of one instrumented module share.

use std::sync::Arc;

use wasm_analysis::AnalysedModule;
use wasm_instrument::Instrumented;
use wasm_module::ExportId;
use wasmparser::{FuncType, ValType};

use crate::bindings::Bindings;

pub struct Build {
    pub module: Arc<AnalysedModule>,
    pub bindings: Arc<Bindings>,
    pub instrumented: Instrumented,
}

impl Build {
    /// The export of each memory.
    pub fn memory_exports(&self) -> impl Iterator<Item = ExportId> {
        let memories = 0..self.module.memories.len() as u32;
        memories.filter_map(|memory| self.module.export_of(wasmparser::ExternalKind::Memory, memory))
    }

    /// The type of an exported function, which may be one of our helpers.
    pub fn export_signature(&self, export: ExportId) -> FuncType {
        if export < self.module.exports.len() {
            self.module.export_signature(export).clone()
        } else if self.instrumented.controls.grow.contains(&export) {
            FuncType::new([ValType::I32], [ValType::I32])
        } else {
            FuncType::new([], [])
        }
    }
}
