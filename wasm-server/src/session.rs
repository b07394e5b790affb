//! The server's side of one client, after the hello.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use screening::far::SearchHost;
use shim_target::{Comparison, ComparisonSink, Description, Runner};
use wasm_backend::Prototype;

use crate::channel::{Channel, MAX_FRAME_BYTES};
use crate::hits;
use crate::messages::{OwnedComparison, Ran, Reply, Request};

/// Keeps a reply under the limit of a frame, and is far more than AFL++ can use.
const MAX_COMPARISONS: usize = 500_000;
const FILE_PIECE_BYTES: usize = 8 << 20;

pub struct ClientSession {
    runner: Box<dyn Runner>,
    map_size: usize,
    /// Zero between runs.
    map: Vec<u8>,
    hits: Vec<u8>,
}

impl ClientSession {
    /// Ends only in an error, which is `HungUp` when all went well.
    pub fn serve(channel: &mut Channel, target: &Description, original: &Prototype, timeout: Duration) -> Result<()> {
        const TOO_EARLY: &str = "an input came before the request to prepare";
        let (mut session, mut offered, mut search) = (None::<Self>, None, SearchHost::default());
        loop {
            match channel.receive(MAX_FRAME_BYTES)? {
                (Request::Run { comparing }, input) => {
                    let session = session.as_mut().context(TOO_EARLY)?;
                    let ran = session.run(input, comparing)?;
                    channel.send(&Reply::Ok(ran), &session.hits)?;
                }
                (Request::Check, input) => {
                    let checked = session.as_mut().context(TOO_EARLY)?.runner.target().check(input)?;
                    channel.send(&Reply::Ok(checked), &[])?;
                }
                (Request::Diagnose { limit }, input) => {
                    let diagnosis = session.as_mut().context(TOO_EARLY)?.runner.diagnose(input, limit)?;
                    channel.send(&Reply::Ok(diagnosis), &[])?;
                }
                (Request::Search, message) => {
                    let answer = search.answer(message, || Ok((original.target()?, timeout)))?;
                    channel.send(&Reply::Ok(()), &answer)?;
                }
                (Request::File { number, start }, _) => {
                    let rest = target.files.get(number).and_then(|(_, bytes)| bytes.get(start..));
                    let rest = rest.context("there is no such piece of a file")?;
                    channel.send(&Reply::Ok(()), &rest[..rest.len().min(FILE_PIECE_BYTES)])?;
                }
                (Request::Prepare { comparing, placement }, _) => {
                    ensure!(session.is_none(), "the request to prepare came twice");
                    let mut runner = original.runner()?;
                    if comparing {
                        runner.target().prepare_comparing()?;
                    }
                    placement.inspect(|placement| placement.follow());
                    channel.send(&Reply::Ok(runner.target().dictionary()), &[])?;
                    session = Some(Self::new(runner));
                }
                (Request::OfferMemory, _) => offered = Some(channel.offer_upgrade()?),
                (Request::UseMemory, _) => channel.upgrade_as_server(offered.take().context("no memory was offered")?),
            }
        }
    }

    fn new(mut runner: Box<dyn Runner>) -> Self {
        let map_size = runner.target().map_size();
        Self { runner, map_size, map: vec![0; map_size.next_multiple_of(hits::BLOCK_BYTES)], hits: Vec::new() }
    }

    fn run(&mut self, input: &[u8], comparing: bool) -> Result<Ran> {
        let (target, map) = (self.runner.target(), &mut self.map[..self.map_size]);
        let mut comparisons = Comparisons::default();
        let outcome =
            if comparing { target.run_comparing(input, map, &mut comparisons)? } else { target.run(input, map)? };
        hits::take(&mut self.map, &mut self.hits);
        Ok(Ran { outcome, comparisons: comparisons.0 })
    }
}

#[derive(Default)]
struct Comparisons(Vec<(u32, OwnedComparison)>);

impl ComparisonSink for Comparisons {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        if self.0.len() < MAX_COMPARISONS {
            self.0.push((site, OwnedComparison::of(comparison)));
        }
    }
}
