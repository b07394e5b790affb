//! Reads ahead in a function for what each legacy `try` must know as it opens. The code is not yet validated.

use std::collections::HashMap;

use wasmparser::{FunctionBody, Operator, Result};

/// Of a `try` or a `try_table`.
#[derive(Default)]
pub struct TryShape {
    pub handlers: Vec<Handler>,
    /// Whether it is the outermost one that some `delegate` within it skips.
    pub is_bypassed: bool,
    /// If it delegates past others, the outermost of them, as a position among the open labels.
    pub bypasses: Option<usize>,
}

pub struct Handler {
    /// `None` for `catch_all`.
    pub tag: Option<u32>,
    pub is_rethrown: bool,
}

/// By the offset of the instruction that opens each.
pub fn try_shapes(body: &FunctionBody<'_>) -> Result<HashMap<u32, TryShape>> {
    let mut shapes: HashMap<u32, TryShape> = HashMap::new();
    // For each open label, where it starts and whether it catches what is thrown here.
    let mut open = vec![(0, false)];
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        let (operator, offset) = operator?;
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => open.push((offset as u32, false)),
            Operator::Try { .. } | Operator::TryTable { .. } => open.push((offset as u32, true)),
            Operator::Catch { .. } | Operator::CatchAll => {
                let Some((start, catches)) = open.last_mut() else { break };
                *catches = false;
                let tag = if let Operator::Catch { tag_index } = operator { Some(tag_index) } else { None };
                shapes.entry(*start).or_default().handlers.push(Handler { tag, is_rethrown: false });
            }
            Operator::Rethrow { relative_depth } => {
                let shape = open.iter().rev().nth(relative_depth as usize).and_then(|(start, _)| shapes.get_mut(start));
                if let Some(handler) = shape.and_then(|shape| shape.handlers.last_mut()) {
                    handler.is_rethrown = true;
                }
            }
            Operator::Delegate { relative_depth } => {
                let Some((start, _)) = open.pop() else { break };
                let mut skipped = open.len().saturating_sub(relative_depth as usize)..open.len();
                if let Some(outermost) = skipped.find(|&label| open[label].1) {
                    shapes.entry(open[outermost].0).or_default().is_bypassed = true;
                    shapes.entry(start).or_default().bypasses = Some(outermost);
                }
            }
            Operator::End => _ = open.pop(),
            _ => {}
        }
    }
    Ok(shapes)
}
