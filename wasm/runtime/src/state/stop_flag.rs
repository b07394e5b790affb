//! How the clock tells an engine that the trap in hand is its doing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Clone, Default)]
pub struct StopFlag(Arc<AtomicBool>);

impl StopFlag {
    pub fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub fn into_shared(self) -> Arc<AtomicBool> {
        self.0
    }

    /// Gives what it was before.
    pub fn set(&self, is_raised: bool) -> bool {
        self.0.swap(is_raised, SeqCst)
    }
}
