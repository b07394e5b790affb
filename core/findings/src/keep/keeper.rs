//! Saves what one process of an afl-fuzz instance has seen.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use shim_target::Outcome;

use crate::files::save_if_absent;
use crate::keep::crashes::SavedCrashes;
use crate::keep::names::{fingerprint, path_of_map};
use crate::keep::rejections::Rejections;
use crate::layout::{CRASHES, GOALS, HANGS, REJECTED, SHIM};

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
    pub fn new(instance: &Path, campaign: &Path) -> Self {
        let folder = instance.join(SHIM);
        Self {
            crashes: SavedCrashes::new(folder.join(CRASHES)),
            rejections: Rejections::new(instance.join(REJECTED)),
            hang_folder: folder.join(HANGS),
            goal_folder: campaign.join(GOALS),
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
    pub fn note(&mut self, outcome: &Outcome, input: &[u8], map: &[u8]) -> Result<()> {
        match outcome {
            // afl-fuzz files this crash too, so a stored input need not be replayed.
            Outcome::Crash(crash) => self.crashes.note(crash, input, |_| Ok(Some((crash.kind, crash.site)))).map(drop),
            Outcome::Goal if !self.goals_are_full => self.note_goal(path_of_map(map), input),
            Outcome::Rejected(rejection) if rejection.kind.is_doubtful() => self.rejections.note(rejection, input),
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
