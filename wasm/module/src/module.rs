//! A module as the user gave it, and what one quick reading tells about it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};
use wasmparser::{
    BinaryReader, CompositeInnerType, ExternalKind, FuncType, FunctionBody, GlobalType, MemoryType, StorageType,
    TableType, TypeRef,
};

use crate::changes::{ObjectWrite, Segment};
use crate::libraries;
use crate::survey::Survey;

pub const PAGE_BYTES: u64 = 1 << 16;

/// A position in the module's exports, which go on with those that the instrumenter adds.
pub type ExportId = usize;

/// Index spaces (`functions`, `memories`, ...) start with what is imported.
#[derive(Default)]
pub struct Module {
    pub bytes: Vec<u8>,
    /// A struct or an array type has an empty signature here, and its place in `object_types`.
    pub types: Vec<FuncType>,
    pub object_types: HashMap<u32, CompositeInnerType>,
    pub imports: Vec<Import>,
    /// Each function's index in `types`.
    pub functions: Vec<u32>,
    /// A module runs on one thread, so no memory is marked as shared here or in `imports`.
    pub memories: Vec<MemoryType>,
    /// The memories that the original declares as shared.
    pub shared_memories: Vec<u32>,
    /// Each tag's index in `types`.
    pub tags: Vec<u32>,
    pub tables: Vec<TableType>,
    pub globals: Vec<GlobalType>,
    pub exports: Vec<Export>,
    /// The functions that are not imported.
    pub bodies: Vec<Body>,
    pub data: Vec<DataSegment>,
    pub function_names: HashMap<u32, String>,
    pub sections: Vec<Section>,
    /// The tables that some instruction writes or grows.
    pub written_tables: Vec<u32>,
    pub grown_tables: Vec<u32>,
    pub dropped_segments: Vec<Segment>,
    pub object_writes: Vec<ObjectWrite>,
    /// Whether its code turns references of its own into the host's, or the other way round.
    pub converts_references: bool,
    pub start: Option<ExportId>,
    /// The global that points into a stack in linear memory.
    pub stack_pointer: Option<ExportId>,
    /// Whether the name section says which that is. If not, it is a guess.
    pub names_stack_pointer: bool,
    /// The memory that steps and imports work on.
    pub main_memory: usize,
    digest: OnceLock<[u8; 32]>,
}

pub struct Import {
    pub module: String,
    pub name: String,
    pub ty: TypeRef,
}

impl Import {
    pub fn key(&self) -> String {
        format!("{}.{}", self.module, self.name)
    }
}

#[derive(Clone)]
pub struct Export {
    /// `None` for something that we need to reach, and that only the instrumented module exports.
    pub name: Option<String>,
    pub kind: ExternalKind,
    pub index: u32,
}

pub struct Body {
    pub range: Range<usize>,
    pub survey: Survey,
}

pub struct DataSegment {
    /// Where it is loaded, if that is a constant.
    pub address: Option<u32>,
    pub range: Range<usize>,
}

pub struct Section {
    pub id: u8,
    pub custom_name: Option<String>,
    pub contents: Range<usize>,
}

impl Module {
    /// Stands for its bytes.
    pub fn digest(&self) -> &[u8; 32] {
        self.digest.get_or_init(|| Sha256::digest(&self.bytes).into())
    }

    pub fn code_bytes(&self) -> usize {
        self.bodies.first().zip(self.bodies.last()).map_or(0, |(first, last)| last.range.end - first.range.start)
    }

    pub fn imported_function_count(&self) -> u32 {
        (self.functions.len() - self.bodies.len()) as u32
    }

    /// The imported functions and their types, in the order of their indices.
    pub fn imported_functions(&self) -> impl Iterator<Item = (&Import, &FuncType)> {
        self.imports.iter().filter_map(|import| match import.ty {
            TypeRef::Func(ty) => Some((import, &self.types[ty as usize])),
            _ => None,
        })
    }

    pub fn signature(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize] as usize]
    }

    pub fn body(&self, function: u32) -> Option<&Body> {
        self.bodies.get(function.checked_sub(self.imported_function_count())? as usize)
    }

    pub fn code(&self, body: &Body) -> FunctionBody<'_> {
        FunctionBody::new(BinaryReader::new(&self.bytes[body.range.clone()], body.range.start as u64))
    }

    /// The module's own exports of one kind.
    pub fn named_exports(&self, kind: ExternalKind) -> impl Iterator<Item = (ExportId, &str)> {
        let of_kind = self.exports.iter().enumerate().filter(move |(_, export)| export.kind == kind);
        of_kind.filter_map(|(id, export)| Some((id, export.name.as_deref()?)))
    }

    pub fn find_export(&self, kind: ExternalKind, name: &str) -> Option<ExportId> {
        self.named_exports(kind).find(|(_, known)| *known == name).map(|(id, _)| id)
    }

    pub fn find_function(&self, name: &str) -> Option<ExportId> {
        self.find_export(ExternalKind::Func, name)
    }

    pub fn custom_section(&self, name: &str) -> Option<&[u8]> {
        let section = self.sections.iter().find(|section| section.custom_name.as_deref() == Some(name))?;
        Some(&self.bytes[section.contents.clone()])
    }

    /// The function that holds the instruction at `offset`.
    pub fn function_at(&self, offset: u32) -> u32 {
        self.imported_function_count() + self.bodies.partition_point(|body| body.range.end <= offset as usize) as u32
    }

    /// The type of the field or the elements that are written, if there are such.
    pub fn stored_by(&self, write: ObjectWrite) -> Option<StorageType> {
        match (self.object_types.get(&write.object_type())?, write) {
            (CompositeInnerType::Struct(ty), ObjectWrite::Field { field, .. }) => {
                ty.fields.get(field as usize).map(|field| field.element_type)
            }
            (CompositeInnerType::Array(ty), ObjectWrite::Element { .. } | ObjectWrite::Range { .. }) => {
                Some(ty.0.element_type)
            }
            _ => None,
        }
    }

    pub fn is_libc(&self, function: u32) -> bool {
        self.function_names.get(&function).is_some_and(|name| libraries::is_libc(name))
    }
}

/// The position in `exports` through which an item can be reached.
pub fn position_of_export(exports: &[Export], kind: ExternalKind, index: u32) -> Option<ExportId> {
    exports.iter().position(|export| export.kind == kind && export.index == index)
}

/// Makes an item reachable from the host, whether or not the module exports it.
pub fn reach(exports: &mut Vec<Export>, kind: ExternalKind, index: u32) -> ExportId {
    position_of_export(exports, kind, index).unwrap_or_else(|| {
        exports.push(Export { name: None, kind, index });
        exports.len() - 1
    })
}
