//! Appends items to a module's index spaces, and writes out the result.

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    ConstExpr, Encode, EntityType, ExportKind, Function, GlobalType, MemoryType, RefType, SectionId, TableType, ValType,
};
use wasm_module::{ExportId, Module};
use wasmparser::{BinaryReader, ExternalKind, TypeRef};

use crate::plan::InstrumentPlan;

/// The order that the format demands, without the start section, which is left out.
const SECTION_ORDER: [SectionId; 12] = [
    SectionId::Type,
    SectionId::Import,
    SectionId::Function,
    SectionId::Table,
    SectionId::Memory,
    SectionId::Tag,
    SectionId::Global,
    SectionId::Export,
    SectionId::Element,
    SectionId::DataCount,
    SectionId::Code,
    SectionId::Data,
];

/// Encoded items for the end of one section.
#[derive(Default)]
struct Items {
    first_index: u32,
    count: u32,
    bytes: Vec<u8>,
}

impl Items {
    fn after(existing: usize) -> Self {
        Self { first_index: existing as u32, ..Self::default() }
    }

    fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> u32 {
        encode(&mut self.bytes);
        self.count += 1;
        self.first_index + self.count - 1
    }
}

pub struct Additions {
    types: Items,
    imports: Items,
    functions: Items,
    code: Items,
    tables: Items,
    memories: Items,
    globals: Items,
    exports: Items,
    elements: Items,
    export_names: Vec<String>,
}

impl Additions {
    pub fn new(module: &AnalysedModule, plan: &InstrumentPlan) -> Self {
        let shadow = module.active_sanitizer().and(module.memories.last());
        let mut additions = Self {
            types: Items::after(module.types.len()),
            imports: Items::default(),
            functions: Items::after(module.functions.len()),
            code: Items::default(),
            tables: Items::after(module.tables.len()),
            memories: Items::after(module.memories.len() - usize::from(shadow.is_some())),
            globals: Items::after(module.globals.len()),
            exports: Items::default(),
            elements: Items::default(),
            export_names: Vec::new(),
        };
        if let Some(shadow) = plan.imported_shadow(module) {
            additions.memories.first_index += 1;
            additions.imports.push(|bytes| {
                ["afl-shim", "shadow"].iter().for_each(|name| name.encode(bytes));
                EntityType::Memory(shadow.into()).encode(bytes);
            });
        } else if let Some(&shadow) = shadow {
            additions.memories.push(|bytes| MemoryType::from(shadow).encode(bytes));
        }
        for export in &module.exports {
            match &export.name {
                Some(name) => additions.export_names.push(name.clone()),
                None => drop(additions.export(export_kind(export.kind), export.index)),
            }
        }
        additions
    }

    /// The index that [`Additions::function`] will give next.
    pub fn next_function(&self) -> u32 {
        self.functions.first_index + self.functions.count
    }

    /// The index that the next type will have.
    pub fn next_type(&self) -> u32 {
        self.types.first_index + self.types.count
    }

    pub fn function_type(&mut self, params: &[ValType], results: &[ValType]) -> u32 {
        const FUNCTION_TYPE: u8 = 0x60;
        self.types.push(|bytes| {
            bytes.push(FUNCTION_TYPE);
            params.encode(bytes);
            results.encode(bytes);
        })
    }

    /// A struct of immutable fields. Only one with no supertype can be extended.
    pub fn struct_type(&mut self, supertype: Option<u32>, fields: &[ValType]) -> u32 {
        const OPEN_TYPE: u8 = 0x50;
        const FINAL_TYPE: u8 = 0x4f;
        const STRUCT_TYPE: u8 = 0x5f;
        const IMMUTABLE: u8 = 0;
        self.types.push(|bytes| {
            bytes.push(if supertype.is_some() { FINAL_TYPE } else { OPEN_TYPE });
            supertype.as_slice().encode(bytes);
            bytes.push(STRUCT_TYPE);
            fields.len().encode(bytes);
            for field in fields {
                field.encode(bytes);
                bytes.push(IMMUTABLE);
            }
        })
    }

    pub fn function(&mut self, params: &[ValType], results: &[ValType], body: &Function) -> u32 {
        let ty = self.function_type(params, results);
        self.code.push(|bytes| body.encode(bytes));
        self.functions.push(|bytes| ty.encode(bytes))
    }

    pub fn table(&mut self, ty: TableType) -> u32 {
        self.tables.push(|bytes| ty.encode(bytes))
    }

    /// A table that holds these functions, and cannot grow.
    pub fn table_of(&mut self, functions: &[u32]) -> u32 {
        const ACTIVE_WITH_TABLE: u8 = 2;
        const FUNCTIONS: u8 = 0;
        let (element_type, size) = (RefType::FUNCREF, functions.len() as u64);
        let table =
            self.table(TableType { element_type, table64: false, minimum: size, maximum: Some(size), shared: false });
        self.elements.push(|bytes| {
            bytes.push(ACTIVE_WITH_TABLE);
            table.encode(bytes);
            ConstExpr::i32_const(0).encode(bytes);
            bytes.push(FUNCTIONS);
            functions.encode(bytes);
        });
        table
    }

    /// The index that the next table will have.
    pub fn next_table(&self) -> u32 {
        self.tables.first_index + self.tables.count
    }

