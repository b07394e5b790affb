//! Where a module's active segments go.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use wasm_encoder::SectionId;
use wasm_module::Module;
use wasmparser::{
    BinaryReader, ConstExpr, DataKind, DataSectionReader, ElementItems, ElementKind, ElementSectionReader, Operator,
};

#[derive(Default)]
pub struct Segments {
    /// A memory's index, an address, and the bytes in the module's binary.
    pub data: Vec<(usize, u32, Range<usize>)>,
    /// A table's index, a slot and a count.
    pub elements: Vec<(usize, u32, u32)>,
}

impl Segments {
    /// Those for the first `memories` memories and `tables` tables. `globals` has the values of the imported ones.
    pub fn of(module: &Module, memories: usize, tables: usize, globals: &[u64]) -> Result<Self> {
        let reader = |id: SectionId| {
            let contents = module.sections.iter().find(|section| section.id == id as u8)?.contents.clone();
            Some(BinaryReader::new(&module.bytes[contents.clone()], contents.start as u64))
        };
        let mut segments = Self::default();
        if let Some(reader) = reader(SectionId::Data).filter(|_| memories > 0) {
            for segment in DataSectionReader::new(reader)? {
                let segment = segment?;
                if let DataKind::Active { memory_index, offset_expr } = segment.kind
                    && (memory_index as usize) < memories
                {
                    let end = segment.range.end as usize;
                    let address = evaluate(&offset_expr, globals)?;
                    segments.data.push((memory_index as usize, address, end - segment.data.len()..end));
                }
            }
        }
        if let Some(reader) = reader(SectionId::Element).filter(|_| tables > 0) {
            for segment in ElementSectionReader::new(reader)? {
                let segment = segment?;
                let count = match segment.items {
                    ElementItems::Functions(items) => items.count(),
                    ElementItems::Expressions(_, items) => items.count(),
                };
                if let ElementKind::Active { table_index, offset_expr } = segment.kind
                    && let table = table_index.unwrap_or(0) as usize
                    && table < tables
                {
                    segments.elements.push((table, evaluate(&offset_expr, globals)?, count));
                }
            }
        }
        Ok(segments)
    }
}

fn evaluate(expression: &ConstExpr<'_>, globals: &[u64]) -> Result<u32> {
    let mut stack = Vec::new();
    for operator in expression.get_operators_reader() {
        let mut combine = |operation: fn(u32, u32) -> u32| {
            let (right, left) = (stack.pop()?, stack.pop()?);
            Some(operation(left, right))
        };
        let value = match operator? {
            Operator::I32Const { value } => Some(value as u32),
            Operator::I64Const { value } => Some(u32::try_from(value).unwrap_or(u32::MAX)),
            Operator::GlobalGet { global_index } => globals.get(global_index as usize).map(|&value| value as u32),
            Operator::I32Add | Operator::I64Add => combine(u32::wrapping_add),
            Operator::I32Sub | Operator::I64Sub => combine(u32::wrapping_sub),
            Operator::I32Mul | Operator::I64Mul => combine(u32::wrapping_mul),
            Operator::End => break,
            other => bail!("a segment's offset uses {other:?}, which is not supported"),
        };
        stack.push(value.context("a segment's offset cannot be worked out")?);
    }
    stack.pop().context("a segment has no offset")
}
