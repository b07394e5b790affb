//! A second chance for inputs that afl-fuzz cuts short.
//!
//! afl-fuzz gives an input that passes `-t` the full time only if its coverage so far is new.
//! So once a slow but harmless input has taken a path, a hang or a late crash on that path
//! is never filed. [`Recheck`] runs such inputs to the end, in a fixed share of the time.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use shim_target::{ComparisonSink, InputShape, Interrupter, Outcome, Target};

use crate::FindingKind;

/// Reruns may take one part in this many of the campaign's time, and a little in advance.
const SHARE: u32 = 5;

/// Hangs with different coverage are seldom different bugs, and each is slow to replay.
const MOST_HANGS: usize = 20;

/// A target that saves, under `shim/` in its instance, the findings among the runs that were interrupted.
pub struct Recheck {
    target: Box<dyn Target>,
    timeout: Duration,
    place: PathBuf,
    rerunning: Arc<AtomicBool>,
    started: Instant,
    spent: Duration,
    crash_sites: HashSet<(shim_target::CrashKind, u64)>,
    hang_paths: HashSet<u64>,
}

impl Recheck {
    /// `timeout` is the target's own time limit.
    pub fn new(target: Box<dyn Target>, timeout: Duration, instance: &Path) -> Self {
        Self {
            target,
            timeout,
            place: instance.join("shim"),
            rerunning: Arc::default(),
            started: Instant::now(),
            spent: Duration::ZERO,
            crash_sites: HashSet::new(),
            hang_paths: HashSet::new(),
        }
    }

    /// afl-fuzz has given up on the run by now, and waits for our answer without limit.
    #[cold]
    fn rerun(&mut self, input: &[u8]) -> Result<()> {
        if self.spent >= self.started.elapsed() / SHARE + self.timeout / 2 {
            return Ok(());
        }
        let start = Instant::now();
        let mut map = vec![0; self.target.map_size()];
        self.rerunning.store(true, Ordering::SeqCst);
        let outcome = self.target.run(input, &mut map);
        self.rerunning.store(false, Ordering::SeqCst);
        let elapsed = start.elapsed();
        self.spent += elapsed;
        let outcome = outcome?;
        let is_new = match &outcome {
            Outcome::Crash(crash) => self.crash_sites.insert((crash.kind, crash.site)),
            Outcome::Hang if !self.was_cut_short(elapsed) => {
                self.hang_paths.len() < MOST_HANGS && self.hang_paths.insert(path_of(&map))
            }
            _ => false,
        };
        if is_new {
            FindingKind::save(&self.place, &outcome, input)?;
        }
        Ok(())
    }

    fn was_cut_short(&self, elapsed: Duration) -> bool {
        elapsed < self.timeout.mul_f32(0.9)
    }
}

fn path_of(map: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    map.iter().for_each(|count| (*count != 0).hash(&mut hasher));
    hasher.finish()
}

impl Target for Recheck {
    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        let start = Instant::now();
        let outcome = self.target.run(input, map)?;
        if matches!(outcome, Outcome::Hang) && self.was_cut_short(start.elapsed()) {
            self.rerun(input)?;
        }
        Ok(outcome)
    }

    fn interrupter(&self) -> Interrupter {
        let (interrupt, rerunning) = (self.target.interrupter(), self.rerunning.clone());
        Arc::new(move || {
            if !rerunning.load(Ordering::SeqCst) {
                interrupt();
            }
        })
    }

    fn map_size(&self) -> usize {
        self.target.map_size()
    }

    fn prepare(&mut self) -> Result<()> {
        self.target.prepare()
    }

    fn settle(&mut self, input: &[u8]) -> Result<()> {
        self.target.settle(input)
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        self.target.prepare_comparing()
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        self.target.run_comparing(input, map, sink)
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        self.target.dictionary()
    }

    fn input_shape(&self) -> InputShape {
        self.target.input_shape()
    }
}

#[cfg(test)]
mod tests {
    use shim_target::{Crash, CrashKind};

    use super::*;

    /// Is interrupted in every other run, and crashes in the rest.
    struct LateCrash {
        runs: u32,
    }

    impl Target for LateCrash {
        fn map_size(&self) -> usize {
            4
        }

        fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
            self.runs += 1;
            if self.runs % 2 == 1 {
                return Ok(Outcome::Hang);
            }
            map[3] = 1;
            Ok(Outcome::Crash(Box::new(Crash {
                kind: CrashKind::Integer,
                message: String::new(),
                site: input[0].into(),
                stack: Vec::new(),
                stubs: Vec::new(),
                related: Vec::new(),
            })))
        }
    }

    #[test]
    fn a_crash_after_the_cutoff_is_saved_once_for_each_site_and_afl_sees_no_difference() {
        let instance = tempfile::tempdir().unwrap();
        let target = Box::new(LateCrash { runs: 0 });
        let mut target = Recheck::new(target, Duration::from_secs(600), instance.path());
        for input in [b"a1", b"a2", b"b1"] {
            let mut map = [0; 4];
            assert_eq!(target.run(input, &mut map).unwrap(), Outcome::Hang);
            assert_eq!(map, [0; 4]);
        }
        let saved = crate::files::entries(&instance.path().join("shim/crashes")).unwrap();
        let saved = saved.iter().map(|path| std::fs::read(path).unwrap());
        assert_eq!(HashSet::from_iter(saved), HashSet::from([b"a1".to_vec(), b"b1".to_vec()]));
    }
}