    /// Exports every table, memory, global and tag that there is so far, in that order.
    pub fn export_all_state(&mut self, tags: usize) -> Vec<ExportId> {
        let count = |items: &Items| items.first_index + items.count;
        let counts = [
            (ExportKind::Table, count(&self.tables)),
            (ExportKind::Memory, count(&self.memories)),
            (ExportKind::Global, count(&self.globals)),
            (ExportKind::Tag, tags as u32),
        ];
        let items = counts.into_iter().flat_map(|(kind, count)| (0..count).map(move |index| (kind, index)));
        items.map(|(kind, index)| self.export(kind, index)).collect()
    }

    /// A table of one slot, into which the host can put a function of its own.
    pub fn slot_for_host(&mut self) -> u32 {
        let element_type = RefType::FUNCREF;
        self.table(TableType { element_type, table64: false, minimum: 1, maximum: Some(1), shared: false })
    }

    pub fn memory(&mut self, pages: u64) -> u32 {
        let ty =
            MemoryType { minimum: pages, maximum: Some(pages), memory64: false, shared: false, page_size_log2: None };
        self.memories.push(|bytes| ty.encode(bytes))
    }

    /// A mutable global.
    pub fn global(&mut self, val_type: ValType, initial: &ConstExpr) -> u32 {
        self.globals.push(|bytes| {
            GlobalType { val_type, mutable: true, shared: false }.encode(bytes);
            initial.encode(bytes);
        })
    }

    pub fn export(&mut self, kind: ExportKind, index: u32) -> ExportId {
        let id = self.export_names.len();
        let name = format!("\0afl-shim {id}");
        self.exports.push(|bytes| {
            name.encode(bytes);
            kind.encode(bytes);
            index.encode(bytes);
        });
        self.export_names.push(name);
        id
    }

    /// The new binary with `bodies` in place of the original ones, their offset in it, and the
    /// names of all exports. Custom sections are left out: their offsets would be wrong.
    pub fn assemble(self, module: &AnalysedModule, bodies: &[u8]) -> Result<(Vec<u8>, usize, Vec<String>)> {
        let mut binary = wasm_encoder::Module::HEADER.to_vec();
        let mut bodies_offset = 0;
        let nothing = Items::default();
        for id in SECTION_ORDER {
            let added = match id {
                SectionId::Type => &self.types,
                SectionId::Import => &self.imports,
                SectionId::Function => &self.functions,
                SectionId::Table => &self.tables,
                SectionId::Memory => &self.memories,
                SectionId::Global => &self.globals,
                SectionId::Export => &self.exports,
                SectionId::Element => &self.elements,
                SectionId::Code => &self.code,
                _ => &nothing,
            };
            let (count, mut items) = match module.sections.iter().find(|section| section.id == id as u8) {
                Some(section) => split_count(&module.bytes[section.contents.clone()])?,
                None if added.count > 0 => (0, &[][..]),
                None => continue,
            };
            let unshared = unshared_items(module, id)?;
            if id == SectionId::Code {
                items = bodies;
            } else if let Some(unshared) = &unshared {
                items = unshared;
            }
            let mut new_count = Vec::new();
            (count + added.count).encode(&mut new_count);
            binary.push(id as u8);
            (new_count.len() + items.len() + added.bytes.len()).encode(&mut binary);
            binary.extend(new_count);
            if id == SectionId::Code {
                bodies_offset = binary.len();
            }
            binary.extend_from_slice(items);
            binary.extend_from_slice(&added.bytes);
        }
        Ok((binary, bodies_offset, self.export_names))
    }
}

/// The items of a section that may declare a shared memory, with the types that the memories are run with.
fn unshared_items(module: &Module, section: SectionId) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match section {
        _ if module.shared_memories.is_empty() => return Ok(None),
        SectionId::Import => {
            for import in &module.imports {
                import.module.encode(&mut bytes);
                import.name.encode(&mut bytes);
                RoundtripReencoder.entity_type(import.ty)?.encode(&mut bytes);
            }
        }
        SectionId::Memory => {
            let imported = module.imports.iter().filter(|import| matches!(import.ty, TypeRef::Memory(_))).count();
            module.memories[imported..].iter().for_each(|&memory| MemoryType::from(memory).encode(&mut bytes));
        }
        _ => return Ok(None),
    }
    Ok(Some(bytes))
}

fn split_count(contents: &[u8]) -> Result<(u32, &[u8])> {
    let mut reader = BinaryReader::new(contents, 0);
    let count = reader.read_var_u32()?;
    Ok((count, &contents[reader.current_position()..]))
}

fn export_kind(kind: ExternalKind) -> ExportKind {
    match kind {
        ExternalKind::Func | ExternalKind::FuncExact => ExportKind::Func,
        ExternalKind::Table => ExportKind::Table,
        ExternalKind::Memory => ExportKind::Memory,
        ExternalKind::Global => ExportKind::Global,
        ExternalKind::Tag => ExportKind::Tag,
    }
}

/// A constant expression for `value` as any number type, or for a zero vector or null reference.
pub fn constant(ty: ValType, value: i64) -> ConstExpr {
    match ty {
        ValType::I32 => ConstExpr::i32_const(value as i32),
        ValType::I64 => ConstExpr::i64_const(value),
        ValType::F32 => ConstExpr::f32_const((value as f32).into()),
        ValType::F64 => ConstExpr::f64_const((value as f64).into()),
        ValType::V128 => ConstExpr::v128_const(0),
        ValType::Ref(ty) => ConstExpr::ref_null(ty.heap_type),
    }
}
