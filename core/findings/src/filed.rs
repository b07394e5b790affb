//! The inputs that a campaign has filed as crashes and hangs, and what their last replay showed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use shim_target::{Outcome, SOME_MEMORY_CHECK};

use crate::files::{self, name_of};
use crate::folder::Folder;
use crate::layout::{CRASHES, FAILED_CHECKS, HANGS, LOST_AND_FOUND, SHIM};
use crate::record::ReplayRecord;
use crate::same_bug::Signature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    Crash,
    Hang,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Hang => "hang",
        }
    }

    fn folder(self) -> &'static str {
        match self {
            Self::Crash => CRASHES,
            Self::Hang => HANGS,
        }
    }

    /// Saves `input` under `place` if `outcome` is a finding.
    pub fn save(place: &Path, outcome: &Outcome, input: &[u8]) -> Result<()> {
        let kind = match outcome {
            Outcome::Crash(_) => Self::Crash,
            Outcome::Hang => Self::Hang,
            _ => return Ok(()),
        };
        let name = format!("{}-{}", outcome.kind().unwrap_or(kind.name()), files::digest(input));
        files::write(&place.join(kind.folder()).join(name), input)
    }
}

/// One distinct input among the findings.
#[derive(Clone, Debug)]
pub struct FiledInput {
    /// As it was filed. A replay may say otherwise.
    pub kind: FindingKind,
    pub path: PathBuf,
    pub bytes: u64,
    /// The kind of crash that the name or the place of one of its files tells.
    pub(crate) crash_kind: Option<String>,
    pub(crate) digest: String,
}

/// How many findings count, going by the records of their replays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FindingCounts {
    /// Inputs.
    pub crashes: usize,
    pub hangs: usize,
    /// Distinct bugs. The inputs that wait for a replay add one for each outcome that no bug has yet.
    pub bugs: usize,
    /// The inputs that have not been replayed on the current version of the target.
    pub waiting: usize,
}

/// Lists a folder's findings. Keep it to list them often: it reads each file once.
pub struct Findings {
    folder: Folder,
    digests: HashMap<(PathBuf, u64), String>,
    /// By digest, those of the current version.
    records: HashMap<String, ReplayRecord>,
}

impl Findings {
    pub fn of(folder: &Folder) -> Self {
        Self { folder: folder.clone(), digests: HashMap::new(), records: HashMap::new() }
    }

    /// Every distinct input that was ever filed, whether or not it still counts.
    pub fn list(&mut self) -> Result<Vec<FiledInput>> {
        let mut inputs: Vec<FiledInput> = Vec::new();
        let mut positions = HashMap::new();
        for kind in [FindingKind::Crash, FindingKind::Hang] {
            for path in self.paths(kind)? {
                // Another process that shares the folder may have just renamed it.
                let Ok(metadata) = path.metadata() else { continue };
                let key = (path.clone(), metadata.len());
                if !self.digests.contains_key(&key) {
                    match files::read_input(&path) {
                        Err(_) if !path.exists() => continue,
                        input => self.digests.insert(key.clone(), files::digest(&input?)),
                    };
                }
                let (digest, crash_kind) = (self.digests[&key].clone(), self.crash_kind_of(&path));
                let position = *positions.entry(digest.clone()).or_insert(inputs.len());
                match inputs.get_mut(position) {
                    Some(known) => known.crash_kind = known.crash_kind.take().or(crash_kind),
                    None => inputs.push(FiledInput { kind, path, bytes: key.1, crash_kind, digest }),
                }
            }
        }
        Ok(inputs)
    }

    /// Runs nothing.
    pub fn tally(&mut self) -> Result<FindingCounts> {
        let mut tally = FindingCounts::default();
        let (mut bugs, mut known, mut unknown) = (HashSet::<Signature>::new(), Vec::new(), Vec::new());
        for input in self.list()? {
            if !self.records.contains_key(&input.digest) {
                let record =
                    ReplayRecord::read(&self.folder, &input.digest).filter(|record| record.is_of(&self.folder));
                self.records.extend(record.map(|record| (input.digest.clone(), record)));
            }
            let kind = match self.records.get(&input.digest).map(|record| &record.fault) {
                Some(None) => continue,
                Some(Some(fault)) => {
                    bugs.insert(fault.signature.clone());
                    let kind =
                        if fault.outcome == FindingKind::Hang.name() { FindingKind::Hang } else { FindingKind::Crash };
                    known.push(kind);
                    kind
                }
                None => {
                    unknown.push(input.kind);
                    input.kind
                }
            };
            *(if kind == FindingKind::Crash { &mut tally.crashes } else { &mut tally.hangs }) += 1;
        }
        tally.waiting = unknown.len();
        unknown.dedup();
        tally.bugs = bugs.len() + unknown.iter().filter(|kind| !known.contains(kind)).count();
        Ok(tally)
    }

    /// Our own files are named KIND-HASH. afl-fuzz's have fields with colons.
    fn crash_kind_of(&self, path: &Path) -> Option<String> {
        let name = name_of(path);
        let named = name.rsplit_once('-').filter(|_| !name.contains(':')).map(|(kind, _)| kind);
        let is_from_checks = path.starts_with(self.folder.path().join(FAILED_CHECKS));
        named.or(is_from_checks.then_some(SOME_MEMORY_CHECK)).map(str::to_owned)
    }

    fn paths(&self, kind: FindingKind) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        // Not only instances: one that has lost its queue keeps its findings, and seeds have some too.
        for place in files::entries(self.folder.path())? {
            if name_of(&place) == LOST_AND_FOUND {
                continue;
            }
            let mut folders = files::entries(&place)?;
            folders.retain(|folder| name_of(folder).starts_with(kind.folder()));
            folders.push(place.join(SHIM).join(kind.folder()));
            for folder in folders {
                paths.extend(files::entries(&folder)?);
            }
        }
        paths.retain(|path| !files::is_afl_readme(path) && path.is_file());
        Ok(paths)
    }
}
