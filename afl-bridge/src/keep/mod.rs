//! What we save beside afl-fuzz's own files, where a restart of afl-fuzz does not delete it.

mod counts;
mod crashes;
mod rejections;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result};
use shim_target::Outcome;

use crate::environment;
use crate::session::Run;
pub use crashes::{FailedChecks, SavedCrashes};
pub use rejections::{Rejections, message_key};

/// Our folder inside an instance's.
pub const FOLDER: &str = "shim";
const MAX_GOALS: usize = 100;

/// Saves what one process of an afl-fuzz instance has seen.
pub struct Keeper {
    pub crashes: SavedCrashes,
    pub rejections: Rejections,
    hang_folder: PathBuf,
    goal_folder: PathBuf,
    goal_paths: HashSet<u64>,
    goals_are_full: bool,
}

impl Keeper {
    /// Gives `None` under any other tool.
    pub fn for_afl_fuzz() -> Option<Self> {
        afl_fuzz_folders().map(|(instance, campaign)| Self::new(&instance, &campaign))
    }

    pub fn new(instance: &Path, campaign: &Path) -> Self {
        let folder = instance.join(FOLDER);
        Self {
            crashes: SavedCrashes::new(folder.join("crashes")),
            rejections: Rejections::new(folder.join("rejected")),
            hang_folder: folder.join("hangs"),
            goal_folder: campaign.join("goals"),
            goal_paths: HashSet::new(),
            goals_are_full: false,
        }
    }

    /// Also counts doubtful rejections, which costs a file for each process.
    pub fn with_counts(mut self) -> Self {
        self.rejections.start_counting();
        self
    }

    /// Takes in a run that afl-fuzz asked for.
    #[inline]
    pub(crate) fn note(&mut self, run: &Run<'_>) -> Result<()> {
        match &run.outcome {
            // afl-fuzz files this crash too, so a stored input need not be replayed.
            Outcome::Crash(crash) => {
                self.crashes.note(crash, run.input, |_| Ok(Some((crash.kind, crash.site)))).map(drop)
            }
            Outcome::Goal if !self.goals_are_full => self.note_goal(run.path(), run.input),
            Outcome::Rejected(rejection) if rejection.kind.is_doubtful() => self.rejections.note(rejection, run.input),
            _ => Ok(()),
        }
    }

    /// Saves an input that has used up the target's whole time limit.
    pub fn note_hang(&self, input: &[u8]) -> Result<()> {
        save_if_absent(&self.hang_folder, &format!("hang-{:016x}", fingerprint(input.iter().copied())), input)
    }

    /// Saves the first input that meets a goal on this [`path_of`] edges.
    pub fn note_goal(&mut self, path: u64, input: &[u8]) -> Result<()> {
        if !self.goal_paths.insert(path) {
            return Ok(());
        }
        // Other instances and earlier campaigns share the folder.
        let saved = fs::read_dir(&self.goal_folder).map_or(0, Iterator::count);
        self.goals_are_full = saved >= MAX_GOALS;
        if self.goals_are_full {
            return Ok(());
        }
        save_if_absent(&self.goal_folder, &format!("goal-{path:016x}"), input)
    }
}

/// The folders of this afl-fuzz instance and of its campaign.
fn afl_fuzz_folders() -> Option<(PathBuf, PathBuf)> {
    let instance = environment::instance_folder()?;
    // `afl-fuzz -n`, which has no map, makes no folder for its instance either.
    let has_own_folder = env::var_os(environment::MAP).is_some();
    let campaign = instance.parent().filter(|_| has_own_folder).unwrap_or(&instance).to_owned();
    Some((instance, campaign))
}

/// Tells one set of map bytes from another. They must be in order.
pub fn path_of(edges: impl Iterator<Item = u32>) -> u64 {
    fingerprint(edges.flat_map(u32::to_le_bytes))
}

/// FNV-1a. File names depend on it, so it must be the same in every release.
pub fn fingerprint(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}

fn save_if_absent(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    if folder.join(name).exists() {
        return Ok(());
    }
    save(folder, name, bytes)
}

/// We may be killed at any moment, so a file appears whole or not at all. The draft lies outside
/// `folder`, where nobody takes it for an input.
fn save(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    let draft = folder.with_file_name(format!(".{name}.{}.draft", process::id()));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&draft, bytes))
        .and_then(|()| fs::rename(&draft, &path))
        .with_context(|| format!("cannot save {}", path.display()))
}

#[cfg(test)]
mod tests;
