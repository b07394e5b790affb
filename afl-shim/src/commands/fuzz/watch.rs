//! While afl-fuzz runs: one thread watches it, and the other replays what it files and queues.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use campaign::afl::LaunchPlan;
use campaign::seeds::PutOffSeeds;
use findings::{CorpusCheck, Findings, Folder, Review};
use shim_cli::terminal;
use shim_target::{Backend, Runner, text};
use tracing::info;

use crate::commands::fuzz::args::FuzzOptions;
use crate::commands::fuzz::progress::Progress;
use crate::commands::fuzz::stop::StopSignals;

const PAUSE: Duration = Duration::from_millis(20);
/// Listing files may take one part in this many of the time, so that a long queue costs no more than a short one.
const LISTING_SHARE: u32 = 200;
const LISTING_GAPS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(30));
/// How long the corpus is checked before new findings get their turn.
const CHECKING_TURN: Duration = Duration::from_millis(500);
/// What is left for replays after Ctrl-C.
const TIME_AFTER_SIGNAL: Duration = Duration::from_secs(1);

/// Replays a campaign's findings, and runs its corpus under the checks.
pub struct Examiner {
    pub runner: Box<dyn Runner>,
    pub review: Review,
    pub corpus: CorpusCheck,
    pub seeds: PutOffSeeds,
    folder: Folder,
    /// Set once the runner has failed, as it does when its server is lost.
    pub is_broken: bool,
}

impl Examiner {
    pub fn new(folder: &Folder, runner: Box<dyn Runner>) -> Self {
        Self {
            runner,
            review: Review::of(folder),
            corpus: CorpusCheck::of(folder),
            seeds: PutOffSeeds::default(),
            folder: folder.clone(),
            is_broken: false,
        }
    }

    /// Does all that is left, or as much as fits in a moment if the user wants to stop.
    pub fn finish(&mut self, is_hurried: bool) -> Result<()> {
        let start = Instant::now();
        let should_stop = || is_hurried && start.elapsed() > TIME_AFTER_SIGNAL;
        terminal::while_showing("Replaying the findings and the queue", || {
            self.replay_findings(should_stop)?;
            self.check_corpus(should_stop)?;
            // A check that has just failed takes only a moment to confirm.
            self.replay_findings(|| is_hurried && start.elapsed() > 2 * TIME_AFTER_SIGNAL)
        })
    }

    pub fn replay_findings(&mut self, should_stop: impl Fn() -> bool) -> Result<()> {
        if self.is_broken {
            return Ok(());
        }
        self.review.catch_up(&mut *self.runner, should_stop).inspect_err(|_| self.is_broken = true)
    }

    /// Gives the time that listing the corpus took, unless some of it is left.
    fn check_corpus(&mut self, should_stop: impl Fn() -> bool) -> Result<Option<Duration>> {
        if !self.is_broken
            && !self
                .seeds
                .check(&self.folder, &mut *self.runner, &should_stop)
                .inspect_err(|_| self.is_broken = true)?
        {
            return Ok(None);
        }
        let start = Instant::now();
        let waiting =
            if self.is_broken || !self.runner.explains_clean_runs() { Vec::new() } else { self.corpus.waiting()? };
        let listing = start.elapsed();
        for file in waiting {
            if should_stop() {
                return Ok(None);
            }
            self.corpus.check(&mut *self.runner, &self.review, file).inspect_err(|_| self.is_broken = true)?;
        }
        Ok(Some(listing))
    }

    /// Keeps up with the campaign until `is_over`. Sets `has_reproduced` once a finding has shown again.
    fn follow(&mut self, is_over: impl Fn() -> bool + Copy, has_reproduced: &AtomicBool) -> Result<()> {
        let next_after =
            |listing: Duration| Instant::now() + (listing * LISTING_SHARE).clamp(LISTING_GAPS.0, LISTING_GAPS.1);
        let (mut findings_due, mut corpus_due) = (Instant::now(), Instant::now());
        while !is_over() {
            let start = Instant::now();
            if start >= findings_due {
                let is_idle = self.review.waiting()?.is_empty();
                findings_due = next_after(start.elapsed());
                if !is_idle {
                    self.replay_findings(is_over)?;
                }
                has_reproduced.store(self.review.has_reproduced(), Ordering::Relaxed);
            } else if start >= corpus_due {
                let listing = self.check_corpus(|| is_over() || start.elapsed() > CHECKING_TURN)?;
                corpus_due = listing.map_or(start, next_after);
            } else {
                thread::sleep(PAUSE);
            }
        }
        Ok(())
    }
}

/// Runs afl-fuzz until the campaign's time is up, or something else ends it.
pub fn fuzz(
    backend: &dyn Backend,
    folder: &Folder,
    plan: &mut LaunchPlan,
    options: &FuzzOptions,
    examiner: &mut Examiner,
    signals: &StopSignals,
) -> Result<()> {
    let until =
        plan.seconds.map_or("until Ctrl-C".to_owned(), |seconds| format!("for {}", terminal::duration(seconds)));
    let (name, place) = (folder.target_name(), folder.path().display());
    info!("Fuzzing {name} {until} with {}, in {place}", text::count(plan.members.len(), "instance", "instances"));

    let _deferred = signals.defer();
    let (start, seconds) = (Instant::now(), plan.seconds);
    loop {
        // A target that afl-fuzz has to itself can replay a finding only while afl-fuzz is stopped.
        if options.until_finding && backend.traits().is_exclusive {
            examiner.replay_findings(|| signals.arrived())?;
        }
        plan.seconds = seconds.map(|all| all.saturating_sub(start.elapsed().as_secs()));
        let is_done = (options.until_finding && examiner.review.has_reproduced()) || plan.seconds == Some(0);
        if is_done || signals.arrived() || !run_instances(backend, folder, plan, options, examiner, signals)? {
            return Ok(());
        }
    }
}

/// Says whether the instances were stopped only so that a new finding can be replayed.
fn run_instances(
    backend: &dyn Backend,
    folder: &Folder,
    plan: &LaunchPlan,
    options: &FuzzOptions,
    examiner: &mut Examiner,
    signals: &StopSignals,
) -> Result<bool> {
    let is_exclusive = backend.traits().is_exclusive;
    let instances: Vec<_> = plan.members.iter().map(|member| folder.path().join(&member.name)).collect();
    let mut reporter = backend.reporter(&instances);
    let (has_reproduced, has_failed) = (AtomicBool::new(false), AtomicBool::new(false));
    let supervise = || {
        let mut findings = Findings::of(folder);
        let mut progress = Progress::start(folder, &mut findings)?;
        let mut needs_replay = false;
        let ending = campaign::supervise(folder, plan, || {
            progress.make_room_for(&mut reporter);
            let status = progress.update(folder, &mut findings)?;
            needs_replay = options.until_finding && is_exclusive && status.waiting > 0;
            let is_over = signals.arrived()
                || has_failed.load(Ordering::Relaxed)
                || (options.until_finding && has_reproduced.load(Ordering::Relaxed))
                || (options.stop_at_goal && status.goals > 0);
            Ok(if is_over || needs_replay { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        progress.make_room_for(&mut reporter);
        ending.map(|()| needs_replay)
    };
    thread::scope(|scope| {
        let supervisor = scope.spawn(supervise);
        let following =
            if is_exclusive { Ok(()) } else { examiner.follow(|| supervisor.is_finished(), &has_reproduced) };
        has_failed.store(following.is_err(), Ordering::Relaxed);
        let ending = supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        following.and(ending)
    })
}
