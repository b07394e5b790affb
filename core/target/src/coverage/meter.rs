//! How a back end measures coverage.

use anyhow::Result;

use crate::coverage::behaviours::BehaviourCoverage;
use crate::coverage::code::CodeCoverage;

/// Adds up what a series of inputs reaches.
pub trait CoverageMeter {
    /// Runs one input. Returns how many edges, or behaviours, all inputs so far have reached.
    fn add(&mut self, input: &[u8]) -> Result<usize>;

    fn finish(self: Box<Self>) -> Result<Coverage>;
}

pub enum Coverage {
    /// Of a target whose code we can see.
    Code(CodeCoverage),
    /// Of a target that is only watched from outside.
    Behaviours(BehaviourCoverage),
}
