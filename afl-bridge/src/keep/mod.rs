//! What we save beside afl-fuzz's own files, where a restart of afl-fuzz does not delete it.

mod counts;
mod rejections;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result};
use shim_target::{CrashKind, Outcome};

use crate::environment;
use crate::session::Run;
use rejections::Rejections;

/// Our folder inside an instance's.
pub const FOLDER: &str = "shim";
const MAX_GOALS: usize = 100;

pub struct Keeper {
    crash_folder: PathBuf,
    crash_sites: HashSet<(CrashKind, u64)>,
    goal_folder: PathBuf,
    goal_paths: HashSet<u64>,
    goals_are_full: bool,
    rejections: Rejections,
}

impl Keeper {
    /// Gives `None` under any other tool.
    pub fn for_afl_fuzz() -> Option<Self> {
        let instance = environment::instance_folder()?;
        // `afl-fuzz -n`, which has no map, makes no folder for its instance either.
        let has_own_folder = env::var_os(environment::MAP).is_some();
        let campaign = instance.parent().filter(|_| has_own_folder);
        Some(Self::new(&instance, campaign.unwrap_or(&instance)))
    }

    fn new(instance: &Path, campaign: &Path) -> Self {
        let folder = instance.join(FOLDER);
        Self {
            crash_folder: folder.join("crashes"),
            crash_sites: HashSet::new(),
            goal_folder: campaign.join("goals"),
            goal_paths: HashSet::new(),
            goals_are_full: false,
            rejections: Rejections::new(folder.join("rejected")),
        }
    }

    /// Also counts doubtful rejections, which costs a file for each process.
    pub fn with_counts(mut self) -> Self {
        self.rejections.start_counting();
        self
    }

    #[inline]
    pub fn note(&mut self, run: &Run<'_>) -> Result<()> {
        match &run.outcome {
            Outcome::Crash(crash) if self.crash_sites.insert((crash.kind, crash.site)) => {
                let name = format!("{}-{:016x}", crash.kind.name(), crash.site);
                save_if_absent(&self.crash_folder, &name, run.input)
            }
            Outcome::Goal if !self.goals_are_full => self.note_goal(run),
            Outcome::Rejected(rejection) if rejection.kind.is_doubtful() => self.rejections.note(rejection, run.input),
            _ => Ok(()),
        }
    }

    fn note_goal(&mut self, run: &Run<'_>) -> Result<()> {
        let path = run.path();
        if !self.goal_paths.insert(path) {
            return Ok(());
        }
        // Other instances and earlier campaigns share the folder.
        let saved = fs::read_dir(&self.goal_folder).map_or(0, Iterator::count);
        self.goals_are_full = saved >= MAX_GOALS;
        if self.goals_are_full {
            return Ok(());
        }
        save_if_absent(&self.goal_folder, &format!("goal-{path:016x}"), run.input)
    }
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
