//! The first input for each kind and site of crash.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shim_target::{Checked, Crash, CrashKind, Target};

use super::{fingerprint, save};

/// A folder of files named `KIND-SITE`, which other processes may share.
pub struct SavedCrashes {
    folder: PathBuf,
    sites: HashSet<(CrashKind, u64)>,
}

impl SavedCrashes {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, sites: HashSet::new() }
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
        if !self.sites.insert((crash.kind, crash.site)) {
            return Ok(false);
        }
        let mut name = format!("{}-{:016x}", crash.kind.name(), crash.site);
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
        save(&self.folder, &name, input).map(|()| true)
    }
}

/// Saves the inputs that fail a [`Target::check`]. The build that afl-fuzz runs cannot see them fail.
pub struct FailedChecks(SavedCrashes);

impl FailedChecks {
    /// `campaign` is afl-fuzz's output folder, which holds those of the instances.
    pub fn new(campaign: &Path) -> Self {
        Self(SavedCrashes::new(campaign.join("sanitizer/crashes")))
    }

    /// Gives `None` under any other tool.
    pub fn for_afl_fuzz() -> Option<Self> {
        super::afl_fuzz_folders().map(|(_, campaign)| Self::new(&campaign))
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
