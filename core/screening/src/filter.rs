//! A warmed-up copy of the target, which tells quickly that a mutant is ordinary.
//!
//! Many targets set up tables or a heap on first use, which every exact run pays for again. The copy starts after that.
//! It only filters: what it finds notable is run on the target itself, and only that result counts.

use std::time::{Duration, Instant};

use anyhow::Result;
use shim_target::{ComparisonSink, Outcome, Screened, Target};

use crate::allowance::Allowance;
use crate::corpus::Corpus;
use crate::novelty::{Hits, Novelty, take_hits};
use crate::runner::{Runner, Tried, doubt_of};

const SHARE: f64 = 0.005;
/// A copy is warmed up on the slowest entries, and the others join them in its trial.
const SLOWEST_ENTRIES: usize = 16;
const OTHER_ENTRIES: usize = 48;
const MOST_TIME_OF_ENTRIES: Duration = Duration::from_millis(20);
/// Each is timed this often, since the first runs fill caches.
const ROUNDS: usize = 3;
/// A copy must take at most this share of the target's time.
const WORTHWHILE: f64 = 0.95;
const FAR_QUICKER: f64 = 0.25;
/// It may miss what is new about one entry in so many, since an allocator takes other paths in it.
const MISSES_ONE_IN: usize = 16;

pub struct Filter {
    target: Box<dyn Target>,
    /// The coverage that the copy has shown for inputs which the target found ordinary.
    novelty: Novelty,
    /// Then it is worth a second copy, which logs comparisons.
    pub is_far_quicker: bool,
}

impl Filter {
    /// As [`Runner::compare`].
    pub fn compare(&mut self, runner: &mut Runner, input: &[u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        let outcome = self.target.run_comparing(input, &mut runner.map, sink);
        runner.map.fill(0);
        // The warm-up may fail in the slower build.
        self.is_far_quicker = outcome.is_ok();
        outcome.or_else(|_| runner.compare(input, sink))
    }

    /// The copy's coverage of a new input, unless its outcome is one to report.
    pub fn hits_if_clean(&mut self, runner: &mut Runner, input: &[u8]) -> Result<Option<Hits>> {
        let outcome = self.target.run(input, &mut runner.map)?;
        let is_clean = !outcome.is_finding() && outcome != Outcome::Goal && doubt_of(&outcome).is_none();
        runner.screened += u64::from(is_clean);
        Ok(Some(take_hits(&mut runner.map)).filter(|_| is_clean))
    }

    /// As [`Runner::screen`].
    #[inline]
    pub fn screen(&mut self, runner: &mut Runner, input: &[u8], known: &Novelty) -> Result<Tried> {
        runner.screened += 1;
        let (own, seen) = (&mut self.novelty.seen, &known.seen);
        (own.most_turns, own.minds_breadth) = (seen.most_turns, seen.minds_breadth);
        match self.target.run_screened(input, own, &mut runner.map)? {
            Screened::Ordinary => Ok(Tried::Ordinary),
            Screened::KnownCrash => Ok(Tried::KnownCrash),
            Screened::CutOff => Ok(Tried::CutOff(take_hits(&mut runner.map))),
            // What is cut off is run again later in any case.
            Screened::Notable(Outcome::Hang) if runner.cuts_runs_short() => {
                Ok(Tried::Notable(Outcome::Hang, take_hits(&mut runner.map)))
            }
            Screened::Doubtful(_) => runner.screen_again(input, seen),
            Screened::Notable(outcome) => {
                let hits = take_hits(&mut runner.map);
                if outcome.is_finding() {
                    return runner.screen_again(input, seen);
                }
                let ran = runner.run_again(input)?;
                runner.count_if_doubtful(&ran.outcome, input);
                if !ran.outcome.is_finding() && known.news_to_keep(&ran.hits).is_none() {
                    self.novelty.note(&self.novelty.news(&hits));
                }
                Ok(Tried::Notable(ran.outcome, ran.hits))
            }
        }
    }
}

/// When to try a new copy.
pub struct WarmUps {
    pub allowance: Allowance,
    /// How many entries had been added by the latest one.
    added: u64,
}

impl WarmUps {
    pub fn new() -> Self {
        Self { allowance: Allowance::full(SHARE), added: 0 }
    }

    /// Any new entry may have reached something else that is set up on first use.
    pub fn is_due(&self, corpus: &Corpus) -> bool {
        let has_time = if corpus.added > 2 * self.added { Allowance::has_time } else { Allowance::is_piling_up };
        corpus.added > self.added && has_time(&self.allowance)
    }

