//! One quick pass over a function's code, which is not yet validated. AFL++ waits for the number of
//! edges for as little as 200 ms, so nothing slow belongs here.

use std::collections::{BTreeMap, BTreeSet};

use wasmparser::{FunctionBody, Operator, Result};

use crate::changes::{ObjectWrite, Segment};
use crate::switches::Ways;

#[derive(Default)]
pub struct Survey {
    /// The ways out of its branches. Its entry is not among them.
    pub branch_edges: u32,
    pub has_loop: bool,
    pub has_legacy_try: bool,
    /// Whether it names a segment, or takes the reference of a function. No other module could do that for it.
    pub names_own_items: bool,
    pub loads_bytes: bool,
    pub stores_bytes: bool,
    /// The function that it calls as its last act.
    pub ends_by_calling: Option<u32>,
}

/// What the functions do to the module's shared state.
#[derive(Default)]
pub struct Uses {
    pub written_tables: BTreeSet<u32>,
    pub grown_tables: BTreeSet<u32>,
    pub dropped_segments: BTreeSet<Segment>,
    pub object_writes: BTreeSet<ObjectWrite>,
    pub converts_references: bool,
    /// How often each global has a constant taken from it, as a stack pointer has in a prologue.
    pub frames_reserved: BTreeMap<u32, u32>,
}

pub fn survey(body: &FunctionBody<'_>, uses: &mut Uses) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut label_is_loop = Vec::new();
    let mut prologue = Prologue::None;
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let operator = operators.read()?;
        prologue = match (prologue, &operator) {
            (_, &Operator::GlobalGet { global_index }) => Prologue::Read(global_index),
            (Prologue::Read(global), &Operator::I32Const { value }) => Prologue::Sized(global, value),
            (Prologue::Sized(global, 1..), Operator::I32Sub) | (Prologue::Sized(global, ..=-1), Operator::I32Add) => {
                Prologue::Lowered(global)
            }
            (Prologue::Lowered(global), Operator::LocalTee { .. }) => {
                *uses.frames_reserved.entry(global).or_default() += 1;
                Prologue::None
            }
            _ => Prologue::None,
        };
        survey.ends_by_calling = match operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => Some(function_index),
            Operator::End | Operator::Drop | Operator::Return => survey.ends_by_calling,
            _ => None,
        };
        survey.names_own_items |= matches!(
            operator,
            Operator::MemoryInit { .. }
                | Operator::DataDrop { .. }
                | Operator::TableInit { .. }
                | Operator::ElemDrop { .. }
                | Operator::RefFunc { .. }
        );
        match operator {
            Operator::Block { .. } | Operator::TryTable { .. } => label_is_loop.push(false),
            Operator::Loop { .. } => {
                label_is_loop.push(true);
                survey.has_loop = true;
            }
            Operator::If { .. } => {
                label_is_loop.push(false);
                survey.branch_edges += 2;
            }
            Operator::Try { .. } => {
                label_is_loop.push(false);
                survey.has_legacy_try = true;
            }
            Operator::End | Operator::Delegate { .. } => drop(label_is_loop.pop()),
            Operator::Br { relative_depth } => {
                let goes_back = label_is_loop.iter().rev().nth(relative_depth as usize) == Some(&true);
                survey.branch_edges += u32::from(goes_back);
            }
            Operator::BrIf { .. }
            | Operator::BrOnNull { .. }
            | Operator::BrOnNonNull { .. }
            | Operator::BrOnCast { .. }
            | Operator::BrOnCastFail { .. } => survey.branch_edges += 2,
            Operator::BrTable { targets } => survey.branch_edges += Ways::of(&targets)?.labels.len() as u32,
            Operator::Throw { .. }
            | Operator::ThrowRef
            | Operator::Rethrow { .. }
            | Operator::Catch { .. }
            | Operator::CatchAll => survey.branch_edges += 1,
            Operator::I32Load8U { .. } | Operator::I32Load8S { .. } => survey.loads_bytes = true,
            Operator::I32Store8 { .. } => survey.stores_bytes = true,
            Operator::TableSet { table }
            | Operator::TableFill { table }
            | Operator::TableInit { table, .. }
            | Operator::TableCopy { dst_table: table, .. } => drop(uses.written_tables.insert(table)),
            Operator::TableGrow { table } => {
                uses.written_tables.insert(table);
                uses.grown_tables.insert(table);
            }
            Operator::DataDrop { data_index } => _ = uses.dropped_segments.insert(Segment::Data(data_index)),
            Operator::ElemDrop { elem_index } => _ = uses.dropped_segments.insert(Segment::Element(elem_index)),
            Operator::AnyConvertExtern | Operator::ExternConvertAny => uses.converts_references = true,
            _ if let Some(write) = ObjectWrite::of(&operator) => _ = uses.object_writes.insert(write),
            _ => {}
        }
    }
    Ok(survey)
}

#[derive(Clone, Copy)]
enum Prologue {
    None,
    Read(u32),
    Sized(u32, i32),
    Lowered(u32),
}
