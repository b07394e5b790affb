//! Tries one way of calling a target on the user's seeds, and says how good it is.

use std::fmt;

use anyhow::Result;
use shim_target::text::{count, one_line};
use shim_target::{Outcome, Runner, Trial};
use wasm_runtime::FIRST_EDGE_BYTE;

/// How many damaged copies of a seed show whether a call is made in the wrong way.
const DAMAGED_COPIES: usize = 8;
const LONGEST_REASON: usize = 160;

/// The better of two is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    accepted_seeds: usize,
    /// The edges that the seeds reach and junk does not. Start-up code would otherwise beat a parser.
    edges_from_seeds: usize,
    edges: usize,
    seeds: usize,
}

impl Score {
    /// Whether it accepts as many seeds as `other`, and they reach at least this share of what they do there.
    pub fn comes_near(self, other: Self, percent: usize) -> bool {
        self.accepted_seeds >= other.accepted_seeds && 100 * self.edges_from_seeds >= percent * other.edges_from_seeds
    }
}

/// As in "1,200 edges" or "1,200 edges; accepts 2 of 3 seeds".
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&count(self.edges, "edge", "edges"))?;
        if self.accepted_seeds < self.seeds {
            write!(f, "; accepts {} of {} seeds", self.accepted_seeds, self.seeds)?;
        }
        Ok(())
    }
}

/// Why a way of calling is not offered.
#[derive(Clone, Debug)]
pub enum Flaw {
    IgnoresInput,
    CannotRun(String),
    RejectsSeeds(String),
    CrashesOnJunk(String),
    CrashesOnSeed(String),
}

impl Flaw {
    /// Higher for one that tells the user more.
    pub fn weight(&self) -> u8 {
        match self {
            Self::IgnoresInput => 0,
            Self::RejectsSeeds(_) => 1,
            Self::CannotRun(_) => 2,
            Self::CrashesOnJunk(_) | Self::CrashesOnSeed(_) => 3,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        Self::CannotRun(format!("{error:#}"))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, reason) = match self {
            Self::IgnoresInput => return f.write_str("the input changes nothing in a module"),
            Self::CannotRun(reason) => ("it cannot run", reason),
            Self::RejectsSeeds(reason) => ("it rejects every seed", reason),
            Self::CrashesOnJunk(reason) => ("it fails on nearly any other input", reason),
            Self::CrashesOnSeed(reason) => ("it fails on a seed", reason),
        };
        write!(f, "{what}: {}", one_line(&reason[..reason.floor_char_boundary(LONGEST_REASON)]))
    }
}

/// One way of calling a prepared target.
pub struct Attempt<'a> {
    pub runner: &'a mut dyn Runner,
    /// Goes before each input, for a target that is told there which call to make.
    pub prefix: &'a [u8],
}

impl Attempt<'_> {
    pub fn score(&mut self, seeds: &[Vec<u8>]) -> Result<Score, Flaw> {
        let (mut reached, mut accepted, mut refusal) = (Vec::new(), Vec::new(), String::new());
        for seed in seeds {
            match self.run(seed)? {
                (outcome, _) if outcome.is_finding() => return Err(Flaw::CrashesOnSeed(in_words(&outcome))),
                (Outcome::Rejected(rejection), _) => refusal = rejection.message,
                (_, map) => {
                    reached.resize(map.len(), false);
                    reached.iter_mut().zip(&map).for_each(|(is_reached, &hits)| *is_reached |= hits != 0);
                    accepted.push((seed, map));
                }
            }
        }
        let Some((seed, seed_map)) = accepted.first() else { return Err(Flaw::RejectsSeeds(refusal)) };
        let (_, junk_map) = self.run(&vec![b'~'; seed.len()])?;
        if junk_map == *seed_map && self.run(&seed[..seed.len() / 8])?.1 == *seed_map {
            return Err(Flaw::IgnoresInput);
        }
        let from_seeds = reached.iter().zip(&junk_map).filter(|&(&is_reached, &hits)| is_reached && hits == 0);
        Ok(Score {
            accepted_seeds: accepted.len(),
            edges_from_seeds: from_seeds.count(),
            edges: reached.iter().filter(|&&is_reached| is_reached).count(),
            seeds: seeds.len(),
        })
    }

    /// The slower tests, for the few calls that may be offered.
    pub fn vet(&mut self, seeds: &[Vec<u8>]) -> Result<(), Flaw> {
        for seed in seeds {
            let diagnosis = self.runner.diagnose(&[self.prefix, seed].concat(), None);
            let outcome = diagnosis.map_err(|error| Flaw::of_error(&error))?.outcome;
            if outcome.is_finding() {
                return Err(Flaw::CrashesOnSeed(in_words(&outcome)));
            }
        }
        // A real bug takes a particular input. A function that is called wrongly fails on most.
        let mut failures = Vec::new();
        for copy in seeds.iter().take(1).flat_map(|seed| damaged_copies(seed)) {
            failures.extend(Some(self.run(&copy)?.0).filter(Outcome::is_finding));
        }
        if 4 * failures.len() > 3 * DAMAGED_COPIES { Err(Flaw::CrashesOnJunk(in_words(&failures[0]))) } else { Ok(()) }
    }

    /// Gives the hit count of each edge too.
    fn run(&mut self, input: &[u8]) -> Result<(Outcome, Vec<u8>), Flaw> {
        let mut map = Vec::new();
        let trial = Trial::run(self.runner.target(), &[self.prefix, input].concat(), &mut map);
        let outcome = trial.map_err(|error| Flaw::of_error(&error))?.outcome;
        map.drain(..FIRST_EDGE_BYTE.min(map.len()));
        Ok((outcome, map))
    }
}

/// Half of them are cut short, and half have one byte changed.
fn damaged_copies(seed: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..DAMAGED_COPIES).map(move |number| {
        let (mut copy, at) = (seed.to_vec(), seed.len() * number / DAMAGED_COPIES);
        match copy.get_mut(at) {
            Some(byte) if number % 2 == 0 => *byte ^= 0x1f,
            _ => copy.truncate(at),
        }
        copy
    })
}

fn in_words(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Crash(crash) => format!("{} ({})", crash.message, crash.kind.name()),
        other => other.name().to_owned(),
    }
}
