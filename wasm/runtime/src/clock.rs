//! The time limit. A thread watches the number of the current run, so a run costs two stores.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use shim_target::Interrupter;

use crate::guest::Guest;
use crate::state::scratch::CounterPages;
use crate::state::stop_flag::StopFlag;

const SHORTEST_TICK: Duration = Duration::from_micros(500);
const LONGEST_TICK: Duration = Duration::from_millis(20);
/// A 32-bit counter takes far longer than this to wrap.
const COUNTERS_SAMPLED_EVERY: Duration = Duration::from_millis(100);

/// A clone is the same clock, for instances that take turns on one thread.
#[derive(Clone)]
pub struct Clock {
    shared: Arc<Shared>,
    watcher: std::thread::Thread,
    first_limit: Duration,
}

/// An instance and its counters. The clock's thread uses those during a run, and a run gets only the
/// [`Guest`], so nothing else can reach them then.
pub struct TimedInstance {
    guest: Box<dyn Guest + Send>,
    counters: CounterPages,
    /// Never 0, and no other instance has it.
    number: u64,
}

impl TimedInstance {
    pub fn new(mut guest: Box<dyn Guest + Send>) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Self { counters: guest.host().scratch.counter_pages(), guest, number: NEXT_NUMBER.fetch_add(1, Relaxed) }
    }

    pub fn guest(&mut self) -> &mut dyn Guest {
        &mut *self.guest
    }

    pub fn counters(&mut self) -> &mut [u32] {
        // SAFETY: `self` owns the instance, and a run would have borrowed `self`.
        unsafe { self.counters.as_slice() }
    }
}

#[derive(Default)]
struct Shared {
    /// Rises by one at each start and end of a run, so it is odd during one.
    run: AtomicU64,
    limit_micros: AtomicU64,
    /// Set before another thread acts on a run, so that the run's end waits for it and tidies up.
    is_touched: AtomicBool,
    stop_flag: StopFlag,
    /// The number of the instance whose pages are in `watched`, which takes a lock to read.
    timed_instance: AtomicU64,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    /// Of each instance that the run may enter.
    pages: Vec<CounterPages>,
    /// Counters, by their place in `pages` and their edge, that were seen past 255 in this run, and so
    /// count as 255 even if they wrap.
    saturated: BTreeSet<(usize, usize)>,
}

impl Clock {
    pub fn start(limit: Duration) -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let weak = Arc::downgrade(&shared);
        let watcher = std::thread::Builder::new().name("clock".into()).spawn(move || watch(&weak));
        let clock = Self {
            shared,
            watcher: watcher.context("cannot start the clock's thread")?.thread().clone(),
            first_limit: limit,
        };
        clock.set_limit(limit);
        Ok(clock)
    }

    pub fn stop_flag(&self) -> StopFlag {
        self.shared.stop_flag.clone()
    }

    pub fn interrupter(&self) -> Interrupter {
        let shared = self.shared.clone();
        Arc::new(move || shared.during_run(None, Shared::stop))
    }

    pub fn is_running(&self) -> bool {
        self.shared.run.load(Relaxed) % 2 == 1
    }

    /// Gives the limit before.
    pub fn set_limit(&self, limit: Duration) -> Duration {
        let before = self.shared.limit_micros.swap(limit.as_micros().try_into().unwrap_or(u64::MAX), Relaxed);
        self.shared.stop_flag.set_hurried(limit < self.first_limit);
        self.watcher.unpark();
        Duration::from_micros(before)
    }

    /// Does `work` as one run.
    #[inline(always)]
    pub fn time<R>(&mut self, instance: &mut TimedInstance, work: impl FnOnce(&mut dyn Guest) -> R) -> R {
        if self.shared.timed_instance.load(Relaxed) != instance.number {
            assert!(!self.is_running(), "the clock is in use");
            self.shared.timed_instance.store(instance.number, Relaxed);
            self.shared.lock().pages = vec![instance.counters];
        }
        let _run = Run::start(&self.shared);
        work(instance.guest())
    }

    /// Starts a run, which ends when the result is dropped.
    ///
    /// # Safety
    /// Until then the instances of `pages` must live, and the host must not use their counters.
    pub unsafe fn begin(&self, pages: &[CounterPages]) -> Run<'_> {
        let mut watched = self.shared.lock();
        assert!(self.shared.timed_instance.load(Relaxed) == 0 && !self.is_running(), "the clock is in use");
        pages.clone_into(&mut watched.pages);
        Run::start(&self.shared)
    }

    /// Adds an instance to the run in progress, if there is one.
    ///
    /// # Safety
    /// As for [`Clock::begin`].
    pub unsafe fn add(&self, pages: CounterPages) {
        let mut watched = self.shared.lock();
        watched.pages.push(pages);
        if self.shared.stop_flag.is_raised() {
            self.shared.stop(&mut watched);
        }
    }
}

