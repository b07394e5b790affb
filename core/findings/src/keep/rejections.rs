//! Counts and samples of the rejections that may hide a finding.

use std::collections::BTreeMap;
use std::iter;
use std::path::PathBuf;

use anyhow::Result;
use shim_target::{Rejection, RejectionKind};

use crate::files::save_if_absent;
use crate::keep::counts::{Counter, Counts};
use crate::keep::names::fingerprint;

const SAMPLES_PER_MESSAGE: usize = 3;
/// A message may quote the input, so there may be no end to them, or to their length.
const MESSAGES_PER_KIND: usize = 64;
const LONGEST_MESSAGE: usize = 1000;
const OTHER_MESSAGES: &str = "(other messages)";

pub struct Rejections {
    folder: PathBuf,
    /// By kind, and then by [`message_key`].
    groups: BTreeMap<RejectionKind, BTreeMap<u64, RejectionGroup>>,
    counts: Option<Counts>,
}

/// The rejections of one kind and message.
#[derive(Default)]
struct RejectionGroup {
    sampled_inputs: Vec<u64>,
    counter: Option<Counter>,
}

impl Rejections {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, groups: BTreeMap::new(), counts: None }
    }

    pub(super) fn start_counting(&mut self) {
        self.counts = Some(Counts::new(self.folder.clone()));
    }

    /// Allocates and writes nothing once a message has its samples.
    pub fn note(&mut self, rejection: &Rejection, input: &[u8]) -> Result<()> {
        let kind = rejection.kind.name();
        let (key, message, group) = group_of(self.groups.entry(rejection.kind).or_default(), rejection);
        let sample_name = |number| format!("{kind}-{key:016x}-{number}");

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

    /// Takes back the count of a noted rejection, whose input another process is about to run and count.
    pub fn uncount(&mut self, rejection: &Rejection) {
        let (_, _, group) = group_of(self.groups.entry(rejection.kind).or_default(), rejection);
        group.counter.iter().for_each(Counter::take_one_back);
    }
}

/// Gives the group's key and message too.
fn group_of<'a>(
    groups: &'a mut BTreeMap<u64, RejectionGroup>,
    rejection: &'a Rejection,
) -> (u64, &'a str, &'a mut RejectionGroup) {
    let kind = rejection.kind.name();
    let mut message = &rejection.message[..rejection.message.floor_char_boundary(LONGEST_MESSAGE)];
    let mut key = message_key(kind, message);
    if groups.len() >= MESSAGES_PER_KIND && !groups.contains_key(&key) {
        (message, key) = (OTHER_MESSAGES, message_key(kind, OTHER_MESSAGES));
    }
    (key, message, groups.entry(key).or_default())
}

/// The same for messages that differ only in numbers, or for a throw in what they quote. `kind` is a [`RejectionKind::name`].
pub fn message_key(kind: &str, message: &str) -> u64 {
    // The digits in a name tell it from other names.
    if kind.starts_with("unknown-") {
        return fingerprint(message.bytes());
    }
    let mut rest = message.as_bytes();
    let quotes_input = kind == "throw";
    fingerprint(iter::from_fn(|| {
        let (is_part, after_start): (fn(&u8) -> bool, _) = match rest {
            [] => return None,
            [b'0', b'x', after @ ..] => (u8::is_ascii_hexdigit, after),
            [b'0'..=b'9', after @ ..] | [b'-', b'0'..=b'9', after @ ..] => {
                (|byte| byte.is_ascii_digit() || *byte == b'.', after)
            }
            [quote @ (b'"' | b'\'' | b'`'), after @ ..]
                if quotes_input && let Some(end) = after.iter().rposition(|byte| byte == quote) =>
            {
                rest = &after[end + 1..];
                return Some(*quote);
            }
            [byte, after @ ..] => {
                rest = after;
                return Some(*byte);
            }
        };
        rest = &after_start[after_start.iter().take_while(|byte| is_part(byte)).count()..];
        Some(b'0')
    }))
}

#[test]
fn throws_that_differ_only_in_what_they_quote_count_as_one() {
    let key = |message| message_key("throw", message);
    assert_eq!(key(r#"near "pear": syntax error"#), key(r#"near ""fig"": syntax error"#));
    assert_ne!(key(r#"near "pear": syntax error"#), key(r#"near "pear": too deep"#));
}
