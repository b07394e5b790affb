//! Runs an input once before AFL++'s clock starts, where the target may have to load code for it. AFL++ would take
//! that for a timeout, and drop just the inputs that reach something new.

use std::time::{Duration, Instant};

/// A rehearsal need not reach the end of a slow input.
pub const LONGEST: Duration = Duration::from_millis(100);
/// Rehearsals end after this many runs in a row that loaded nothing.
const QUIET_RUNS: u32 = 256;
/// After such a pause, the input is most likely a find of the screener's or of another instance.
const PAUSE: Duration = Duration::from_millis(2);

pub struct Rehearsals {
    loads: u64,
    quiet_runs: u32,
    last_run_ended: Instant,
}

impl Rehearsals {
    pub fn new() -> Self {
        Self { loads: 0, quiet_runs: 0, last_run_ended: Instant::now() }
    }

    pub fn are_due(&self) -> bool {
        self.quiet_runs < QUIET_RUNS || self.last_run_ended.elapsed() > PAUSE
    }

    /// `loads` is the target's count of them.
    pub fn note_run(&mut self, loads: u64) {
        let has_loaded = std::mem::replace(&mut self.loads, loads) != loads;
        self.quiet_runs = if has_loaded { 0 } else { self.quiet_runs.saturating_add(1) };
        self.last_run_ended = Instant::now();
    }
}
