//! Makes a module of some instrumented functions, which imports all else from the skeleton.
//!
//! Only calls change, since every other index means what it does in the skeleton.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_encoder::{
    Encode, EntityType, ExportKind, ExportSection, FunctionSection, ImportSection, InstructionSink, RawSection,
    SectionId, TagKind, TagType, TypeSection,
};
use wasm_module::Module;
use wasmparser::{BinaryReader, BlockType, FunctionBody, Operator};

use crate::rewriter::Output;
use crate::site_table::Sites;
use crate::skeleton::{Skeleton, is_left_out, value_types};

pub struct Part {
    /// The functions of the skeleton that it imports, before [`Skeleton::state`].
    pub imported: Vec<u32>,
    /// The functions that it defines and exports, in order.
    pub defined: Vec<u32>,
    pub sites: Sites,
}

pub struct PartWriter<'a> {
    pub module: &'a AnalysedModule,
    pub skeleton: &'a Skeleton,
    /// The skeleton's index spaces.
    pub items: &'a Module,
}

/// A call in instrumented code.
struct Call {
    start: usize,
    end: usize,
    callee: u32,
    is_tail: bool,
}

struct Body {
    start: usize,
    end: usize,
    calls: Vec<Call>,
}

impl PartWriter<'_> {
    /// `output` holds the bodies of `defined`.
    pub fn write(&self, defined: Vec<u32>, output: &mut Output) -> Result<(Vec<u8>, Part)> {
        let mut types = BTreeSet::from_iter(self.items.tags.iter().copied());
        let mut reader = BinaryReader::new(&output.code, 0);
        let bodies = defined.iter().map(|_| survey(&reader.read()?, &mut types)).collect::<Result<Vec<_>>>()?;
        let callees = BTreeSet::from_iter(bodies.iter().flat_map(|body| &body.calls).map(|call| call.callee));
        types.extend(callees.iter().chain(&defined).map(|&function| self.items.functions[function as usize]));
        let imported = Vec::from_iter(callees.into_iter().filter(|&callee| !is_left_out(self.module, callee)));

        let mut binary = wasm_encoder::Module::new();
        binary.section(&self.types(&types, output)).section(&self.imports(&imported));
        let (mut functions, mut exports) = (FunctionSection::new(), ExportSection::new());
        for (index, &function) in (imported.len() as u32..).zip(&defined) {
            functions.function(self.items.functions[function as usize]);
            exports.export(&function.to_string(), ExportKind::Func, index);
        }
        let indices = imported.iter().chain(&defined).copied().zip(0..).collect();
        let code = self.code(&bodies, &indices, output);
        binary.section(&functions).section(&exports).section(&RawSection { id: SectionId::Code as u8, data: &code });
        let mut sites = std::mem::take(&mut output.sites);
        sites.place(binary.len() - code.len(), code.len());
        Ok((binary.finish(), Part { imported, defined, sites }))
    }

    /// The engine compiles a trampoline for each distinct type, so those that are not `used` are all made the same.
    fn types(&self, used: &BTreeSet<u32>, output: &Output) -> TypeSection {
        let mut types = TypeSection::new();
        for (index, ty) in (0..).zip(&self.items.types) {
            match used.contains(&index) {
                true => types.ty().function(value_types(ty.params()), value_types(ty.results())),
                false => types.ty().function([], []),
            }
        }
        for (params, results) in &output.block_types {
            types.ty().function(params.iter().copied(), results.iter().copied());
        }
        types
    }

    fn imports(&self, functions: &[u32]) -> ImportSection {
        let Module { tables, memories, globals, tags, .. } = self.items;
        const PLAIN: &str = "a module in parts has no typed references";
        let types = (functions.iter().map(|&function| EntityType::Function(self.items.functions[function as usize])))
            .chain(tables.iter().map(|&ty| EntityType::Table(ty.try_into().expect(PLAIN))))
            .chain(memories.iter().map(|&ty| EntityType::Memory(ty.into())))
            .chain(globals.iter().map(|&ty| EntityType::Global(ty.try_into().expect(PLAIN))))
            .chain(tags.iter().map(|&ty| EntityType::Tag(TagType { kind: TagKind::Exception, func_type_idx: ty })));
        let mut imports = ImportSection::new();
        types.for_each(|ty| _ = imports.import("", "", ty));
        imports
    }

    /// The contents of the code section. The sites move with their instructions.
    fn code(&self, bodies: &[Body], indices: &HashMap<u32, u32>, output: &mut Output) -> Vec<u8> {
        let (mut code, mut moved) = (Vec::new(), 0);
        bodies.len().encode(&mut code);
        let sites = &mut output.sites.sites;
        for body in bodies {
            let (first_site, mut bytes, mut copied) = (moved, Vec::new(), body.start);
            for call in body.calls.iter().map(Some).chain([None]) {
                // A call's site lies at its start.
                let (end, sites_end) = call.map_or((body.end, body.end), |call| (call.start, call.start + 1));
                while let Some(site) = sites.get_mut(moved).filter(|site| (site.position as usize) < sites_end) {
                    site.position = (site.position as usize - copied + bytes.len()) as u32;
                    moved += 1;
                }
                bytes.extend_from_slice(&output.code[copied..end]);
                if let Some(call) = call {
                    self.call(&mut InstructionSink::new(&mut bytes), call, indices.get(&call.callee).copied());
                    copied = call.end;
                }
            }
            bytes.len().encode(&mut code);
            sites[first_site..moved].iter_mut().for_each(|site| site.position += code.len() as u32);
            code.extend(bytes);
        }
        code
    }

    /// `index` is the callee's in this part, if it has one.
    fn call(&self, code: &mut InstructionSink<'_>, call: &Call, index: Option<u32>) {
        let (table, ty) = (self.skeleton.table, self.items.functions[call.callee as usize]);
        if index.is_none() {
            self.skeleton.push_slot(code, call.callee);
        }
        match (index, call.is_tail) {
            (Some(index), false) => code.call(index),
            (Some(index), true) => code.return_call(index),
            (None, false) => code.call_indirect(table, ty),
            (None, true) => code.return_call_indirect(table, ty),
        };
    }
}

/// Adds the types that the body names to `types`.
fn survey(body: &FunctionBody<'_>, types: &mut BTreeSet<u32>) -> Result<Body> {
    let (mut operators, mut calls) = (body.get_operators_reader()?, Vec::new());
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let block_type = match operator {
            Operator::Call { function_index: callee } | Operator::ReturnCall { function_index: callee } => {
                let is_tail = matches!(operator, Operator::ReturnCall { .. });
                calls.push(Call {
                    start: start as usize,
                    end: operators.original_position() as usize,
                    callee,
                    is_tail,
                });
                continue;
            }
            Operator::CallIndirect { type_index, .. } | Operator::ReturnCallIndirect { type_index, .. } => {
                BlockType::FuncType(type_index)
            }
            Operator::Block { blockty } | Operator::Loop { blockty } | Operator::If { blockty } => blockty,
            Operator::TryTable { try_table } => try_table.ty,
            _ => continue,
        };
        if let BlockType::FuncType(ty) = block_type {
            types.insert(ty);
        }
    }
    Ok(Body { start: body.range().start as usize, end: body.range().end as usize, calls })
}
