//! Ctrl-C, SIGTERM and a closed terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

pub struct StopSignals {
    exit_at_once: Arc<AtomicBool>,
    arrived: Arc<AtomicBool>,
}

impl StopSignals {
    /// Even this much needs a handler: the first process of a container has no default action.
    pub fn exit_at_once() -> Result<Self> {
        let signals = Self { exit_at_once: Arc::new(AtomicBool::new(true)), arrived: Arc::default() };
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            if signal == SIGHUP && is_ignored(signal) {
                continue;
            }
            let condition = signals.exit_at_once.clone();
            flag::register_conditional_shutdown(signal, 128 + signal, condition)?;
            flag::register(signal, signals.arrived.clone())?;
        }
        Ok(signals)
    }

    /// While the result lives, a signal is only noted, so that the campaign can end in good order.
    pub fn defer(&self) -> Deferral<'_> {
        self.exit_at_once.store(false, Ordering::SeqCst);
        Deferral(self)
    }

    pub fn arrived(&self) -> bool {
        self.arrived.load(Ordering::SeqCst)
    }
}

pub struct Deferral<'a>(&'a StopSignals);

impl Drop for Deferral<'_> {
    fn drop(&mut self) {
        self.0.exit_at_once.store(true, Ordering::SeqCst);
    }
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
