//! Trying every starting input before afl-fuzz does, which would skip the faulty ones in silence.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use findings::layout::SEED_FINDINGS;
use findings::{FindingKind, Folder, files};
use screening::find_first_input;
use shim_target::{InputShape, MAX_INPUT_BYTES, MAX_REPLAY_BYTES, Outcome, Runner, Trial};
use tracing::warn;

/// Below this, a busy machine alone makes inputs time out.
const SHORTEST_CUTOFF: Duration = Duration::from_millis(25);

/// How much slower than the slowest seed an input may be. CmpLog's runs must fit too.
const CUTOFF_FACTOR: u32 = 10;

/// A run with so short a limit loads only some of the code that it needs, so that Ctrl-C is heeded in between.
const LOADING_TURN: Duration = Duration::from_millis(20);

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
                let mut bytes = files::read_start(path, MAX_REPLAY_BYTES + 1)?;
                if bytes.len() > MAX_REPLAY_BYTES {
                    warn!("only the first 1 MiB of {} is used: it is larger than 64 MiB", path.display());
                    bytes.truncate(MAX_INPUT_BYTES);
                } else if bytes.len() > MAX_INPUT_BYTES {
                    warn!("AFL++ uses only the first 1 MiB of {}", path.display());
                }
                Ok(bytes)
            }
        }
    }
}

/// What a set of inputs did.
#[derive(Clone, Debug, Default)]
pub struct SeedTally {
    /// Inputs that afl-fuzz can start from, rejected or not.
    pub usable: usize,
    pub accepted: usize,
    /// Inputs that crashed or hung, which are now findings.
    pub faulty: usize,
    /// One of the usable inputs that was rejected.
    pub first_rejected: Option<Vec<u8>>,
    /// Inputs that are still to be run under the checks, which would first have to be compiled for them.
    put_off: Vec<Seed>,
    edges: HashSet<usize>,
    slowest: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The user's seeds.
    pub given: SeedTally,
    /// What earlier runs left in the folder.
    pub queue: SeedTally,
    /// Our own seeds, tried only if there is nothing else to start from.
    pub made: SeedTally,
    pub junk: SeedTally,
}

impl Survey {
    /// Runs the inputs, keeps the usable seeds in `folder`, and files the faulty ones as findings.
    /// `parses` says whether the target reads a format, so that junk and the empty input mean something to it.
    pub fn take(folder: &Folder, runner: &mut dyn Runner, seeds: &[Seed], parses: bool) -> Result<Self> {
        let shape = runner.target().input_shape();
        let mut tally = |seeds: &[Seed], source| SeedTally::of(seeds, source, folder, runner);
        let mut queue = folder.queue()?;
        queue.extend(files::entries(&folder.seeds_path())?);
        let queue: Vec<_> = queue.into_iter().filter(|path| path.is_file()).map(Seed::File).collect();
        let (given, queue) = (tally(seeds, Source::Seeds)?, tally(&queue, Source::Queue)?);
        let mut survey = Self { given, queue, ..Self::default() };
        if survey.given.usable + survey.queue.usable == 0 {
            survey.made = tally(&Vec::from_iter(made_for(&shape).into_iter().map(Seed::Bytes)), Source::Seeds)?;
        }
        // To a function of numbers, no input is junk, and the empty one is all zeros.
        if parses && !matches!(shape, InputShape::Typed { tail: false, .. }) {
            survey.junk = tally(&junk(), Source::Junk)?;
            // AFL++ never runs it.
            survey.junk.put_off.extend(tally(&[Seed::Bytes(Vec::new())], Source::Junk)?.put_off);
        }
        Ok(survey)
    }

    /// For when every seed has failed: searches from them for an input that afl-fuzz can start with.
    pub fn look_further(
        &mut self,
        folder: &Folder,
        runner: &mut dyn Runner,
        seeds: &[Seed],
        timeout: Duration,
        deadline: Instant,
    ) -> Result<()> {
        let mut starts = made_for(&runner.target().input_shape());
        starts.extend(seeds.iter().filter_map(|seed| seed.read().ok()));
        let mut file = |outcome: &Outcome, input: &[u8]| file_finding(folder, outcome, input);
        if let Some(input) = find_first_input(runner.target(), starts, timeout, deadline, &mut file)? {
            self.made = SeedTally::of(&[Seed::Bytes(input)], Source::Seeds, folder, runner)?;
        }
        Ok(())
    }

