//! Sorts a campaign's crashes and hangs into distinct findings, and looks closely at each.

mod confirm;
mod groups;
mod last_words;
mod minimize;
mod sighting;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use campaign::files;
use serde::Serialize;
use shim_target::{InputShape, Outcome};
use wasm_server::Options;

use crate::{Place, StoredTarget, Symbols};
pub use confirm::{Agreement, Check};
pub use groups::{Group, Sorting, sort};
use sighting::Sighting;

/// What all the findings together may spend on minimising, unless that leaves one under the second.
const MINIMIZING_TIME: (Duration, Duration) = (Duration::from_secs(4), Duration::from_millis(100));

/// One distinct finding. Any text in it may come from the module.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `crash`, `hang`, or `rejected` for running out of the memory that `--max-memory` allows.
    pub outcome: &'static str,
    pub kind: &'static str,
    pub message: String,
    pub stack: Vec<Place>,
    pub related: Vec<Related>,
    pub count: u64,
    /// The smallest that we have.
    pub input: PathBuf,
    pub bytes: usize,
    /// The campaign's own file, from which `input` was made.
    pub found: PathBuf,
    pub found_bytes: usize,
    /// What a function of numbers reads from `input`.
    pub arguments: Option<Vec<String>>,
    /// The last lines that the module printed.
    pub output: Vec<String>,
    pub stubs: Vec<String>,
    /// A silent memory bug that the same input meets earlier, and that may be the cause.
    pub sanitizer: Option<String>,
    pub original: Option<Check>,
    pub other_engine: Option<Check>,
    /// Those that it shows under.
    #[serde(skip)]
    pub options: Options,
}

/// Where the memory in question was "allocated" or "freed".
#[derive(Clone, Debug, Serialize)]
pub struct Related {
    pub what: String,
    pub stack: Vec<Place>,
}

impl Group {
    /// The finding as its shortest input shows it. Runs nothing.
    pub fn describe(&self, target: &StoredTarget, symbols: &Symbols<'_>) -> Finding {
        self.finding(&self.sighting, &self.input, target, symbols)
    }

    /// Minimises an input, saves it in the campaign's `triage/`, and gets second opinions on it.
    /// `groups` is how many share the time.
    pub fn examine(&self, target: &mut StoredTarget, symbols: &Symbols<'_>, groups: usize) -> Result<Finding> {
        if !self.sighting.outcome.is_finding() {
            return Ok(self.describe(target, symbols));
        }
        let time = (MINIMIZING_TIME.0 / groups.max(1) as u32).max(MINIMIZING_TIME.1);
        let mut smallest = self.minimize(target, symbols, time)?;
        let mut path = self.path.clone();
        if let Some((input, sighting)) = &smallest {
            path = target.folder.path().join("triage").join(format!("{}-{}", sighting.kind(), files::digest(input)));
            if let Err(error) = files::write(&path, input) {
                tracing::warn!("the minimised input is not kept: {error:#}");
                (path, smallest) = (self.path.clone(), None);
            }
        }
        let (input, sighting) = smallest.as_ref().map_or((&self.input, &self.sighting), |(input, seen)| (input, seen));
        Ok(Finding {
            input: path,
            sanitizer: confirm::earlier_memory_bug(target, symbols, sighting, input),
            original: Some(confirm::on_original(target, sighting, input)),
            other_engine: Some(confirm::on_other_engine(target, sighting, input)),
            ..self.finding(sighting, input, target, symbols)
        })
    }

    /// `None` if there is nothing to take away.
    fn minimize(
        &self,
        target: &mut StoredTarget,
        symbols: &Symbols<'_>,
        time: Duration,
    ) -> Result<Option<(Vec<u8>, Sighting)>> {
        let (options, shape) = (&self.sighting.options, target.input_shape.clone());
        let trial_options = sighting::quick(options, self.sighting.elapsed);
        let input = minimize::minimize(&self.input, &shape, time, |input| {
            Ok(Sighting::of(target, symbols, &trial_options, input)?.is_like(&self.sighting))
        })?;
        if input == self.input {
            return Ok(None);
        }
        // An input that was cut short may only be slow.
        let sighting = Sighting::of(target, symbols, options, &input)?;
        Ok(sighting.is_like(&self.sighting).then_some((input, sighting)))
    }

    fn finding(&self, sighting: &Sighting, input: &[u8], target: &StoredTarget, symbols: &Symbols<'_>) -> Finding {
        let (related, stubs) = match &sighting.outcome {
            Outcome::Crash(crash) => (crash.related.as_slice(), crash.stubs.clone()),
            _ => Default::default(),
        };
        let describe =
            |event: &shim_target::Event| Related { what: event.what.clone(), stack: symbols.stack(&event.stack) };
        Finding {
            outcome: sighting.outcome.name(),
            kind: sighting.kind(),
            message: sighting.message(symbols),
            stack: symbols.stack(&sighting.stack),
            related: related.iter().map(describe).collect(),
            count: self.count,
            input: self.path.clone(),
            bytes: input.len(),
            found: self.path.clone(),
            found_bytes: self.input.len(),
            arguments: match &target.input_shape {
                InputShape::Typed { fields, .. } if !fields.is_empty() => {
                    Some(wasm_server::typed::decode(fields, input))
                }
                _ => None,
            },
            output: last_words::last_lines(&sighting.output),
            stubs,
            sanitizer: None,
            original: None,
            other_engine: None,
            options: sighting.options.clone(),
        }
    }
}
