//! A second chance for inputs that afl-fuzz cuts short.
//!
//! afl-fuzz gives an input that passes `-t` the full time only if its coverage so far is new.
//! So once a slow but harmless input has taken a path, a hang or a late crash on that path
//! is never filed. [`Recheck`] runs such inputs to the end, in a fixed share of the time.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use findings::keep::keeper::Keeper;
use shim_target::{Outcome, Target};

use crate::session::Run;
use crate::time_share::TimeShare;

const ONE_PART_IN: u32 = 5;

/// Hangs with different coverage are seldom different bugs, and each is slow to replay.
const MOST_HANGS: usize = 20;

pub struct Recheck {
    timeout: Duration,
    share: TimeShare,
    hang_paths: HashSet<u64>,
}

impl Recheck {
    /// `timeout` is the target's own time limit.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, share: TimeShare::new(ONE_PART_IN, timeout / 2), hang_paths: HashSet::new() }
    }

    /// Whether to run an input again that afl-fuzz stopped after this long.
    pub fn wants(&self, ran_for: Duration) -> bool {
        ran_for < self.timeout.mul_f32(0.9) && self.share.has_time()
    }

    /// Nothing but the target's own time limit may stop this run, or a harmless input is saved as a hang.
    #[cold]
    pub fn rerun(&mut self, target: &mut dyn Target, keeper: &mut Keeper, input: &[u8]) -> Result<()> {
        let mut run = |input: &[u8]| {
            let mut map = vec![0; target.map_size()];
            let outcome = self.share.spend(|| target.settle(input).and_then(|()| target.run(input, &mut map)))?;
            anyhow::Ok((outcome, map))
        };
        let (outcome, mut map) = run(input)?;
        let late = Run { input, map: &mut map, outcome };
        match &late.outcome {
            // afl-fuzz has no copy of this one, so an input that an earlier build left must still crash to stand for it.
            Outcome::Crash(crash) => {
                let replay = |stored: &[u8]| match run(stored)?.0 {
                    Outcome::Crash(crash) => Ok(Some((crash.kind, crash.site))),
                    _ => Ok(None),
                };
                keeper.crashes.note(crash, input, replay).map(drop)
            }
            Outcome::Hang
                if self.hang_paths.len() < MOST_HANGS
                    && self.hang_paths.insert(findings::keep::names::path_of_map(late.map)) =>
            {
                keeper.note_hang(input)
            }
            _ => keeper.note(&late.outcome, late.input, late.map),
        }
    }
}
