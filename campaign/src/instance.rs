//! The folder of one afl-fuzz.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::{self, name_of};
use crate::folder::obtained;

/// Where afl-fuzz keeps its old queue while it resumes.
const RESUMING: &str = "_resume";

#[derive(Clone, Debug)]
pub struct Instance {
    path: PathBuf,
}

impl Instance {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { path }
    }

    pub(crate) fn found(path: PathBuf) -> Option<Self> {
        (path.join("queue").is_dir() || path.join(RESUMING).is_dir()).then_some(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn queue(&self) -> Result<Vec<PathBuf>> {
        let queue = files::entries(&self.path.join("queue"))?;
        let old = files::entries(&self.path.join(RESUMING))?;
        Ok(if old.len() > queue.len() { old } else { queue })
    }

    /// Whether an afl-fuzz is at work here. Each holds a lock on its folder.
    pub(crate) fn is_busy(&self) -> Result<bool> {
        match File::open(&self.path) {
            Ok(folder) => Ok(!obtained(folder.try_lock_shared())?),
            Err(_) => Ok(false),
        }
    }

    /// What the shim could not say on the standard error that afl-fuzz hides.
    pub(crate) fn shim_errors(&self) -> String {
        fs::read_to_string(self.path.join("shim/errors.txt")).unwrap_or_default()
    }

    /// Readies the folder for afl-fuzz, however the last one ended. True if there is a queue to resume.
    pub(crate) fn make_ready(&self, seeds: &Path) -> Result<bool> {
        let attempt = || {
            self.set_aside("crashes")?;
            self.set_aside("hangs")?;
            self.mend()?;
            let queue = self.queue()?;
            if !queue.is_empty() {
                self.take_in(seeds, &queue)?;
            }
            anyhow::Ok(!queue.is_empty())
        };
        attempt().with_context(|| format!("cannot resume {}", self.path.display()))
    }

    /// afl-fuzz would rename these folders too, but it deletes their files if that fails,
    /// as it does for two starts within a second.
    fn set_aside(&self, name: &str) -> Result<()> {
        let folder = self.path.join(name);
        if files::entries(&folder)?.is_empty() {
            return Ok(());
        }
        let mut names = (1..).map(|number| self.path.join(format!("{name}.{number}")));
        let free = names.find(|path| !path.exists()).context("no free name")?;
        Ok(fs::rename(folder, free)?)
    }

    /// Undoes what a killed afl-fuzz leaves behind.
    fn mend(&self) -> Result<()> {
        let (queue, old) = (self.path.join("queue"), self.path.join(RESUMING));
        if old.is_dir() {
            // It fills the new queue before it empties the old one, so the longer is whole.
            if files::entries(&old)?.len() > files::entries(&queue)?.len() {
                if queue.is_dir() {
                    fs::remove_dir_all(&queue)?;
                }
                fs::rename(&old, &queue)?;
            } else {
                fs::remove_dir_all(&old)?;
            }
        }
        let stats = self.path.join("fuzzer_stats");
        if fs::read_to_string(&stats).is_ok_and(|text| !text.contains("run_time")) {
            fs::remove_file(stats)?;
        }
        let role = self.path.join("is_main_node");
        if role.exists() {
            fs::remove_file(role)?;
        }
        Ok(())
    }

    /// A resuming afl-fuzz reads only its queue, where each seed's name survives after `orig:`.
    fn take_in(&self, seeds: &Path, queue: &[PathBuf]) -> Result<()> {
        let names: Vec<_> = queue.iter().map(|entry| name_of(entry)).collect();
        let taken: std::collections::HashSet<_> = names
            .iter()
            .filter_map(|name| Some(name.rsplit_once("orig:")?.1))
            .collect();
        let mut new = files::entries(seeds)?;
        new.retain(|seed| !taken.contains(&*name_of(seed)));
        for (id, seed) in (queue.len()..).zip(new) {
            let name = format!("id:{id:06},time:0,execs:0,orig:{}", name_of(&seed));
            files::write(&self.path.join("queue").join(name), &fs::read(&seed)?)?;
        }
        Ok(())
    }
}
