//! Running inputs for their coverage, with no AFL++.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::outcome::Outcome;
use crate::target::Target;

/// One run, as AFL++ would see it.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    /// What AFL++'s clock would show.
    pub elapsed: Duration,
}

impl Trial {
    /// Runs `input`, and leaves its coverage in `map`.
    pub fn run(target: &mut dyn Target, input: &[u8], map: &mut Vec<u8>) -> Result<Self> {
        map.clear();
        map.resize(target.map_size(), 0);
        target.settle(input)?;
        let start = Instant::now();
        let outcome = target.run(input, map)?;
        Ok(Self { outcome, elapsed: start.elapsed() })
    }
}
