//! Runs a share of afl-fuzz's inputs under the memory checks, so that a bug that takes no new path is found too.

use std::time::Duration;

use anyhow::Result;
use findings::FailedChecks;
use shim_target::{Checked, Outcome, Target};

use crate::environment;
use crate::session::Run;
use crate::time_share::TimeShare;

const ONE_PART_IN: u32 = 6;

pub struct Checks {
    share: TimeShare,
    /// A copy, since afl-fuzz writes its next input as soon as it has a status.
    pending: Option<Vec<u8>>,
    failures: FailedChecks,
}

impl Checks {
    /// Gives `None` under any other tool.
    pub fn for_afl_fuzz() -> Option<Self> {
        let share = TimeShare::new(ONE_PART_IN, Duration::ZERO);
        Some(Self { share, pending: None, failures: environment::failed_checks()? })
    }

    /// Takes the run's input for checking if there is time, unless it is a finding already.
    pub fn consider(&mut self, run: &Run<'_>) {
        if !matches!(run.outcome, Outcome::Crash(_) | Outcome::Hang) && self.share.has_time() {
            self.pending = Some(run.input.to_vec());
        }
    }

    pub fn run_pending(&mut self, target: &mut dyn Target) -> Result<()> {
        let Some(input) = self.pending.take() else {
            return Ok(());
        };
        self.share.spend(|| match target.check(&input)? {
            Checked::Failed(crash) => self.failures.note(target, &crash, &input).map(drop),
            Checked::Passed | Checked::TooSlow => Ok(()),
        })
    }
}
