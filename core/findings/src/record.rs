//! What the last replay of one filed input showed. `status` counts by these, and a later build
//! learns from them which check a finding needs.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shim_target::{Diagnosis, Frame};

use crate::files;
use crate::folder::Folder;
use crate::layout::{REPLAYS, TRIAGE};
use crate::same_bug::Signature;

/// Enough to recognise a finding by.
const FRAMES_KEPT: usize = 12;

/// How sure a finding is. All of them count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It showed on every replay.
    Confirmed,
    /// It showed on every replay, but the calls were guessed and may be what is wrong.
    Guessed,
    /// It has shown again, though not on every replay.
    Flaky,
    /// This build, or these options, cannot tell whether it is still there.
    Unchecked,
}

impl State {
    /// Whether it showed on every replay.
    pub fn is_steady(self) -> bool {
        matches!(self, Self::Confirmed | Self::Guessed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayRecord {
    /// The version of the target that was run.
    version: String,
    /// `None` if every replay ran clean.
    pub fault: Option<ReplayedFinding>,
}

/// A finding, as the last replay that showed it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayedFinding {
    pub state: State,
    pub signature: Signature,
    /// `crash` or `hang`.
    pub outcome: String,
    pub kind: String,
    pub message: String,
    pub stack: Vec<Frame>,
    pub needs_check: bool,
}

impl ReplayedFinding {
    pub(crate) fn of(diagnosis: &Diagnosis, state: State) -> Self {
        let outcome = &diagnosis.outcome;
        Self {
            state,
            signature: Signature::of(diagnosis),
            outcome: outcome.name().to_owned(),
            kind: outcome.kind().unwrap_or(outcome.name()).to_owned(),
            message: diagnosis.message.clone().unwrap_or_default(),
            stack: diagnosis.stack.iter().take(FRAMES_KEPT).cloned().collect(),
            needs_check: diagnosis.needs_check,
        }
    }
}

impl ReplayRecord {
    pub fn new(folder: &Folder, fault: Option<ReplayedFinding>) -> Self {
        Self { version: folder.version().to_owned(), fault }
    }

    /// A record that is missing or damaged only means that the input is replayed.
    pub fn read(folder: &Folder, digest: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(path(folder, digest)).ok()?).ok()
    }

    /// A folder that cannot be written can still be triaged.
    pub fn write(&self, folder: &Folder, digest: &str) {
        let bytes = serde_json::to_vec(self).map_err(Into::into);
        if let Err(error) = bytes.and_then(|bytes| files::write(&path(folder, digest), &bytes)) {
            tracing::debug!("a replay is not recorded: {error:#}");
        }
    }

    /// Whether it is of the folder's current version.
    pub fn is_of(&self, folder: &Folder) -> bool {
        self.version == folder.version()
    }
}

fn path(folder: &Folder, digest: &str) -> PathBuf {
    folder.path().join(TRIAGE).join(REPLAYS).join(digest)
}
