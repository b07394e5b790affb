//! Runs every word of a range or mask on the board, and keeps what is surprising.

mod space;
mod tally;

use std::time::{Duration, Instant};

use anyhow::Result;
use pi_protocol::sweep::MAX_SWEEP_WORDS;
use serde::{Deserialize, Serialize};

pub use space::Space;
pub use tally::{Group, Surprise, Tally};

use crate::{Answer, Board};

/// Of the saved state.
pub const FORMAT: u32 = 1;

/// A page for each core.
const FIRST_BATCH: u32 = 3 << 10;
/// Long enough to hide the round trip, and short enough to show progress and to stop soon.
const BATCH_TIME: Duration = Duration::from_millis(250);

/// A sweep so far. It can be saved, and go on from there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    pub format: u32,
    pub space: Space,
    /// Results from a board and from an emulator are not to be mixed.
    pub real_board: bool,
    pub done: u64,
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip)]
    batch: u32,
    /// A word before this one freezes the board.
    #[serde(skip)]
    freeze_before: u64,
}

impl Sweep {
    pub fn new(space: Space, real_board: bool) -> Self {
        Self { format: FORMAT, space, real_board, done: 0, tally: Tally::default(), batch: 0, freeze_before: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.done >= self.space.size()
    }

    /// Runs one batch. A batch that freezes the board is halved until one word is left to blame.
    pub fn advance(&mut self, board: &mut Board) -> Result<()> {
        let count = match self.freeze_before.saturating_sub(self.done) {
            0 => self.batch.clamp(FIRST_BATCH, MAX_SWEEP_WORDS),
            suspects => suspects.div_ceil(2) as u32,
        };
        let batch = self.space.words(self.done, count);
        let (started, mut words) = (Instant::now(), batch.iter());
        match board.sweep(batch)? {
            Answer::Answered(runs) => {
                let before = self.done;
                for (verdict, length) in runs {
                    words.by_ref().take(length as usize).for_each(|word| self.tally.add(word, Some(verdict)));
                    self.done += u64::from(length);
                }
                // Words whose verdicts did not fit in the reply were run for nothing.
                let covered = (self.done - before) as u32;
                self.batch = match started.elapsed() {
                    _ if covered < batch.count => covered,
                    time if time < BATCH_TIME => 2 * covered,
                    time if time > 4 * BATCH_TIME => covered / 2,
                    _ => covered,
                };
            }
            Answer::Froze if batch.count == 1 => {
                words.for_each(|word| self.tally.add(word, None));
                (self.done, self.freeze_before) = (self.done + 1, 0);
            }
            Answer::Froze => self.freeze_before = self.done + u64::from(batch.count),
        }
        Ok(())
    }
}
