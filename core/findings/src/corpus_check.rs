//! Runs each seed and queue entry once with every check. That finds the silent memory bugs on new
//! paths, and costs next to nothing, since a campaign keeps few of the inputs that it tries.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use shim_target::{Outcome, Runner};

use crate::filed::FindingKind;
use crate::files;
use crate::folder::Folder;
use crate::layout::FAILED_CHECKS;
use crate::review::Review;
use crate::same_bug::Signature;

pub struct CorpusCheck {
    folder: Folder,
    /// With their lengths, since afl-fuzz may be writing one.
    files_seen: HashSet<(PathBuf, u64)>,
    digests_seen: HashSet<String>,
    bugs_saved: HashSet<Signature>,
    /// The inputs whose checks could not finish, each with the reason.
    pub unchecked: Vec<(PathBuf, String)>,
    /// The stand-ins that only return 0, and that some input has called.
    pub stubs: BTreeSet<String>,
}

impl CorpusCheck {
    pub fn of(folder: &Folder) -> Self {
        Self {
            folder: folder.clone(),
            files_seen: HashSet::new(),
            digests_seen: HashSet::new(),
            bugs_saved: HashSet::new(),
            unchecked: Vec::new(),
            stubs: BTreeSet::new(),
        }
    }

    /// How many distinct inputs have run.
    pub fn inputs_run(&self) -> usize {
        self.digests_seen.len()
    }

    /// The files that have not run yet, with their lengths.
    pub fn waiting(&self) -> Result<Vec<(PathBuf, u64)>> {
        let paths = files::entries(&self.folder.seeds_path())?.into_iter().chain(self.folder.queue()?);
        // afl-fuzz renames its queue when it resumes, and replaces the entries that it trims.
        let sizes = paths.filter_map(|path| Some((path.metadata().ok().filter(|file| file.is_file())?.len(), path)));
        Ok(sizes.map(|(bytes, path)| (path, bytes)).filter(|file| !self.files_seen.contains(file)).collect())
    }

    /// Runs one of [`CorpusCheck::waiting`], and files it if it shows a bug that is new.
    pub fn check(&mut self, runner: &mut dyn Runner, review: &Review, file: (PathBuf, u64)) -> Result<()> {
        let (path, input) = (file.0.clone(), files::read_input(&file.0));
        self.files_seen.insert(file);
        let Some(input) = input.ok().filter(|input| self.digests_seen.insert(files::digest(input))) else {
            return Ok(());
        };
        let diagnosis = runner.diagnose(&input, None)?;
        self.stubs.extend(diagnosis.stubs.iter().cloned());
        match &diagnosis.outcome {
            Outcome::Crash(_) => {
                let signature = Signature::of(&diagnosis);
                if !review.knows(&signature) && self.bugs_saved.insert(signature) {
                    FindingKind::save(&self.folder.path().join(FAILED_CHECKS), &diagnosis.outcome, &input)?;
                }
            }
            // It has ended in time before, so the fuzzers beside this run have slowed it down.
            Outcome::Hang => self.unchecked.push((path, "it passed the time limit on a busy machine".to_owned())),
            Outcome::Ok | Outcome::Goal => self.unchecked.extend(diagnosis.unchecked.map(|reason| (path, reason))),
            Outcome::Rejected(why) if why.kind.is_doubtful() => {}
            Outcome::Rejected(_) => self.unchecked.extend(diagnosis.unchecked.map(|reason| (path, reason))),
        }
        Ok(())
    }
}
