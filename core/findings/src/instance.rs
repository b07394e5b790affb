//! The folder of one afl-fuzz.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::files::{self, name_of};
use crate::layout::{CRASHES, ERRORS, HANGS, MAIN_MARKER, QUEUE, RESUMING, STATS, WARNINGS};
use crate::locks::obtained;
use crate::queue;

#[derive(Clone, Debug)]
pub struct Instance {
    path: PathBuf,
}

impl Instance {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    pub(crate) fn found(path: PathBuf) -> Option<Self> {
        (path.join(QUEUE).is_dir() || path.join(RESUMING).is_dir()).then_some(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn queue(&self) -> Result<Vec<PathBuf>> {
        let queue = queue::inputs(&self.path.join(QUEUE))?;
        let old = queue::inputs(&self.path.join(RESUMING))?;
        Ok(if old.len() > queue.len() { old } else { queue })
    }

    /// Whether an afl-fuzz is at work here. Each holds a lock on its folder.
    pub fn is_busy(&self) -> Result<bool> {
        match File::open(&self.path) {
            Ok(folder) => Ok(!obtained(folder.try_lock_shared())?),
            Err(_) => Ok(false),
        }
    }

    /// The last thing that the shim could not say on the standard error that afl-fuzz hides.
    pub fn shim_error(&self) -> Option<String> {
        let errors = fs::read_to_string(self.path.join(ERRORS)).ok()?;
        let last = errors.rsplit("afl-shim: error: ").next()?.trim();
        (!last.is_empty()).then(|| last.to_owned())
    }

    /// What the shims of the present afl-fuzz have warned of.
    pub fn shim_warnings(&self) -> Vec<String> {
        let text = fs::read_to_string(self.path.join(WARNINGS)).unwrap_or_default();
        text.lines().filter_map(|line| line.strip_prefix("afl-shim: warning: ")).map(str::to_owned).collect()
    }

    /// When afl-fuzz last wrote its figures.
    pub fn stats_written(&self) -> Option<SystemTime> {
        self.path.join(STATS).metadata().and_then(|stats| stats.modified()).ok()
    }

    /// Readies the folder for afl-fuzz, however the last one ended. True if there is a queue to resume.
    pub fn make_ready(&self, seeds: &Path) -> Result<bool> {
        let attempt = || {
            self.set_aside(CRASHES)?;
            self.set_aside(HANGS)?;
            self.mend()?;
            queue::adopt_foreign_inputs(&self.path.join(QUEUE))?;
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
        if queue::all_entries(&folder).is_empty() {
            return Ok(());
        }
        let mut names = (1..).map(|number| self.path.join(format!("{name}.{number}")));
        let free = names.find(|path| !path.exists()).context("no free name")?;
        Ok(fs::rename(folder, free)?)
    }

    /// Undoes what a killed afl-fuzz leaves behind.
    fn mend(&self) -> Result<()> {
        let (queue, old) = (self.path.join(QUEUE), self.path.join(RESUMING));
        queue::keep_only_inputs(&self.path, &queue)?;
        if old.is_dir() {
            queue::keep_only_inputs(&self.path, &old)?;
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
        let stats = self.path.join(STATS);
        if fs::read_to_string(&stats).is_ok_and(|text| !text.contains("run_time")) {
            fs::remove_file(stats)?;
        }
        // An earlier error must not be taken for one of this run.
        for stale in [MAIN_MARKER, ERRORS, WARNINGS].map(|name| self.path.join(name)) {
            if stale.exists() {
                fs::remove_file(stale)?;
            }
        }
        Ok(())
    }

    /// A resuming afl-fuzz reads only its queue, where each seed's name survives after `orig:`.
    fn take_in(&self, seeds: &Path, queue: &[PathBuf]) -> Result<()> {
        let names: Vec<_> = queue.iter().map(|entry| name_of(entry)).collect();
        let taken: HashSet<_> = names.iter().filter_map(|name| Some(name.rsplit_once("orig:")?.1)).collect();
        let mut new = queue::inputs(seeds)?;
        new.retain(|seed| !taken.contains(&*name_of(seed)));
        for (id, seed) in (queue.len()..).zip(new) {
            let name = queue::entry_name(id, &name_of(&seed));
            files::write(&self.path.join(QUEUE).join(name), &fs::read(&seed)?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(folder: PathBuf) -> Vec<String> {
        let paths = files::entries(&folder).unwrap().into_iter();
        paths.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn a_kill_in_the_middle_of_resuming_loses_no_queue_entry() {
        for (whole, part) in [("queue", RESUMING), (RESUMING, "queue")] {
            let out = tempfile::tempdir().unwrap();
            let instance = Instance::at(out.path().join("default"));
            for (folder, id) in [(whole, "0"), (whole, "1"), (part, "1")] {
                let path = instance.path.join(folder).join(format!("id:{id}"));
                files::write(&path, id.as_bytes()).unwrap();
            }
            files::write(&instance.path.join("fuzzer_stats"), b"").unwrap();

            assert!(instance.make_ready(&out.path().join("seeds")).unwrap());
            assert_eq!(contents(instance.path.join("queue")), ["0", "1"]);
            assert!(!instance.path.join(RESUMING).exists());
            assert!(!instance.path.join("fuzzer_stats").exists());
        }
    }

    #[test]
    fn findings_are_moved_out_of_afls_reach_however_quick_the_restarts() {
        let out = tempfile::tempdir().unwrap();
        let instance = Instance::at(out.path().join("default"));
        for text in ["first", "second"] {
            files::write(&instance.path.join("crashes/id:0"), text.as_bytes()).unwrap();
            assert!(!instance.make_ready(&out.path().join("seeds")).unwrap());
        }
        assert_eq!(contents(instance.path.join("crashes.1")), ["first"]);
        assert_eq!(contents(instance.path.join("crashes.2")), ["second"]);
    }
}
