//! What the screener asks of a search, whether that runs in the same process or beside a server's engine.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use shim_target::Target;

use crate::reports::{Archive, Reports};
use crate::search::turns::{Find, Search};

/// Whoever gives the orders, they end.
const LONGEST_RUN: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Take in an input that afl-fuzz has already.
    Learn(Vec<u8>),
    /// Try mutants for this long, or until there is a finding.
    Run(Duration),
}

/// What has come of an order.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    /// The worth of what was found, in new edges.
    pub gain: f64,
    /// How many mutants have been tried since the start.
    pub screened: u64,
    /// For afl-fuzz, the most urgent first.
    pub finds: Vec<Find>,
    reports: Reports,
}

pub trait Searcher {
    /// Its findings are not saved yet.
    fn obey(&mut self, order: Order) -> Result<Progress>;

    fn target(&mut self) -> &mut dyn Target;

    fn obey_and_save(&mut self, order: Order, archive: &mut Archive) -> Result<Progress> {
        let mut progress = self.obey(order)?;
        archive.save(std::mem::take(&mut progress.reports), self.target())?;
        Ok(progress)
    }
}

impl Searcher for Search {
    fn obey(&mut self, order: Order) -> Result<Progress> {
        let gain = match order {
            Order::Learn(input) => self.learn(input)?,
            Order::Run(time) => self.run_until(Instant::now() + time.min(LONGEST_RUN))?,
        };
        let (finds, reports) = (self.finds.drain(..).collect(), std::mem::take(&mut self.runner.reports));
        Ok(Progress { gain, screened: self.screened(), finds, reports })
    }

    fn target(&mut self) -> &mut dyn Target {
        self.runner.target.as_mut()
    }
}
