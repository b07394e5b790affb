//! Where a function's labels lie among the blocks that translating its legacy exceptions adds.

use std::collections::HashMap;

use wasmparser::{FunctionBody, Result};

use crate::legacy_tries::{TryShape, try_shapes};

pub struct Labels {
    /// Of the `try`s that are still to come.
    pub shapes: HashMap<u32, TryShape>,
    /// The original's labels, outermost first. The first is the function's own.
    pub open: Vec<Label>,
}

#[derive(Default)]
pub struct Label {
    /// How many blocks lie around it in the new code.
    pub nesting: u32,
    /// The added blocks that are open just inside it.
    pub added: u32,
    pub shape: Option<TryShape>,
    pub handlers_begun: usize,
}

impl Labels {
    pub fn of(body: &FunctionBody<'_>) -> Result<Self> {
        Ok(Self { shapes: try_shapes(body)?, open: vec![Label::default()] })
    }

    /// The nesting of the innermost block of the new code.
    pub fn nesting(&self) -> u32 {
        self.open.last().map_or(0, |label| label.nesting + label.added)
    }

    /// The position in `open` of the label at this depth.
    pub fn position(&self, depth: u32) -> usize {
        self.open.len() - 1 - depth as usize
    }

    pub fn new_depth(&self, depth: u32) -> u32 {
        self.nesting() - self.open[self.position(depth)].nesting
    }
}
