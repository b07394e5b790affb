//! Samples of the rejections that may hide a finding.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use shim_target::{Rejection, RejectionKind};

use super::counts::{Counter, Counts};
use super::{fingerprint, save_if_absent};

const SAMPLES_PER_MESSAGE: usize = 3;
/// A message may hold an address, so there may be no end to them.
const MESSAGES_PER_KIND: usize = 64;
const OTHER_MESSAGES: &str = "(other messages)";

pub struct Rejections {
    folder: PathBuf,
    groups: BTreeMap<RejectionKind, BTreeMap<String, Group>>,
    counts: Option<Counts>,
}

/// The rejections of one kind and message.
#[derive(Default)]
struct Group {
    sampled_inputs: Vec<u64>,
    counter: Option<Counter>,
}

impl Rejections {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, groups: BTreeMap::new(), counts: None }
    }

    pub fn start_counting(&mut self) {
        self.counts = Some(Counts::new(self.folder.clone()));
    }

    pub fn note(&mut self, rejection: &Rejection, input: &[u8]) -> Result<()> {
        let kind = rejection.kind.name();
        let groups = self.groups.entry(rejection.kind).or_default();
        let mut message = rejection.message.as_str();
        if groups.len() >= MESSAGES_PER_KIND && !groups.contains_key(message) {
            message = OTHER_MESSAGES;
        }
        let group = match groups.get_mut(message) {
            Some(group) => group,
            None => groups.entry(message.to_owned()).or_default(),
        };
        let sample_name = |number| format!("{kind}-{:016x}-{number}", fingerprint(message.bytes()));

        if group.sampled_inputs.len() < SAMPLES_PER_MESSAGE {
            let this_input = fingerprint(input.iter().copied());
            if !group.sampled_inputs.contains(&this_input) {
                save_if_absent(&self.folder, &sample_name(group.sampled_inputs.len()), input)?;
                group.sampled_inputs.push(this_input);
            }
        }
        match (&group.counter, &mut self.counts) {
            (Some(counter), _) => counter.add_one(),
            (None, Some(counts)) => group.counter = Some(counts.begin(kind, message, sample_name(0))?),
            (None, None) => {}
        }
        Ok(())
    }
}