    /// Replaces `filter` with a new copy, or with none if that is no quicker or sees too little.
    pub fn renew(&mut self, filter: &mut Option<Filter>, target: &mut dyn Target, corpus: &Corpus) -> Result<()> {
        let start = Instant::now();
        let novelty = filter.take().map_or_else(|| Novelty::new(target.map_size()), |old| old.novelty);
        *filter = tried_copy(target, &sample(corpus))?.map(|(target, share)| Filter {
            target,
            novelty,
            is_far_quicker: share < FAR_QUICKER,
        });
        self.added = corpus.added;
        self.allowance.spend(start.elapsed());
        Ok(())
    }
}

/// The slowest owners, which are the likeliest to set something up, and then others from all over the corpus.
fn sample(corpus: &Corpus) -> Vec<&[u8]> {
    let mut owners = Vec::from_iter(corpus.owners.iter().map(|&owner| &corpus.entries[owner]));
    owners.retain(|entry| entry.run_time < MOST_TIME_OF_ENTRIES / 4);
    owners.sort_by_key(|entry| std::cmp::Reverse(entry.run_time));
    let (slowest, others) = owners.split_at(SLOWEST_ENTRIES.min(owners.len()));
    let others = others.iter().step_by(others.len().div_ceil(OTHER_ENTRIES).max(1));
    let mut time = Duration::ZERO;
    let affordable = slowest.iter().chain(others).take_while(|entry| {
        time += entry.run_time;
        time < MOST_TIME_OF_ENTRIES
    });
    affordable.map(|entry| entry.input.as_slice()).collect()
}

/// Gives the share of the target's time that the copy takes, too.
fn tried_copy(target: &mut dyn Target, inputs: &[&[u8]]) -> Result<Option<(Box<dyn Target>, f64)>> {
    let own = Showing::of(target, inputs)?;
    let clean = inputs.iter().zip(&own.outcomes).filter(|(_, outcome)| **outcome == Outcome::Ok);
    let warm_up = Vec::from_iter(clean.map(|(input, _)| *input).take(SLOWEST_ENTRIES));
    let Some(mut copy) = target.warmed_up(&warm_up)? else { return Ok(None) };
    let copied = Showing::of(copy.as_mut(), inputs)?;
    let missed = own.were_new.iter().zip(&copied.were_new).filter(|&(&own, &copied)| own && !copied).count();
    if own.outcomes != copied.outcomes || missed * MISSES_ONE_IN > inputs.len() {
        tracing::debug!("a warmed-up copy ends in other ways, or misses {missed} of {} entries", inputs.len());
        return Ok(None);
    }
    let (mut own_time, mut filtered_time) = (Duration::ZERO, Duration::ZERO);
    for (input, outcome) in inputs.iter().zip(&own.outcomes) {
        let time = own.time(target, input)?;
        own_time += time;
        // The target has the last word on a doubtful rejection.
        filtered_time += copied.time(copy.as_mut(), input)? + doubt_of(outcome).map_or(Duration::ZERO, |_| time);
    }
    tracing::debug!("{} entries take {own_time:?}, and {filtered_time:?} in a warmed-up copy", inputs.len());
    let share = filtered_time.div_duration_f64(own_time);
    Ok((share < WORTHWHILE).then_some((copy, share)))
}

/// What one target makes of some inputs in turn.
struct Showing {
    outcomes: Vec<Outcome>,
    /// Whether each had a count that none before it had.
    were_new: Vec<bool>,
    novelty: Novelty,
}

impl Showing {
    fn of(target: &mut dyn Target, inputs: &[&[u8]]) -> Result<Self> {
        let mut map = vec![0; target.map_size()];
        let mut showing = Self { outcomes: Vec::new(), were_new: Vec::new(), novelty: Novelty::new(map.len()) };
        for input in inputs {
            showing.outcomes.push(target.run(input, &mut map)?);
            let news = showing.novelty.news(&take_hits(&mut map));
            showing.were_new.push(news.has_new_count());
            showing.novelty.note(&news);
        }
        Ok(showing)
    }

    /// Of one of those inputs, with the reset that it needs.
    fn time(&self, target: &mut dyn Target, input: &[u8]) -> Result<Duration> {
        let (mut map, mut best) = (vec![0; target.map_size()], Duration::MAX);
        for _ in 0..ROUNDS {
            let start = Instant::now();
            if let Screened::Notable(_) = target.run_screened(input, &self.novelty.seen, &mut map)? {
                map.fill(0);
            }
            best = best.min(start.elapsed());
        }
        Ok(best)
    }
}
