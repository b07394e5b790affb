//! The first input for each kind and site of crash.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shim_target::{Checked, Crash, CrashKind, Target};

use crate::files::{self, save_if_absent};
use crate::keep::names::fingerprint;
use crate::layout::{CRASHES, FAILED_CHECKS};

/// So many frames tell the callers of a function such as `memcpy` apart.
const FRAMES_COMPARED: usize = 4;

/// A folder of files named `KIND-SITE`, which other processes may share.
pub struct SavedCrashes {
    folder: PathBuf,
    /// With the [`stack_key`] of the first crash at each.
    sites: HashMap<(CrashKind, u64), u64>,
}

impl SavedCrashes {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, sites: HashMap::new() }
    }

    /// Saves `input` unless the folder has one for this kind and site, and says whether they are new to this process.
    ///
    /// An input from an earlier build may no longer crash there. So `replay` is asked how each stored one ends, and
    /// if none ends in this crash, `input` is saved beside them as `KIND-SITE-HASH`.
    pub fn note(
        &mut self,
        crash: &Crash,
        input: &[u8],
        mut replay: impl FnMut(&[u8]) -> Result<Option<(CrashKind, u64)>>,
    ) -> Result<bool> {
        if self.sites.contains_key(&(crash.kind, crash.site)) {
            return Ok(false);
        }
        self.sites.insert((crash.kind, crash.site), stack_key(crash));
        let mut name = name_of(crash);
        if self.folder.join(&name).exists() {
            let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
            let of_this_site = files.filter(|file| file.file_name().to_string_lossy().starts_with(&name));
            for stored in of_this_site.filter_map(|file| fs::read(file.path()).ok()) {
                if stored == input || replay(&stored)? == Some((crash.kind, crash.site)) {
                    return Ok(true);
                }
            }
            name = format!("{name}-{:016x}", fingerprint(input.iter().copied()));
        }
        files::write(&self.folder.join(name), input).map(|()| true)
    }

    /// Saves an input that reaches a noted site through other callers, since that may be another bug.
    pub fn note_other_callers(&self, crash: &Crash, input: &[u8]) -> Result<()> {
        let key = stack_key(crash);
        if self.sites.get(&(crash.kind, crash.site)) == Some(&key) {
            return Ok(());
        }
        save_if_absent(&self.folder, &format!("{}-{key:016x}", name_of(crash)), input)
    }
}

fn name_of(crash: &Crash) -> String {
    format!("{}-{:016x}", crash.kind.name(), crash.site)
}

fn stack_key(crash: &Crash) -> u64 {
    fingerprint(
        crash
            .stack
            .iter()
            .take(FRAMES_COMPARED)
            .flat_map(|frame| frame.offset.or(frame.line).unwrap_or(0).to_le_bytes()),
    )
}

/// Saves the inputs that fail a [`Target::check`]. The build that afl-fuzz runs cannot see them fail.
pub struct FailedChecks(SavedCrashes);

impl FailedChecks {
    /// `campaign` is afl-fuzz's output folder, which holds those of the instances.
    pub fn new(campaign: &Path) -> Self {
        Self(SavedCrashes::new(campaign.join(FAILED_CHECKS).join(CRASHES)))
    }

    /// As [`SavedCrashes::note`], for an input that has failed `target`'s check with `crash`.
    pub fn note(&mut self, target: &mut dyn Target, crash: &Crash, input: &[u8]) -> Result<bool> {
        self.0.note(crash, input, |stored| {
            Ok(match target.check(stored) {
                Ok(Checked::Failed(crash)) => Some((crash.kind, crash.site)),
                _ => None,
            })
        })
    }
}
