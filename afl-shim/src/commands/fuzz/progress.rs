//! A campaign's figures as it runs: one live line on a terminal, and a line now and then in a log.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use campaign::Status;
use findings::{Findings, Folder};
use indicatif::ProgressBar;
use shim_cli::terminal;
use shim_target::text::count;
use tracing::info;

use crate::commands::status;

const REFRESH: Duration = Duration::from_millis(500);

/// Over which the rate is taken. Figures arrive once a second, so a short one would flicker.
const RATE_WINDOW: Duration = Duration::from_secs(10);

/// The gap between lines in a log doubles from the first of these to the second.
const LOG_GAPS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

pub struct Progress {
    line: Option<ProgressBar>,
    status: Status,
    started: Instant,
    refreshed: Instant,
    next_log: Duration,
    /// When the total of inputs changed, and to what.
    totals: VecDeque<(Instant, u64)>,
}

impl Progress {
    pub fn start(folder: &Folder, findings: &mut Findings) -> Result<Self> {
        Ok(Self {
            line: terminal::live_line("{wide_msg}"),
            status: Status::read(folder, findings)?,
            started: Instant::now(),
            refreshed: Instant::now(),
            next_log: LOG_GAPS.0,
            totals: VecDeque::new(),
        })
    }

    pub fn update(&mut self, folder: &Folder, findings: &mut Findings) -> Result<&Status> {
        if self.refreshed.elapsed() >= REFRESH {
            let total = |status: &Status| status.execs + status.screened;
            let before = total(&self.status);
            self.status = Status::read(folder, findings)?;
            self.refreshed = Instant::now();
            if total(&self.status) != before {
                self.totals.push_back((self.refreshed, total(&self.status)));
            }
            self.totals.retain(|(time, _)| time.elapsed() < RATE_WINDOW);
            self.show();
        }
        Ok(&self.status)
    }

    /// Takes the live line away while `print` runs.
    pub fn make_room_for(&self, print: impl FnOnce()) {
        match &self.line {
            Some(line) => line.suspend(print),
            None => print(),
        }
    }

    fn rate(&self) -> u64 {
        match (self.totals.front(), self.totals.back()) {
            (Some(first), Some(last)) if first.0 < last.0 => {
                (last.1.saturating_sub(first.1) as f64 / (last.0 - first.0).as_secs_f64()) as u64
            }
            _ => 0,
        }
    }

    fn show(&mut self) {
        let elapsed = self.started.elapsed();
        let text = format!(
            "{}: {}, {}, {}",
            terminal::duration(elapsed.as_secs()),
            status::inputs(&self.status, self.rate()),
            count(self.status.edges, "edge", "edges"),
            status::found(&self.status),
        );
        if let Some(line) = &self.line {
            line.set_message(text);
        } else if elapsed >= self.next_log {
            self.next_log += self.next_log.min(LOG_GAPS.1);
            info!("{text}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(line) = &self.line {
            line.finish_and_clear();
        }
    }
}