/// Ends the run on a panic too, before an instance can be dropped.
pub struct Run<'a>(&'a Shared);

impl<'a> Run<'a> {
    #[inline(always)]
    fn start(shared: &'a Shared) -> Self {
        shared.run.store(shared.run.load(Relaxed) + 1, Release);
        Self(shared)
    }
}

impl Drop for Run<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.run.fetch_add(1, SeqCst);
        if self.0.is_touched.load(SeqCst) {
            self.0.tidy_up();
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts if a run (the `only` one, if given) is in progress. That run does not end meanwhile.
    fn during_run(&self, only: Option<u64>, act: fn(&Self, &mut Watched)) {
        let mut watched = self.lock();
        self.is_touched.store(true, SeqCst);
        let run = self.run.load(SeqCst);
        if run % 2 == 1 && only.is_none_or(|only| only == run) {
            act(self, &mut watched);
        }
    }

    fn stop(&self, watched: &mut Watched) {
        self.stop_flag.set(true);
        for pages in &watched.pages {
            // SAFETY: a run is in progress, and its end makes the pages writable before the host reads them.
            unsafe { pages.set_writable(false) };
        }
    }

    fn sample(&self, watched: &mut Watched) {
        for (place, pages) in watched.pages.iter().enumerate() {
            // SAFETY: a run is in progress.
            let edges = unsafe { pages.reaching(u8::MAX.into()) };
            watched.saturated.extend(edges.into_iter().map(|edge| (place, edge)));
        }
    }

    #[cold]
    fn tidy_up(&self) {
        let mut watched = self.lock();
        self.is_touched.store(false, SeqCst);
        if self.stop_flag.set(false) {
            for pages in &watched.pages {
                // SAFETY: the run has only just ended, so its instances are alive.
                unsafe { pages.set_writable(true) };
            }
        }
        for (place, edge) in std::mem::take(&mut watched.saturated) {
            // SAFETY: as above, and the host does not use the counters until this returns.
            let counters = unsafe { watched.pages[place].as_slice() };
            counters[edge] = u32::MAX;
        }
    }
}

fn watch(shared: &Weak<Shared>) {
    let (mut seen, mut running, mut sampled) = (0, Duration::ZERO, Duration::ZERO);
    let mut slept = Duration::ZERO;
    while let Some(shared) = shared.upgrade() {
        let run = shared.run.load(Acquire);
        let limit = Duration::from_micros(shared.limit_micros.load(Relaxed));
        if run == seen && run % 2 == 1 {
            running += if shared.stop_flag.is_paused() { Duration::ZERO } else { slept };
        } else {
            (seen, running, sampled) = (run, Duration::ZERO, Duration::ZERO);
        }
        if !running.is_zero() && running >= limit {
            shared.during_run(Some(run), Shared::stop);
        } else if running >= sampled + COUNTERS_SAMPLED_EVERY {
            sampled = running;
            shared.during_run(Some(run), Shared::sample);
        }
        drop(shared);

        let tick = if limit.is_zero() { LONGEST_TICK } else { (limit / 4).clamp(SHORTEST_TICK, LONGEST_TICK) };
        let before = Instant::now();
        std::thread::park_timeout(tick);
        // A longer sleep means that the whole process stood still, which is not the input's doing.
        slept = before.elapsed().min(2 * tick);
    }
}
