//! A target that runs its inputs in a server.
//!
//! A whole run, with any reconnecting, happens in [`Target::settle`], before AFL++'s clock starts.
//! So only the server's time limit makes a hang, and never a slow or broken link.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use shim_target::text::printable;
use shim_target::{
    ActiveChecks, Checked, ComparisonSink, Diagnosis, FarTarget, InputShape, MAX_REPLAY_BYTES, Outcome, Runner, Target,
};

use crate::address::Address;
use crate::channel::{Channel, MAX_FRAME_BYTES};
use crate::hits;
use crate::messages::{Dictionary, Hello, MAGIC, Ran, Reply, Request, VERSION, Welcome};
use crate::placement::{self, Placement};
use crate::stream::Stream;

/// A server may have to compile before it answers.
const COMPILING_PATIENCE: Duration = Duration::from_secs(600);
/// Explaining an input may take this many of the server's time limits, most of them under the checks.
const LIMITS_PER_REQUEST: u32 = 25;
/// On top of that.
const RUNNING_PATIENCE: Duration = Duration::from_secs(60);
/// For one input, which may be what brings the server down.
const RETRIES: u32 = 3;
const RECONNECT_FOR: Duration = Duration::from_secs(10);
const RECONNECT_EVERY: Duration = Duration::from_millis(100);

pub struct Remote {
    address: Address,
    channel: Channel,
    welcome: Welcome,
    /// Whether runs report comparisons, once the server has been asked to prepare.
    comparing: Option<bool>,
    dictionary: Dictionary,
    settled: Option<Ran>,
    hits: Vec<u8>,
}

impl Remote {
    pub fn connect(address: &Address) -> Result<Self> {
        let (channel, welcome) = greet(address).with_context(|| format!("cannot use the server at {address}"))?;
        Ok(Self {
            address: address.clone(),
            channel,
            welcome,
            comparing: None,
            dictionary: Dictionary::new(),
            settled: None,
            hits: Vec::new(),
        })
    }

    pub fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    /// The files that an output folder keeps of the server's target.
    pub fn files(&mut self) -> Result<Vec<(OsString, Vec<u8>)>> {
        let mut files = Vec::new();
        for (number, (name, size)) in self.welcome.files.clone().into_iter().enumerate() {
            let name = OsString::from_vec(name);
            let stays_inside = Path::new(&name).components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(stays_inside, "the server names a file outside the output folder");
            let mut bytes = Vec::new();
            while bytes.len() < size {
                self.channel.send(&Request::File { number, start: bytes.len() }, &[])?;
                let ((), piece) = reply(&mut self.channel)?;
                ensure!(!piece.is_empty(), "the server sent only part of a file");
                bytes.extend_from_slice(piece);
            }
            files.push((name, bytes));
        }
        Ok(files)
    }

    fn prepare_for(&mut self, comparing: bool) -> Result<()> {
        if self.comparing.is_none() {
            self.with_retries(|remote| remote.ask_to_prepare(comparing))?;
            self.comparing = Some(comparing);
        }
        Ok(())
    }

    fn ask_to_prepare(&mut self, comparing: bool) -> Result<()> {
        let channel = &mut self.channel;
        let placement = Placement::of_this_thread().inspect(|_| placement::wait_for_turns());
        channel.send(&Request::Prepare { comparing, placement }, &[])?;
        (self.dictionary, _) = reply(channel)?;
        if channel.can_upgrade() {
            channel.send(&Request::OfferMemory, &[])?;
            if let Some(upgrade) = channel.receive_upgrade()? {
                channel.send(&Request::UseMemory, &[])?;
                channel.upgrade_as_client(upgrade)?;
            }
        }
        channel.set_patience(
            Duration::from_millis(self.welcome.timeout_ms).saturating_mul(LIMITS_PER_REQUEST) + RUNNING_PATIENCE,
        )
    }

    fn exchange(&mut self, input: &[u8], comparing: bool) -> Result<Ran> {
        self.prepare_for(comparing)?;
        self.ask(&Request::Run { comparing }, input)
    }

    /// Sends a request about `input`. The counters of a run are left in `hits`.
    fn ask<T: DeserializeOwned>(&mut self, request: &Request, input: &[u8]) -> Result<T> {
        ensure!(input.len() <= MAX_REPLAY_BYTES, "the input is longer than the limit of {MAX_REPLAY_BYTES} bytes");
        self.prepare_for(false)?;
        // Running an input twice does no harm, since each run meets the same state.
        self.with_retries(|remote| {
            remote.channel.send(request, input)?;
            let (answer, hits) = reply(&mut remote.channel)?;
            if matches!(request, Request::Run { .. }) {
                hits.clone_into(&mut remote.hits);
            }
            Ok(answer)
        })
    }

