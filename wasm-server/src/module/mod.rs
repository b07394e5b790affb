//! A module as the user gave it, and what one quick reading tells about it.

mod features;
mod host_throws;
mod libc_names;
mod load;
mod parse;
mod survey;

use std::collections::HashMap;
use std::ops::Range;

use shim_target::{Frame, Scalar};
use wasmparser::{
    BinaryReader, ExternalKind, FuncType, FunctionBody, GlobalType, MemoryType, TableType, TypeRef, ValType,
};

pub(crate) use features::{explain_invalid, features_of};
pub use survey::Survey;
pub use survey::distinct_targets;

pub const PAGE_BYTES: u64 = 1 << 16;

/// A position in the module's exports, which go on with those that the instrumenter adds.
pub type ExportId = usize;

/// Index spaces (`functions`, `memories`, ...) start with what is imported.
#[derive(Default)]
pub struct Module {
    pub bytes: Vec<u8>,
    pub types: Vec<FuncType>,
    pub imports: Vec<Import>,
    /// Each function's index in `types`.
    pub functions: Vec<u32>,
    pub memories: Vec<MemoryType>,
    pub tables: Vec<TableType>,
    pub globals: Vec<GlobalType>,
    pub exports: Vec<Export>,
    /// The functions that are not imported.
    pub bodies: Vec<Body>,
    pub data: Vec<DataSegment>,
    pub function_names: HashMap<u32, String>,
    /// What the glue or the code says that a function was called before it was minified or stripped.
    pub true_names: HashMap<u32, String>,
    pub sections: Vec<Section>,
    /// The tables that some instruction writes.
    pub written_tables: Vec<u32>,
    pub start: Option<ExportId>,
    /// The global that points into a stack in linear memory.
    pub stack_pointer: Option<ExportId>,
    /// Whether the name section says which that is. If not, it is a guess.
    pub names_stack_pointer: bool,
    /// The memory that steps and imports work on.
    pub main_memory: usize,
    /// What is to be checked. Its shadow is the last of `memories`, and is not in `bytes`.
    pub sanitizer: Option<crate::sanitizer::Sanitizer>,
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

    /// The type of an exported function.
    pub fn export_signature(&self, export: ExportId) -> &FuncType {
        self.signature(self.exports[export].index)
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

    /// An exported function, or one of this name that we have made reachable.
    pub fn find_callable(&self, name: &str) -> Option<ExportId> {
        self.find_function(name).or_else(|| self.export_of(ExternalKind::Func, self.function_named(name)?))
    }

    /// The export, ours or the module's, through which an item can be reached.
    pub fn export_of(&self, kind: ExternalKind, index: u32) -> Option<ExportId> {
        self.exports.iter().position(|export| export.kind == kind && export.index == index)
    }

    /// The first function of this name, exported or not.
    pub fn function_named(&self, name: &str) -> Option<u32> {
        let names = self.true_names.iter().chain(&self.function_names);
        let defined = names.filter(|(index, _)| **index >= self.imported_function_count());
        defined.filter(|(_, known)| *known == name).map(|(&index, _)| index).min()
    }

    /// The most telling name that a function has.
    pub fn name_of(&self, function: u32) -> Option<&str> {
        self.true_names.get(&function).or(self.function_names.get(&function)).map(String::as_str)
    }

    pub fn custom_section(&self, name: &str) -> Option<&[u8]> {
        let section = self.sections.iter().find(|section| section.custom_name.as_deref() == Some(name))?;
        Some(&self.bytes[section.contents.clone()])
    }

    pub fn is_libc(&self, function: u32) -> bool {
        self.function_names.get(&function).is_some_and(|name| libc_names::is_libc(name))
    }

    /// The frame of the instruction at `offset`.
    pub fn frame_at(&self, offset: u32) -> Frame {
        let body = self.bodies.partition_point(|body| body.range.end <= offset as usize);
        let function = self.imported_function_count() + body as u32;
        Frame { function, name: self.name_of(function).map(str::to_owned), offset }
    }
}

/// `None` for vectors and references.
pub fn scalar_of(ty: ValType) -> Option<Scalar> {
    match ty {
        ValType::I32 => Some(Scalar::I32),
        ValType::I64 => Some(Scalar::I64),
        ValType::F32 => Some(Scalar::F32),
        ValType::F64 => Some(Scalar::F64),
        ValType::V128 | ValType::Ref(_) => None,
    }
}
