//! Takes pieces out of a new input, for as long as it keeps what was new about it.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::novelty::News;
use crate::runner::Ran;
use crate::search::turns::Search;

const MOST_TRIES: usize = 48;
const LONGEST: Duration = Duration::from_millis(500);

impl Search {
    /// Gives the shorter input, and its run.
    pub(super) fn shorten(&mut self, input: &[u8], wanted: &News) -> Result<(Vec<u8>, Ran)> {
        let is_filtered = self.filter.is_some() && self.keeps(input, wanted, true)?;
        let deadline = Instant::now() + LONGEST;
        let (mut best, fixed) = (input.to_vec(), *self.mutations.lengths().start());
        let (mut piece, mut tries) = (input.len() / 2, 0);
        while piece >= 2 {
            let mut end = best.len();
            while end >= fixed + piece && tries < MOST_TRIES && Instant::now() < deadline {
                tries += 1;
                let shorter = [&best[..end - piece], &best[end..]].concat();
                if self.keeps(&shorter, wanted, is_filtered)? {
                    best = shorter;
                }
                end -= piece;
            }
            piece /= 2;
        }
        let ran = self.run(&best)?;
        if best.len() == input.len() || wanted.are_in(&ran.hits) && !ran.outcome.is_finding() {
            return Ok((best, ran));
        }
        self.note_ending(&best, &ran.outcome, &ran.hits);
        Ok((input.to_vec(), self.run(input)?))
    }

    fn keeps(&mut self, input: &[u8], wanted: &News, is_filtered: bool) -> Result<bool> {
        if let Some(filter) = self.filter.as_mut().filter(|_| is_filtered)
            && let Some(hits) = filter.hits_if_clean(&mut self.runner, input)?
        {
            return Ok(wanted.are_in(&hits));
        }
        let ran = self.runner.run_new(input)?;
        self.note_ending(input, &ran.outcome, &ran.hits);
        Ok(wanted.are_in(&ran.hits) && !ran.outcome.is_finding())
    }
}