    fn with_retries<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        attempt(self).or_else(|first| {
            tracing::info!("reconnecting to the server at {}: {first:#}", self.address);
            self.retry(attempt).with_context(|| format!("lost the server at {} ({first:#})", self.address))
        })
    }

    fn retry<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let mut retries_left = RETRIES;
        loop {
            self.reconnect()?;
            retries_left -= 1;
            let prepared = self.comparing.map_or(Ok(()), |comparing| self.ask_to_prepare(comparing));
            let result = prepared.and_then(|()| attempt(self));
            if result.is_ok() || retries_left == 0 {
                return result;
            }
        }
    }

    fn reconnect(&mut self) -> Result<()> {
        // Our old connection must not take up the seat that we need.
        self.channel.hang_up();
        let start = Instant::now();
        let (channel, welcome) = loop {
            match greet(&self.address) {
                Err(_) if start.elapsed() < RECONNECT_FOR => thread::sleep(RECONNECT_EVERY),
                result => break result.with_context(|| format!("it did not come back within {RECONNECT_FOR:?}"))?,
            }
        };
        ensure!(
            (welcome.fingerprint, welcome.map_size) == (self.welcome.fingerprint, self.welcome.map_size),
            "it came back with another module, harness or options"
        );
        (self.channel, self.welcome) = (channel, welcome);
        Ok(())
    }

    fn finish(&mut self, input: &[u8], map: &mut [u8], comparing: bool) -> Result<Ran> {
        let ran = match self.settled.take() {
            Some(ran) if !comparing || self.comparing == Some(true) => ran,
            _ => self.exchange(input, comparing)?,
        };
        hits::put(&self.hits, map)?;
        Ok(ran)
    }
}

impl Target for Remote {
    shim_target::without!(warming, late_loading, screening, timeout, interrupts, distances);

    fn map_size(&self) -> usize {
        self.welcome.map_size
    }

    fn prepare(&mut self) -> Result<()> {
        self.prepare_for(false)
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        self.prepare_for(true)
    }

    fn settle(&mut self, input: &[u8]) -> Result<()> {
        self.settled = None;
        self.settled = Some(self.exchange(input, self.comparing == Some(true))?);
        Ok(())
    }

    fn runs_when_settling(&self) -> bool {
        true
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        Ok(self.finish(input, map, false)?.outcome)
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        let ran = self.finish(input, map, true)?;
        for (site, comparison) in &ran.comparisons {
            sink.record(*site, comparison.borrowed());
        }
        Ok(ran.outcome)
    }

    fn adds_checks(&self) -> bool {
        self.welcome.adds_checks
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        self.ask(&Request::Check, input)
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        self.dictionary.clone()
    }

    fn input_shape(&self) -> InputShape {
        self.welcome.input_shape.clone()
    }

    fn prepare_checks(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl FarTarget for Remote {
    fn target(&mut self) -> &mut dyn Target {
        self
    }

    /// A search ends with its connection, so this is not tried again.
    fn ask_search(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        self.prepare_for(false)?;
        self.channel.send(&Request::Search, message)?;
        let ((), answer) = reply(&mut self.channel)?;
        Ok(answer.to_vec())
    }
}

impl Runner for Remote {
    fn target(&mut self) -> &mut dyn Target {
        self
    }

    fn diagnose(&mut self, input: &[u8], limit: Option<Duration>) -> Result<Diagnosis> {
        self.ask(&Request::Diagnose { limit }, input)
    }

    fn checks(&self) -> ActiveChecks {
        self.welcome.checks.clone()
    }

    fn detects(&self, kind: &str) -> bool {
        self.welcome.blind_spots.iter().all(|blind| blind != kind)
    }
}

fn greet(address: &Address) -> Result<(Channel, Welcome)> {
    /// The most that AFL++ takes.
    const MAX_MAP_BYTES: usize = 1 << 29;
    let mut channel = Channel::new(Stream::connect(address)?, COMPILING_PATIENCE)?;
    // A full server refuses without listening, and its cause says more than our failure to send.
    let sent = channel.send(&Hello { magic: MAGIC, version: VERSION }, &[]);
    let (welcome, _) = reply::<Welcome>(&mut channel)?;
    sent?;
    ensure!(
        (shim_target::FIRST_FREE_BYTE..=MAX_MAP_BYTES).contains(&welcome.map_size),
        "its map has an impossible size"
    );
    Ok((channel, welcome))
}

fn reply<T: DeserializeOwned>(channel: &mut Channel) -> Result<(T, &[u8])> {
    let (reply, tail) = channel.receive::<Reply<T>>(MAX_FRAME_BYTES)?;
    Ok((reply.map_err(|cause| refusal(&cause))?, tail))
}

fn refusal(cause: &str) -> Error {
    anyhow!("it refused: {}", printable(cause))
}
