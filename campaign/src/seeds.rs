//! Trying every starting input before afl-fuzz does, which would skip the faulty ones in silence.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use shim_target::{InputShape, MAX_INPUT_BYTES, Outcome, Rejection, Target};
use tracing::warn;

use crate::{FindingKind, Folder, Replayer, files};

/// Below this, a busy machine alone makes inputs time out.
const SHORTEST_CUTOFF: Duration = Duration::from_millis(25);

/// How much slower than the slowest seed an input may be. CmpLog's runs must fit too.
const CUTOFF_FACTOR: u32 = 10;

/// A few kinds of text, and zeros.
const PLAIN_SEEDS: [&[u8]; 4] =
    [b"0\n", b"name = f(x, \"text\", 12.5);\n", b"{\"a\": [1, true], \"b\": \"<c d='e'/>\"}\n", &[0; 64]];

/// A starting input. One that is a file is read when its turn comes.
#[derive(Clone, Debug)]
pub enum Seed {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl Seed {
    /// The file `path`, or the files below it.
    pub fn all_at(path: &Path) -> Result<Vec<Self>> {
        let paths = files::inputs_at(path)?;
        ensure!(!paths.is_empty(), "{} holds no seeds", path.display());
        Ok(paths.into_iter().map(Self::File).collect())
    }

    fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::File(path) => {
                let mut bytes = files::read_input(path)?;
                if bytes.len() > MAX_INPUT_BYTES {
                    warn!("AFL++ uses only the first 1 MiB of {}", path.display());
                    bytes.truncate(MAX_INPUT_BYTES);
                }
                Ok(bytes)
            }
        }
    }
}

/// What a set of inputs did.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Inputs that afl-fuzz can start from, rejected or not.
    pub usable: usize,
    pub accepted: usize,
    /// Inputs that crashed or hung, which are now findings.
    pub faulty: usize,
    pub first_rejection: Option<Rejection>,
    edges: HashSet<usize>,
    slowest: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The user's seeds.
    pub given: Tally,
    /// What earlier runs left in the folder.
    pub queue: Tally,
    /// Our own seeds, tried only if there is nothing else to start from.
    pub made: Tally,
    pub junk: Tally,
}

impl Survey {
    /// Runs the inputs, keeps the usable seeds in `folder`, and files the faulty ones as findings.
    pub fn take(
        folder: &Folder,
        replayer: &mut Replayer<impl Target + ?Sized>,
        seeds: &[Seed],
        try_junk: bool,
    ) -> Result<Self> {
        let shape = replayer.target().input_shape();
        let mut tally = |seeds: &[Seed], keep| Tally::of(seeds, keep, folder, replayer);
        let mut queue = folder.queue()?;
        queue.extend(files::entries(&folder.seeds_path())?);
        let queue: Vec<_> = queue.into_iter().map(Seed::File).collect();
        let mut survey = Self { given: tally(seeds, true)?, queue: tally(&queue, false)?, ..Self::default() };
        if survey.given.usable + survey.queue.usable == 0 {
            survey.made = tally(&Vec::from_iter(made_for(&shape).into_iter().map(Seed::Bytes)), true)?;
        }
        // To a function of numbers, no input is junk.
        if try_junk && !matches!(shape, InputShape::Typed { tail: false, .. }) {
            survey.junk = tally(&junk(), false)?;
        }
        Ok(survey)
    }

    pub fn can_start(&self) -> bool {
        self.given.usable + self.queue.usable + self.made.usable > 0
    }

    /// A sign that the input does not reach the code that should read it.
    pub fn seeds_cover_what_junk_does(&self) -> bool {
        let seeds = match self.given.usable {
            0 => &self.made,
            _ => &self.given,
        };
        seeds.usable > 0 && self.junk.usable > 0 && seeds.edges == self.junk.edges
    }

    /// How long afl-fuzz should wait for an input at first: its `-t`.
    pub fn cutoff(&self, timeout: Duration) -> Duration {
        let seeds = self.given.slowest.max(self.made.slowest) * CUTOFF_FACTOR;
        // A larger factor here would raise the cutoff with every resumption.
        let queue = self.queue.slowest.mul_f32(1.25);
        seeds.max(queue).max(SHORTEST_CUTOFF).min(timeout)
    }
}

impl Tally {
    fn of(seeds: &[Seed], keep: bool, folder: &Folder, replayer: &mut Replayer<impl Target + ?Sized>) -> Result<Self> {
        let mut tally = Self::default();
        let mut seen = HashSet::new();
        for seed in seeds {
            let input = match (seed.read(), seed) {
                // An instance that shares the folder is rewriting its queue.
                (Err(_), Seed::File(path)) if !keep && !path.exists() => continue,
                (input, _) => input?,
            };
            if !seen.insert(files::digest(&input)) {
                continue;
            }
            let trial = replayer.run(&input)?;
            if trial.outcome.is_finding() {
                tally.faulty += 1;
                FindingKind::save(&folder.path().join("seed-findings"), &trial.outcome, &input)?;
                continue;
            }
            // AFL++ skips empty seeds.
            if input.is_empty() {
                continue;
            }
            tally.usable += 1;
            match trial.outcome {
                Outcome::Rejected(why) => _ = tally.first_rejection.get_or_insert(why),
                _ => tally.accepted += 1,
            }
            let map = replayer.map().iter().enumerate();
            let hit = map.filter(|(_, count)| **count != 0);
            tally.edges.extend(hit.map(|(edge, _)| edge));
            if trial.elapsed > tally.slowest {
                // The first run may only have been cold, or interrupted by another process.
                let warm = trial.elapsed.min(replayer.run(&input)?.elapsed);
                tally.slowest = tally.slowest.max(warm);
            }
            if keep {
                files::store(&folder.seeds_path(), &input)?;
            }
        }
        Ok(tally)
    }
}

/// Seeds for a target that was given none.
pub fn made_for(shape: &InputShape) -> Vec<Vec<u8>> {
    let InputShape::Typed { fields, tail } = shape else {
        return PLAIN_SEEDS.map(<[u8]>::to_vec).into();
    };
    let tails: &[&[u8]] = if *tail { &PLAIN_SEEDS } else { &[b""] };
    let mut seeds = Vec::new();
    // Zeros alone would crash a function that divides.
    for value in [0u64, 1, 2] {
        let head = fields.iter().flat_map(|field| value.to_le_bytes().into_iter().take(field.bytes()));
        for tail in tails {
            let mut seed: Vec<u8> = head.clone().chain(tail.iter().copied()).collect();
            seed.resize(seed.len().max(1), 0);
            seeds.push(seed);
        }
    }
    seeds
}

/// Bytes with no structure, the same every time.
fn junk() -> Vec<Seed> {
    use sha2::{Digest, Sha256};
    let noise = |index: u8| Seed::Bytes(Sha256::digest([index]).to_vec());
    (0..3).map(noise).collect()
}
