//! The replay of a campaign's queue under the sanitizer: whether to do it, and what to say of it.

use anyhow::Result;
use campaign::Folder;
use campaign::sanitizer::{Ending, QueueReplay};

use super::{Wishes, summary};
use crate::backend::{Backend, Sanitized};
use crate::explain;
use crate::terminal::{count, while_showing};

pub enum Sanitizer<'a> {
    /// The target has none, or runs every input under it.
    Absent,
    Off(String),
    Replaying(QueueReplay, &'a dyn Backend),
}

impl<'a> Sanitizer<'a> {
    pub fn start(sanitized: Option<&'a Sanitized>, folder: &Folder, wishes: &Wishes) -> Result<Self> {
        let Some(sanitized) = sanitized.filter(|_| wishes.sanitizer_replay) else {
            return Ok(Self::Absent);
        };
        Ok(match &sanitized.objection {
            Some(reason) => {
                // The summary, which says it too, may be days away.
                if wishes.seconds.is_none() {
                    tracing::info!("The queue is not replayed under the sanitizer: {reason}");
                }
                Self::Off(reason.clone())
            }
            None => Self::Replaying(QueueReplay::start(folder, sanitized.open.clone())?, &*sanitized.backend),
        })
    }

    /// Gives its part of the summary.
    pub fn finish(self) -> Option<String> {
        let (replay, backend) = match self {
            Self::Absent => return None,
            Self::Off(reason) => return Some(format!("sanitizer off: {reason}")),
            Self::Replaying(replay, backend) => (replay, backend),
        };
        Some(match while_showing("Replaying the queue under the sanitizer", || replay.finish()) {
            Ok(Ending::Replayed(inputs)) => {
                format!("{} replayed under the sanitizer", count(inputs, "input", "inputs"))
            }
            Ok(Ending::SeedIsNotClean(seed, outcome)) => format!(
                "sanitizer off: a seed does not run clean under it (--sanitize counts that as a finding)\n    {}\n{}",
                explain::headline(&outcome),
                summary::replay_line(backend, &seed)
            ),
            Err(error) => format!("sanitizer off: {}", explain::one_line(&format!("{error:#}"))),
        })
    }
}
