//! Replays all that a campaign has filed, and groups what ends alike.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use campaign::{FindingKind, Findings, files};
use shim_target::{CrashKind, Outcome, RejectionKind};
use wasm_server::Options;
use wasm_server::sanitizer::Checks;

use super::confirm::with_sanitizer;
use super::sighting::{Sighting, quick};
use crate::{StoredTarget, Symbols};

pub struct Group {
    pub count: u64,
    /// Of the shortest input.
    pub(super) path: PathBuf,
    pub(super) input: Vec<u8>,
    pub(super) sighting: Sighting,
}

#[derive(Default)]
pub struct Sorting {
    /// Crashes, then hangs, then running out of memory.
    pub groups: Vec<Group>,
    /// The files that ran without fault this time.
    pub gone: Vec<PathBuf>,
    /// Every file that crashes.
    pub crashing: Vec<PathBuf>,
}

impl Group {
    pub fn is_finding(&self) -> bool {
        self.sighting.outcome.is_finding()
    }

    pub fn input(&self) -> &[u8] {
        &self.input
    }
}

pub fn sort(target: &mut StoredTarget, symbols: &Symbols<'_>) -> Result<Sorting> {
    let mut filed = Findings::of(&target.folder).list()?;
    filed.sort_by_key(|finding| finding.bytes);
    let mut sorting = Sorting::default();
    for finding in filed {
        let input = files::read_input(&finding.path)?;
        let mut options = target.options.clone();
        if finding.needs_sanitizer {
            options.sanitize = options.sanitize.with(Checks::BY_DEFAULT);
        }
        // Each hang costs the whole time limit, so one that spins in a known place is believed.
        if finding.kind == FindingKind::Hang {
            let glance = Sighting::of(target, symbols, &quick(&options, Duration::ZERO), &input)?;
            if let Some(group) = sorting.group_of(&glance) {
                group.count += 1;
                continue;
            }
        }
        let sighting = Sighting::of(target, symbols, &options, &input)?;
        let sighting = as_stack_overflow(target, symbols, &sighting, &input).unwrap_or(sighting);
        sorting.crashing.extend(sighting.crash_kind().map(|_| finding.path.clone()));
        sorting.add(Group { count: 1, path: finding.path, input, sighting });
    }

    for rejection in campaign::doubtful_rejections(&target.folder)? {
        let sample = rejection.sample.filter(|_| rejection.kind == RejectionKind::OutOfMemory.name());
        if let Some(path) = sample.filter(|path| path.exists()) {
            let (input, options) = (files::read_input(&path)?, target.options.clone());
            let sighting = Sighting::of(target, symbols, &options, &input)?;
            if is_out_of_memory(&sighting) {
                sorting.add(Group { count: rejection.count, path, input, sighting });
            }
        }
    }
    sorting.groups.sort_by_key(|group| (!group.is_finding(), group.sighting.crash_kind().is_none()));
    Ok(sorting)
}

impl Sorting {
    fn group_of(&mut self, sighting: &Sighting) -> Option<&mut Group> {
        self.groups.iter_mut().find(|group| group.sighting.is_like(sighting))
    }

    fn add(&mut self, new: Group) {
        match self.group_of(&new.sighting) {
            Some(group) => group.count += new.count,
            None if new.is_finding() || is_out_of_memory(&new.sighting) => self.groups.push(new),
            None => self.gone.push(new.path),
        }
    }
}

fn is_out_of_memory(sighting: &Sighting) -> bool {
    matches!(&sighting.outcome, Outcome::Rejected(rejection) if rejection.kind == RejectionKind::OutOfMemory)
}

/// A stack that runs into the module's data ends in all sorts of crashes, which are one finding.
fn as_stack_overflow(
    target: &mut StoredTarget,
    symbols: &Symbols<'_>,
    plain: &Sighting,
    input: &[u8],
) -> Option<Sighting> {
    let may_be = plain.crash_kind().is_some_and(|kind| kind != CrashKind::StackOverflow);
    if !may_be || plain.options.sanitize.stack || target.module.stack_pointer.is_none() {
        return None;
    }
    let options = Options { sanitize: Checks { stack: true, ..plain.options.sanitize }, ..plain.options.clone() };
    with_sanitizer(target, symbols, &options, input).filter(|seen| seen.crash_kind() == Some(CrashKind::StackOverflow))
}
