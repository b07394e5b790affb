//! Running inputs with no AFL++.

use std::time::{Duration, Instant};

use anyhow::Result;
use shim_target::{Outcome, Target};

/// A prepared target and a coverage map for it.
pub struct Replayer<T: ?Sized = dyn Target> {
    map: Vec<u8>,
    target: Box<T>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    /// What AFL++'s clock would show.
    pub elapsed: Duration,
}

impl<T: Target + ?Sized> Replayer<T> {
    pub fn new(target: Box<T>) -> Self {
        let map = vec![0; target.map_size()];
        Self { map, target }
    }

    pub fn run(&mut self, input: &[u8]) -> Result<Trial> {
        self.map.fill(0);
        self.target.settle(input)?;
        let start = Instant::now();
        let outcome = self.target.run(input, &mut self.map)?;
        let elapsed = start.elapsed();
        Ok(Trial { outcome, elapsed })
    }

    /// The coverage of the last run.
    pub fn map(&self) -> &[u8] {
        &self.map
    }

    pub fn target(&self) -> &T {
        &self.target
    }

    pub fn target_mut(&mut self) -> &mut T {
        &mut self.target
    }
}
