//! Replays each new queue entry under a sanitizer. That finds silent memory bugs, and costs next
//! to nothing, since a campaign keeps few of the inputs that it tries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use shim_target::{MAX_INPUT_BYTES, Outcome, Target};
use tracing::warn;

use crate::{FindingKind, Folder, Replayer, files, seeds};

/// In the output folder, for the findings that only the sanitizer sees.
pub(crate) const FOLDER: &str = "sanitizer";

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A pause is this many times as long as listing the queue took, so that a long queue costs no more.
const PAUSE_FACTOR: u32 = 500;

/// Gives the target with its sanitizer on.
pub type Opener = Arc<dyn Fn() -> Result<Box<dyn Target>> + Send + Sync>;

/// Whether this file of a campaign shows its fault only under the sanitizer.
pub fn is_finding_of(folder: &Folder, path: &Path) -> bool {
    path.starts_with(folder.path().join(FOLDER))
}

/// A thread that follows the queue.
pub struct QueueReplay {
    stop: Sender<()>,
    thread: JoinHandle<Result<Ending>>,
}

pub enum Ending {
    /// This many distinct inputs.
    Replayed(usize),
    /// A report on a seed may be the sanitizer's mistake, so none of its reports counts.
    SeedIsNotClean(PathBuf, Outcome),
}

impl QueueReplay {
    pub fn start(folder: &Folder, open: Opener) -> Result<Self> {
        let (stop, stopping) = mpsc::channel();
        let folder = folder.clone();
        let follow = move || {
            let mut replayer = prepared(&open)?;
            if let Some((seed, outcome)) = unclean_seed(&folder, &mut replayer)? {
                warn!("the queue is not replayed under the sanitizer, since a seed does not run clean under it");
                return Ok(Ending::SeedIsNotClean(seed, outcome));
            }
            let mut follower = Follower { folder, replayer, seen: Default::default() };
            let mut pause = SHORTEST_PAUSE;
            while stopping.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = (follower.catch_up()? * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            }
            follower.catch_up()?;
            Ok(Ending::Replayed(follower.seen.inputs.len()))
        };
        let thread = thread::Builder::new().name(FOLDER.into()).spawn(follow);
        Ok(Self { stop, thread: thread.context("cannot start the sanitizer's thread")? })
    }

    /// Waits until the whole queue has been replayed.
    pub fn finish(self) -> Result<Ending> {
        drop(self.stop);
        self.thread.join().map_err(|_| anyhow!("the sanitizer's thread failed"))?
    }
}

pub(crate) fn prepared(open: &Opener) -> Result<Replayer> {
    let mut target = open()?;
    target.prepare()?;
    Ok(Replayer::new(target))
}

/// Any of the user's seeds counts. Our own are junk to most modules, and count only if all are faulty.
fn unclean_seed(folder: &Folder, replayer: &mut Replayer) -> Result<Option<(PathBuf, Outcome)>> {
    let made = seeds::made_for(&replayer.target().input_shape());
    let (mut unclean, mut any_is_clean) = (None, false);
    for path in files::entries(&folder.seeds_path())? {
        let seed = files::read_input(&path)?;
        match replayer.run(&seed)?.outcome {
            outcome @ Outcome::Crash(_) if made.contains(&seed) => unclean = Some((path, outcome)),
            outcome @ Outcome::Crash(_) => return Ok(Some((path, outcome))),
            _ => any_is_clean = true,
        }
    }
    Ok(unclean.filter(|_| !any_is_clean))
}

struct Follower {
    folder: Folder,
    replayer: Replayer,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    /// With their lengths, since afl-fuzz may be writing one.
    files: HashSet<(PathBuf, u64)>,
    inputs: HashSet<String>,
    sites: HashSet<u64>,
}

impl Follower {
    /// Gives the time that listing the queue took.
    fn catch_up(&mut self) -> Result<Duration> {
        let start = Instant::now();
        let queue = self.folder.queue()?;
        let listing = start.elapsed();
        for path in queue {
            // afl-fuzz renames its queue when it resumes, and replaces the entries that it trims.
            let Ok(metadata) = path.metadata() else { continue };
            let file = (path, metadata.len());
            if self.seen.files.contains(&file) {
                continue;
            }
            let Ok(input) = files::read_input(&file.0) else { continue };
            self.seen.files.insert(file);
            if input.len() > MAX_INPUT_BYTES || !self.seen.inputs.insert(files::digest(&input)) {
                continue;
            }
            // Any other ending comes of the sanitizer's slowness, or of where it puts things.
            let outcome = self.replayer.run(&input)?.outcome;
            if matches!(&outcome, Outcome::Crash(crash) if crash.kind.is_sanitizers() && self.seen.sites.insert(crash.site))
            {
                FindingKind::save(&self.folder.path().join(FOLDER), &outcome, &input)?;
            }
        }
        Ok(listing)
    }
}
