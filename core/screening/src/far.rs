//! Both ends of a search that runs beside a target in another process. What carries the messages is the target's affair.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use shim_target::{FarTarget, MAX_INPUT_BYTES, Target};

use crate::search::orders::{Order, Progress, Searcher};
use crate::search::turns::{Search, SearchLimits};

#[derive(Serialize, Deserialize)]
enum Message {
    Start { seed: u64, longest_input: usize },
    Order(Order),
}

/// The screener's end.
pub struct FarSearch(Box<dyn FarTarget>);

impl FarSearch {
    pub fn start(mut target: Box<dyn FarTarget>, seed: u64, longest_input: usize) -> Result<Self> {
        target.ask_search(&postcard::to_allocvec(&Message::Start { seed, longest_input })?)?;
        Ok(Self(target))
    }
}

impl Searcher for FarSearch {
    fn obey(&mut self, order: Order) -> Result<Progress> {
        let answer = self.0.ask_search(&postcard::to_allocvec(&Message::Order(order))?)?;
        postcard::from_bytes(&answer).context("the search's answer is garbled")
    }

    fn target(&mut self) -> &mut dyn Target {
        self.0.target()
    }
}

/// The target's end.
#[derive(Default)]
pub struct SearchHost(Option<Search>);

impl SearchHost {
    /// `open` gives a target for a new search, and that target's time limit.
    pub fn answer(
        &mut self,
        message: &[u8],
        open: impl FnOnce() -> Result<(Box<dyn Target>, Duration)>,
    ) -> Result<Vec<u8>> {
        match postcard::from_bytes(message).context("the screener's message is garbled")? {
            Message::Start { seed, longest_input } => {
                self.0 = None;
                let (target, timeout) = open()?;
                let limits = SearchLimits { longest_input: longest_input.clamp(1, MAX_INPUT_BYTES), timeout };
                self.0 = Some(Search::start(target, seed, limits)?);
                Ok(Vec::new())
            }
            Message::Order(order) => {
                let search = self.0.as_mut().context("an order came before the search was started")?;
                Ok(postcard::to_allocvec(&search.obey(order)?)?)
            }
        }
    }
}
