//! Looks for an input that runs clean, when every seed crashes or hangs. afl-fuzz cannot start without one.
//!
//! It is the usual search in small, except that a crash with new coverage is a step on the way.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use libafl_bolts::rands::Rand;
use shim_target::{MAX_INPUT_BYTES, Outcome, Target};

use crate::corpus::Corpus;
use crate::mutations::{Material, Mutations};
use crate::novelty::{Novelty, take_hits};
use crate::operands::{Collector, Operands};
use crate::replacements::Replacements;

/// The search gives up after this many mutants in a row with nothing new, or this many that hang.
const MOST_FRUITLESS: u32 = 100_000;
const MOST_FRUITLESS_HANGS: u32 = 200;
/// A first input must be quick in any case.
const TIME_LIMIT: Duration = Duration::from_millis(25);
/// One mutant in this many is cut or padded to a power of two, for targets that insist on a size.
const PADDED_ONE_IN: usize = 16;

/// `crashed` gets the first input for each place of crashing. The target is left with `timeout` as its limit.
pub fn find_first_input(
    target: &mut dyn Target,
    seeds: Vec<Vec<u8>>,
    timeout: Duration,
    deadline: Instant,
    crashed: &mut dyn FnMut(&Outcome, &[u8]) -> Result<()>,
) -> Result<Option<Vec<u8>>> {
    target.set_timeout(TIME_LIMIT.min(timeout));
    let found = search(target, seeds, deadline, crashed);
    target.set_timeout(timeout);
    found
}

fn search(
    target: &mut dyn Target,
    mut seeds: Vec<Vec<u8>>,
    deadline: Instant,
    crashed: &mut dyn FnMut(&Outcome, &[u8]) -> Result<()>,
) -> Result<Option<Vec<u8>>> {
    let mut map = vec![0; target.map_size()];
    let (mut corpus, mut novelty) = (Corpus::new(map.len()), Novelty::new(map.len()));
    let mut mutations = Mutations::new(0, target.dictionary(), target.input_shape(), MAX_INPUT_BYTES);
    let (mut operands, mut sites) = (Operands::default(), HashSet::new());
    let (mut fruitless, mut hangs) = (0, 0);
    while fruitless < MOST_FRUITLESS && hangs < MOST_FRUITLESS_HANGS && Instant::now() < deadline {
        let Some(mut input) = seeds.pop().or_else(|| mutant(&mut corpus, &mut mutations, &operands)) else { break };
        mutations.fit(&mut input);
        let outcome = target.run(&input, &mut map)?;
        match &outcome {
            Outcome::Crash(crash) if sites.insert(crash.site) => crashed(&outcome, &input)?,
            Outcome::Crash(_) => {}
            Outcome::Hang => hangs += 1,
            _ => return Ok(Some(input)),
        }
        fruitless += 1;
        let hits = take_hits(&mut map);
        if let Some(news) = novelty.news_to_keep(&hits) {
            (fruitless, hangs) = (0, 0);
            novelty.note(&news);
            let mut collector = Collector::new(&mut operands, &input);
            target.run_comparing(&input, &mut map, &mut collector)?;
            map.fill(0);
            let replacements = collector.finish(&mut mutations.dice.random);
            corpus.add(input, Duration::ZERO, &hits, &news);
            corpus.set_replacements(corpus.entries.len() - 1, replacements);
        }
    }
    Ok(None)
}

fn mutant(corpus: &mut Corpus, mutations: &mut Mutations, operands: &Operands) -> Option<Vec<u8>> {
    let random = &mut mutations.dice.random;
    // The latest entry has got furthest.
    let latest = corpus.entries.len().checked_sub(1)?;
    let entry = if random.coinflip(0.5) { latest } else { random.below_or_zero(latest + 1) };
    let parent = &mut corpus.entries[entry];
    let mut input = parent.input.clone();
    match parent.replacements.as_mut().and_then(Replacements::next_untried) {
        Some(replacement) => replacement.apply(random, &mut input),
        None if random.below_or_zero(PADDED_ONE_IN) == 0 => input.resize(1 << random.between(1, 20), 0),
        None => mutations.mutate(&Material { corpus, entry, learned: &operands.tokens }, &mut input),
    }
    Some(input)
}
