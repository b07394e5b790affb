//! What is added to a module so that growing a table and dropping a segment can be undone, which no engine offers.
//!
//! A table keeps the slots that it has grown by, and a global says how many of its last ones are hidden.
//! A segment is never dropped, and a global says whether it seems so.

use std::collections::BTreeMap;

use wasm_analysis::AnalysedModule;
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasm_module::Segment;
use wasmparser::TypeRef;

use crate::additions::{Additions, constant};
use crate::emit::reference_type;
use crate::plan::InstrumentPlan;

pub struct Structure {
    /// A table that grows and is not among these costs a fresh instance.
    pub tables: BTreeMap<u32, GrowingTable>,
    /// The i32 global of each segment that some instruction drops.
    pub dropped: BTreeMap<Segment, u32>,
}

#[derive(Clone, Copy)]
pub struct GrowingTable {
    table: u32,
    /// The i32 global with the number of slots at its end that the module does not see.
    pub hidden: u32,
    /// Stands in for `table.grow`.
    pub grow: u32,
}

impl Structure {
    pub fn add(module: &AnalysedModule, plan: &InstrumentPlan, additions: &mut Additions) -> Self {
        let zero = constant(ValType::I32, 0);
        // Whoever provides a table would still see the hidden slots.
        let imported = module.imports.iter().filter(|import| matches!(import.ty, TypeRef::Table(_))).count();
        let mut tables = BTreeMap::new();
        // The host of a linked module keeps the sizes of all its tables.
        for &table in module.grown_tables.iter().filter(|_| !plan.linked) {
            let ty = module.tables[table as usize];
            if table as usize >= imported && !ty.table64 && ty.element_type.is_nullable() {
                let hidden = additions.global(ValType::I32, &zero);
                let growing = GrowingTable { table, hidden, grow: additions.next_function() };
                let element = ValType::Ref(reference_type(ty.element_type));
                additions.function(&[element, ValType::I32], &[ValType::I32], &growing.grow_function());
                tables.insert(table, growing);
            }
        }
        let dropped = module.dropped_segments.iter().map(|&segment| (segment, additions.global(ValType::I32, &zero)));
        Self { tables, dropped: dropped.collect() }
    }
}

impl GrowingTable {
    /// Pushes the size that the module sees.
    pub fn push_size(self, code: &mut InstructionSink<'_>) {
        code.table_size(self.table).global_get(self.hidden).i32_sub();
    }

    fn grow_function(self) -> Function {
        let (value, added, old) = (0, 1, 2);
        let mut function = Function::new([(1, ValType::I32)]);
        let code = &mut function.instructions();
        self.push_size(code);
        code.local_set(old);
        code.local_get(added).global_get(self.hidden).i32_gt_u().if_(BlockType::Empty);
        code.local_get(value).local_get(added).global_get(self.hidden).i32_sub().table_grow(self.table);
        code.i32_const(-1).i32_eq().if_(BlockType::Empty).i32_const(-1).return_().end().end();
        code.table_size(self.table).local_get(old).i32_sub().local_get(added).i32_sub().global_set(self.hidden);
        code.local_get(old).local_get(value).local_get(added).table_fill(self.table);
        code.local_get(old).end();
        function
    }
}