    pub fn put_off(&self) -> PutOffSeeds {
        PutOffSeeds([&self.junk, &self.made, &self.queue, &self.given].map(|tally| &tally.put_off[..]).concat())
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// Kept in the folder if they are usable.
    Seeds,
    /// Already in the folder, where the memory checks follow later.
    Queue,
    /// Not kept.
    Junk,
}

impl SeedTally {
    fn of(seeds: &[Seed], source: Source, folder: &Folder, runner: &mut dyn Runner) -> Result<Self> {
        let mut tally = Self::default();
        let (mut seen, mut map) = (HashSet::new(), Vec::new());
        for seed in seeds {
            let whole = match (seed.read(), seed) {
                // An instance that shares the folder is rewriting its queue.
                (Err(_), Seed::File(path)) if source == Source::Queue && !path.exists() => continue,
                (input, _) => input?,
            };
            if !seen.insert(files::digest(&whole)) {
                continue;
            }
            let input = &whole[..whole.len().min(MAX_INPUT_BYTES)];
            let trial = Trial::run(runner.target(), input, &mut map)?;
            if trial.outcome.is_finding() {
                tally.faulty += 1;
                file_finding(folder, &trial.outcome, input)?;
                continue;
            }
            // A seed that fails only a memory check is a finding, and afl-fuzz can still start from it.
            if (source != Source::Queue && runner.target().adds_checks()) || whole.len() > input.len() {
                match runner.target().code_loads() {
                    Some(_) => tally.put_off.push(seed.clone()),
                    None => tally.faulty += usize::from(check(folder, runner, &whole)?),
                }
            }
            // AFL++ skips empty seeds.
            if input.is_empty() {
                continue;
            }
            tally.usable += 1;
            match trial.outcome {
                Outcome::Rejected(_) => _ = tally.first_rejected.get_or_insert_with(|| input.to_vec()),
                _ => tally.accepted += 1,
            }
            let hit = map.iter().enumerate().filter(|(_, count)| **count != 0);
            tally.edges.extend(hit.map(|(edge, _)| edge));
            if trial.elapsed > tally.slowest {
                // The first run may only have been cold, or interrupted by another process.
                let warm = trial.elapsed.min(Trial::run(runner.target(), input, &mut map)?.elapsed);
                tally.slowest = tally.slowest.max(warm);
            }
            if source == Source::Seeds {
                files::store(&folder.seeds_path(), input)?;
            }
        }
        Ok(tally)
    }
}

/// Says whether the input is a finding.
fn check(folder: &Folder, runner: &mut dyn Runner, input: &[u8]) -> Result<bool> {
    let outcome = runner.diagnose(input, None)?.outcome;
    file_finding(folder, &outcome, input).map(|()| outcome.is_finding())
}

/// Starting inputs whose memory checks did not hold up the start.
#[derive(Default)]
pub struct PutOffSeeds(Vec<Seed>);

impl PutOffSeeds {
    /// Checks as many as it can before `should_stop`, and says whether that was all.
    pub fn check(&mut self, folder: &Folder, runner: &mut dyn Runner, should_stop: impl Fn() -> bool) -> Result<bool> {
        while let Some(seed) = self.0.last() {
            let input = seed.read()?;
            let mut loads = None;
            while std::mem::replace(&mut loads, runner.target().code_loads()) != loads {
                if should_stop() {
                    return Ok(false);
                }
                runner.diagnose(&input, Some(LOADING_TURN))?;
            }
            check(folder, runner, &input)?;
            self.0.pop();
        }
        Ok(true)
    }
}

fn file_finding(folder: &Folder, outcome: &Outcome, input: &[u8]) -> Result<()> {
    FindingKind::save(&folder.path().join(SEED_FINDINGS), outcome, input)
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
