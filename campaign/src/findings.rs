//! The crashes and hangs of a campaign, and which of them still reproduce.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use shim_target::{Crash, CrashKind, Frame, Outcome, Target};

use crate::files::{self, name_of};
use crate::sanitizer::{self, Opener};
use crate::{Folder, Replayer};

/// Deeper frames would list one fault once for each way of reaching it.
const FRAMES_OF_A_PLACE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    Crash,
    Hang,
}

impl FindingKind {
    fn folder(self) -> &'static str {
        match self {
            Self::Crash => "crashes",
            Self::Hang => "hangs",
        }
    }

    /// Saves `input` under `place` if `outcome` is a finding.
    pub(crate) fn save(place: &Path, outcome: &Outcome, input: &[u8]) -> Result<()> {
        let kind = match outcome {
            Outcome::Crash(_) => Self::Crash,
            Outcome::Hang => Self::Hang,
            _ => return Ok(()),
        };
        files::store(&place.join(kind.folder()), input).map(drop)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// As it was filed. A replay may say otherwise.
    pub kind: FindingKind,
    pub path: PathBuf,
    pub bytes: u64,
    pub needs_sanitizer: bool,
    digest: String,
}

/// Findings that end in the same way and place.
#[derive(Clone, Debug)]
pub struct Group {
    pub outcome: Outcome,
    /// The shortest.
    pub input: PathBuf,
    pub count: usize,
    /// Each [`Crash::site`] among them.
    pub sites: HashSet<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Review {
    pub groups: Vec<Group>,
    /// Findings that ran without fault this time, and count no longer.
    pub gone: Vec<PathBuf>,
}

/// Lists a folder's findings. Keep it to list them often: it reads each file once.
pub struct Findings {
    folder: Folder,
    digests: HashMap<(PathBuf, u64), String>,
    sanitized: Option<Opener>,
}

impl Findings {
    pub fn of(folder: &Folder) -> Self {
        Self { folder: folder.clone(), digests: HashMap::new(), sanitized: None }
    }

    /// For reviewing those that only the sanitizer sees.
    pub fn with_sanitizer(self, sanitized: Option<Opener>) -> Self {
        Self { sanitized, ..self }
    }

    /// Each distinct input that counts: all but those that ran clean on the current version.
    pub fn list(&mut self) -> Result<Vec<Finding>> {
        let gone = files::entries(&self.gone_path())?;
        let mut seen: HashSet<String> = gone.iter().map(|path| name_of(path).into()).collect();
        let mut findings = Vec::new();
        for kind in [FindingKind::Crash, FindingKind::Hang] {
            for path in self.paths(kind)? {
                // Another process that shares the folder may have just renamed it.
                let Ok(metadata) = path.metadata() else {
                    continue;
                };
                let bytes = metadata.len();
                let key = (path.clone(), bytes);
                if !self.digests.contains_key(&key) {
                    let digest = files::digest(&files::read_input(&path)?);
                    self.digests.insert(key.clone(), digest);
                }
                let digest = self.digests[&key].clone();
                if seen.insert(digest.clone()) {
                    let needs_sanitizer = sanitizer::is_finding_of(&self.folder, &path);
                    findings.push(Finding { kind, path, bytes, needs_sanitizer, digest });
                }
            }
        }
        Ok(findings)
    }

    /// Replays and groups the findings. Those that run clean stay on disk, but count no longer.
    ///
    /// Each hang costs the whole time limit, so after `most_hangs` the rest are believed.
    pub fn review(&mut self, replayer: &mut Replayer<impl Target + ?Sized>, most_hangs: usize) -> Result<Review> {
        let mut findings = self.list()?;
        findings.sort_by_key(|finding| (finding.kind, finding.bytes));
        let mut review = Review::default();
        let mut places = HashMap::new();
        let mut hangs = 0;
        let opener = self.sanitized.as_ref().filter(|_| findings.iter().any(|finding| finding.needs_sanitizer));
        let mut sanitized = opener.map(sanitizer::prepared).transpose()?;
        for finding in findings {
            let outcome = if finding.kind == FindingKind::Hang && hangs >= most_hangs {
                Outcome::Hang
            } else if let Some(sanitized) = sanitized.as_mut().filter(|_| finding.needs_sanitizer) {
                sanitized.run(&files::read_input(&finding.path)?)?.outcome
            } else {
                replayer.run(&files::read_input(&finding.path)?)?.outcome
            };
            let place = match &outcome {
                Outcome::Crash(crash) => Some(place_of(crash)),
                Outcome::Hang => {
                    hangs += 1;
                    None
                }
                _ => {
                    files::write(&self.gone_path().join(&finding.digest), b"")?;
                    review.gone.push(finding.path);
                    continue;
                }
            };
            let site = match &outcome {
                Outcome::Crash(crash) => crash.site,
                _ => 0,
            };
            let index = *places.entry(place).or_insert(review.groups.len());
            if index == review.groups.len() {
                review.groups.push(Group { outcome, input: finding.path, count: 0, sites: HashSet::new() });
            }
            review.groups[index].count += 1;
            review.groups[index].sites.insert(site);
        }
        Ok(review)
    }

    fn gone_path(&self) -> PathBuf {
        self.folder.version_path().join("not-reproduced")
    }

    fn paths(&self, kind: FindingKind) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        // Not only instances: one that has lost its queue keeps its findings, and seeds have some too.
        for place in files::entries(self.folder.path())? {
            if name_of(&place) == "lost+found" {
                continue;
            }
            let mut folders = files::entries(&place)?;
            folders.retain(|folder| name_of(folder).starts_with(kind.folder()));
            folders.push(place.join("shim").join(kind.folder()));
            for folder in folders {
                paths.extend(files::entries(&folder)?);
            }
        }
        paths.retain(|path| !files::is_afl_readme(path) && path.is_file());
        Ok(paths)
    }
}

/// The message tells apart the aborts that share their innermost frames. A checker's has addresses and values.
fn place_of(crash: &Crash) -> (CrashKind, String, Vec<Frame>) {
    let innermost = crash.stack.iter().take(FRAMES_OF_A_PLACE).cloned();
    let varies = crash.kind.is_sanitizers() || matches!(crash.kind, CrashKind::BadCast | CrashKind::UndefinedBehavior);
    (crash.kind, if varies { String::new() } else { crash.message.clone() }, innermost.collect())
}
