//! The functions through which a linked module asks its host for the size of a table.

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, ExportKind, Function, RefType, TableType, ValType};
use wasm_module::ExportId;

use crate::additions::Additions;
use crate::plan::InstrumentPlan;

pub struct LinkedTables {
    /// As [`crate::plan::Controls::resizer`].
    pub resizer: ExportId,
    /// Takes a table's index and a number of slots to add. Gives the size before, or -1.
    pub resize: u32,
    /// For each table, what stands in for `table.grow`, and the type of its elements.
    pub tables: Vec<(u32, ValType)>,
}

impl LinkedTables {
    pub fn add(module: &AnalysedModule, plan: &InstrumentPlan, additions: &mut Additions) -> Result<Option<Self>> {
        if !plan.linked || module.tables.is_empty() {
            return Ok(None);
        }
        let one_slot =
            TableType { element_type: RefType::FUNCREF, table64: false, minimum: 1, maximum: Some(1), shared: false };
        let (slot, ty) = (additions.table(one_slot), additions.function_type(&[ValType::I32; 2], &[ValType::I32]));
        let mut body = Function::new([]);
        body.instructions().local_get(0).local_get(1).i32_const(0).call_indirect(slot, ty).end();
        let resize = additions.function(&[ValType::I32; 2], &[ValType::I32], &body);

        let mut tables = Vec::new();
        for (table, ty) in (0..).zip(&module.tables) {
            let element = ValType::Ref(RoundtripReencoder.ref_type(ty.element_type)?);
            let (value, added, old) = (0, 1, 2);
            let mut body = Function::new([(1, ValType::I32)]);
            let code = &mut body.instructions();
            code.i32_const(table as i32).local_get(added).call(resize).local_tee(old).i32_const(-1).i32_ne();
            code.if_(BlockType::Empty).local_get(old).local_get(value).local_get(added).table_fill(table).end();
            code.local_get(old).end();
            tables.push((additions.function(&[element, ValType::I32], &[ValType::I32], &body), element));
        }
        Ok(Some(Self { resizer: additions.export(ExportKind::Table, slot), resize, tables }))
    }
}
