//! What the clock and an engine tell each other: that the trap in hand is the clock's doing, and that the time which
//! passes is not the input's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Clone, Default)]
pub struct StopFlag {
    is_raised: Arc<AtomicBool>,
    is_paused: Arc<AtomicBool>,
    is_hurried: Arc<AtomicBool>,
}

impl StopFlag {
    pub fn is_raised(&self) -> bool {
        self.is_raised.load(SeqCst)
    }

    pub fn into_shared(self) -> Arc<AtomicBool> {
        self.is_raised
    }

    /// Gives what it was before.
    pub fn set(&self, is_raised: bool) -> bool {
        self.is_raised.swap(is_raised, SeqCst)
    }

    /// Whether the time limit is shorter than the target's own.
    pub fn is_hurried(&self) -> bool {
        self.is_hurried.load(SeqCst)
    }

    pub fn set_hurried(&self, is_hurried: bool) {
        self.is_hurried.store(is_hurried, SeqCst);
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }

    /// Does `work`, which is ours and not the input's, without counting its time.
    pub fn paused<R>(&self, work: impl FnOnce() -> R) -> R {
        let before = self.is_paused.swap(true, SeqCst);
        let result = work();
        self.is_paused.store(before, SeqCst);
        result
    }
}
