//! What a search has to save. The search may run on another machine than the output folder is on, so it only reports.

use std::path::Path;

use anyhow::Result;
use findings::FailedChecks;
use findings::keep::keeper::Keeper;
use serde::{Deserialize, Serialize};
use shim_target::{Crash, Outcome, Rejection, Target};

/// Rejections wait for the end of a turn, unless their inputs add up to this.
const MOST_WAITING_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Crash(Box<Crash>),
    FailedCheck(Box<Crash>),
    Hang,
    Goal { path: u64 },
    Doubt(Rejection),
}

/// Each with its input.
#[derive(Default, Serialize, Deserialize)]
pub struct Reports {
    waiting: Vec<(Report, Vec<u8>)>,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    has_finding: bool,
}

impl Reports {
    pub fn add(&mut self, report: Report, input: &[u8]) {
        self.bytes += input.len() + size_of::<Report>();
        self.has_finding |= !matches!(report, Report::Doubt(_));
        self.waiting.push((report, input.to_vec()));
    }

    pub fn are_urgent(&self) -> bool {
        self.has_finding || self.bytes > MOST_WAITING_BYTES
    }
}

/// Saves reports in and beside the folder of an afl-fuzz instance.
pub struct Archive {
    keeper: Keeper,
    failed_checks: FailedChecks,
}

impl Archive {
    pub fn new(instance: &Path) -> Self {
        let campaign = instance.parent().unwrap_or(instance);
        Self { keeper: Keeper::new(instance, campaign).with_counts(), failed_checks: FailedChecks::new(campaign) }
    }

    /// `target` replays what earlier builds have left for the same sites.
    pub fn save(&mut self, reports: Reports, target: &mut dyn Target) -> Result<()> {
        for (report, input) in reports.waiting {
            match report {
                Report::Crash(crash) => {
                    let replay = |stored: &[u8]| match target.run(stored, &mut vec![0; target.map_size()]) {
                        Ok(Outcome::Crash(crash)) => Ok(Some((crash.kind, crash.site))),
                        _ => Ok(None),
                    };
                    self.keeper.crashes.note(&crash, &input, replay)?;
                    self.keeper.crashes.note_other_callers(&crash, &input)?;
                }
                Report::FailedCheck(crash) => _ = self.failed_checks.note(target, &crash, &input)?,
                Report::Hang => self.keeper.note_hang(&input)?,
                Report::Goal { path } => self.keeper.note_goal(path, &input)?,
                Report::Doubt(rejection) => self.keeper.rejections.note(&rejection, &input)?,
            }
        }
        Ok(())
    }

    /// For an input that afl-fuzz is about to run, whose shim counts it again.
    pub fn uncount(&mut self, rejection: &Rejection) {
        self.keeper.rejections.uncount(rejection);
    }
}
