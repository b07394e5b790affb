//! The server's side of one client, after the hello.

use anyhow::{Context, Result, ensure};
use shim_target::{Comparison, ComparisonSink, MAX_INPUT_BYTES, Target};

use super::channel::Channel;
use super::hits;
use super::messages::{Description, OwnedComparison, Ran, Reply, Request};
use crate::WasmTarget;

const MAX_REQUEST_BYTES: usize = MAX_INPUT_BYTES + 64;
/// Keeps a reply under the limit of a frame, and is far more than AFL++ can use.
const MAX_COMPARISONS: usize = 500_000;

pub struct Session {
    target: WasmTarget,
    map_size: usize,
    /// Zero between runs.
    map: Vec<u8>,
    hits: Vec<u8>,
}

impl Session {
    /// Ends only in an error, which is `HungUp` when all went well.
    pub fn serve(channel: &mut Channel, duplicate: impl Fn() -> Result<WasmTarget>) -> Result<()> {
        let (mut session, mut offered) = (None::<Self>, None);
        loop {
            match channel.receive(MAX_REQUEST_BYTES)? {
                (Request::Run { comparing, describing }, input) => {
                    let session = session.as_mut().context("an input came before the request to prepare")?;
                    let ran = session.run(input, comparing, describing)?;
                    channel.send(&Reply::Ok(ran), &session.hits)?;
                }
                (Request::Prepare { comparing, placement }, _) => {
                    ensure!(session.is_none(), "the request to prepare came twice");
                    let mut target = duplicate()?;
                    if comparing {
                        target.prepare_comparing()?;
                    }
                    placement.inspect(|placement| placement.follow());
                    channel.send(&Reply::Ok(target.dictionary()), &[])?;
                    session = Some(Self::new(target));
                }
                (Request::OfferMemory, _) => offered = Some(channel.offer_upgrade()?),
                (Request::UseMemory, _) => channel.upgrade_as_server(offered.take().context("no memory was offered")?),
            }
        }
    }

    fn new(target: WasmTarget) -> Self {
        let map_size = target.map_size();
        Self { target, map_size, map: vec![0; map_size.next_multiple_of(hits::BLOCK_BYTES)], hits: Vec::new() }
    }

    fn run(&mut self, input: &[u8], comparing: bool, describing: bool) -> Result<Ran> {
        ensure!(input.len() <= MAX_INPUT_BYTES, "an input is over the limit of {MAX_INPUT_BYTES} bytes");
        let (target, map) = (&mut self.target, &mut self.map[..self.map_size]);
        let mut comparisons = Comparisons::default();
        let outcome =
            if comparing { target.run_comparing(input, map, &mut comparisons)? } else { target.run(input, map)? };
        hits::take(&mut self.map, &mut self.hits);
        let description =
            describing.then(|| Description { results: target.results(), output: target.output().to_vec() });
        Ok(Ran { outcome, comparisons: comparisons.0, description })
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
