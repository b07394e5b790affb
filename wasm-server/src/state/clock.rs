//! The time limit. A thread watches the number of the current run, so a run costs two stores.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use shim_target::Interrupter;

use super::scratch::CounterPages;
use crate::engine::Guest;

const SHORTEST_TICK: Duration = Duration::from_micros(500);
const LONGEST_TICK: Duration = Duration::from_millis(20);
/// A 32-bit counter takes far longer than this to wrap.
const COUNTERS_SAMPLED_EVERY: Duration = Duration::from_millis(100);

pub struct Clock {
    shared: Arc<Shared>,
    watcher: std::thread::Thread,
}

#[derive(Clone)]
pub struct ClockHandle(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Rises by one at each start and end of a run, so it is odd during one.
    run: AtomicU64,
    limit_micros: AtomicU64,
    /// Set before another thread acts on a run, so that the run's end waits for it and tidies up.
    is_touched: AtomicBool,
    is_stopped: AtomicBool,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    pages: Option<CounterPages>,
    /// Counters that were seen past 255 in this run, and so count as 255 even if they wrap.
    saturated: BTreeSet<usize>,
}

impl Clock {
    pub fn start(limit: Duration) -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let weak = Arc::downgrade(&shared);
        let watcher = std::thread::Builder::new().name("clock".into()).spawn(move || watch(&weak));
        let clock = Self { shared, watcher: watcher.context("cannot start the clock's thread")?.thread().clone() };
        clock.set_limit(limit);
        Ok(clock)
    }

    pub fn handle(&self) -> ClockHandle {
        ClockHandle(self.shared.clone())
    }

    pub fn interrupter(&self) -> Interrupter {
        let shared = self.shared.clone();
        Arc::new(move || shared.during_run(None, Shared::stop))
    }

    /// Gives the limit before.
    pub fn set_limit(&self, limit: Duration) -> Duration {
        let before = self.shared.limit_micros.swap(limit.as_micros().try_into().unwrap_or(u64::MAX), Relaxed);
        self.watcher.unpark();
        Duration::from_micros(before)
    }

    /// From now on runs are of this instance.
    pub fn watch(&self, guest: &mut dyn Guest) {
        self.shared.lock().pages = Some(guest.host().scratch.counter_pages());
    }

    /// Does `work` as one run. `guest` must be the instance that was last given to [`Clock::watch`].
    #[inline(always)]
    pub fn time<R>(&self, guest: &mut dyn Guest, work: impl FnOnce(&mut dyn Guest) -> R) -> R {
        /// Ends the run on a panic too, before the instance can be dropped.
        struct Run<'a>(&'a Shared, &'a mut dyn Guest);
        impl Drop for Run<'_> {
            fn drop(&mut self) {
                self.0.run.fetch_add(1, SeqCst);
                if self.0.is_touched.load(SeqCst) {
                    self.0.tidy_up(self.1);
                }
            }
        }
        self.shared.run.store(self.shared.run.load(Relaxed) + 1, Release);
        let run = Run(&self.shared, guest);
        work(&mut *run.1)
    }
}

impl ClockHandle {
    pub fn has_stopped_the_run(&self) -> bool {
        self.0.is_stopped.load(SeqCst)
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts if a run (the `only` one, if given) is in progress. That run does not end meanwhile.
    fn during_run(&self, only: Option<u64>, act: fn(&Self, &mut Watched, CounterPages)) {
        let mut watched = self.lock();
        self.is_touched.store(true, SeqCst);
        let run = self.run.load(SeqCst);
        if let Some(pages) = watched.pages.filter(|_| run % 2 == 1 && only.is_none_or(|only| only == run)) {
            act(self, &mut watched, pages);
        }
    }

    fn stop(&self, _: &mut Watched, pages: CounterPages) {
        self.is_stopped.store(true, SeqCst);
        // SAFETY: a run is in progress, and its end makes the pages writable before the host reads them.
        unsafe { pages.set_writable(false) };
    }

    fn sample(&self, watched: &mut Watched, pages: CounterPages) {
        // SAFETY: a run is in progress.
        watched.saturated.extend(unsafe { pages.reaching(u8::MAX.into()) });
    }

    #[cold]
    fn tidy_up(&self, guest: &mut dyn Guest) {
        let mut watched = self.lock();
        self.is_touched.store(false, SeqCst);
        let scratch = &mut guest.host().scratch;
        if self.is_stopped.swap(false, SeqCst) {
            // SAFETY: the instance is borrowed, so it is alive.
            unsafe { scratch.counter_pages().set_writable(true) };
        }
        let counters = scratch.counters();
        for edge in std::mem::take(&mut watched.saturated) {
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
            running += slept;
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
