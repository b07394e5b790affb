//! Shares the time between screening and afl-fuzz's own stages, by what each has found of late.

use std::time::{Duration, Instant};

/// How long afl-fuzz waits for one answer.
pub const TURN: Duration = Duration::from_millis(16);

const LEAST_AFL_SHARE: f64 = 0.02;
const MOST_AFL_SHARE: f64 = 0.75;
/// So that afl-fuzz still moves on and syncs, however long one of its stages took.
const LONGEST_STAGE: Duration = Duration::from_secs(20);
const FIRST_STAGE: Duration = Duration::from_millis(1000);
/// Screening keeps its turn for this long after a new edge. A stage of afl-fuzz's own takes seconds on a slow target.
const AFTER_NEW_EDGE: Duration = Duration::from_millis(1000);
const SLOW_START_FACTOR: u32 = 4;
/// A find counts for less by a factor of e after this many seconds.
const MEMORY_SECONDS: f64 = 20.0;

pub struct Share {
    afl: Yield,
    screening: Yield,
    owed: Duration,
    /// What screening has had of this stage.
    had: Duration,
    last_turn: Instant,
}

#[derive(Default)]
struct Yield {
    gain: f64,
    seconds: f64,
}

impl Yield {
    /// `doubt` is the gain that it is granted without having shown it.
    fn rate(&self, doubt: f64) -> f64 {
        (self.gain + doubt) / (self.seconds + 0.5)
    }
}

impl Share {
    pub fn new() -> Self {
        Self {
            afl: Yield::default(),
            screening: Yield::default(),
            owed: FIRST_STAGE,
            had: Duration::ZERO,
            last_turn: Instant::now(),
        }
    }

    /// A target that took `time` to start is slow, so that afl-fuzz's first stage will be long. This makes up for it.
    pub fn allow_for_start(&mut self, time: Duration) {
        self.owed = (time * SLOW_START_FACTOR).clamp(FIRST_STAGE, LONGEST_STAGE);
    }

    /// Screening is owed what makes up for afl-fuzz's time since the last stage.
    pub fn start_stage(&mut self) {
        let afl_time = self.last_turn.elapsed();
        self.end_turn();
        self.had = Duration::ZERO;
        self.pass(afl_time);
        self.afl.seconds += afl_time.as_secs_f64();
        let share = self.afl_share();
        self.owed = (self.owed + afl_time.mul_f64((1.0 - share) / share)).min(LONGEST_STAGE);
    }

    pub fn is_owed_time(&self) -> bool {
        !self.owed.is_zero()
    }

    pub fn end_turn(&mut self) {
        self.last_turn = Instant::now();
    }

    pub fn credit_afl(&mut self, gain: f64) {
        self.afl.gain += gain;
    }

    pub fn credit_screening(&mut self, gain: f64, time: Duration) {
        self.pass(time);
        self.owed = self.owed.saturating_sub(time);
        self.had += time;
        if gain >= 1.0 {
            self.owed = self.owed.max(AFTER_NEW_EDGE.min(LONGEST_STAGE.saturating_sub(self.had)));
        }
        self.screening.gain += gain;
        self.screening.seconds += time.as_secs_f64();
    }

    /// Where neither finds anything, screening's far higher rate of inputs gets the benefit of the doubt.
    fn afl_share(&self) -> f64 {
        let (afl, screening) = (self.afl.rate(0.01), self.screening.rate(1.0));
        (afl / (afl + screening)).clamp(LEAST_AFL_SHARE, MOST_AFL_SHARE)
    }

    fn pass(&mut self, time: Duration) {
        let kept = (-time.as_secs_f64() / MEMORY_SECONDS).exp();
        for side in [&mut self.afl, &mut self.screening] {
            side.gain *= kept;
            side.seconds *= kept;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_goes_on_while_screening_finds_edges_but_not_for_ever() {
        let length_with = |gain: f64| {
            let mut share = Share::new();
            while share.is_owed_time() {
                share.credit_screening(gain, Duration::from_millis(100));
            }
            share.had
        };
        assert_eq!([0.1, 1.0].map(length_with), [FIRST_STAGE, LONGEST_STAGE]);
    }

    #[test]
    fn time_goes_to_whichever_finds_more() {
        let share_after = |afl_gain: f64, screening_gain: f64| {
            let mut share = Share::new();
            for _ in 0..100 {
                share.credit_afl(afl_gain);
                share.afl.seconds += 1.0;
                share.credit_screening(screening_gain, Duration::from_secs(1));
            }
            share.afl_share()
        };
        assert_eq!(share_after(0.0, 0.0), LEAST_AFL_SHARE);
        assert_eq!(share_after(0.0, 9.0), LEAST_AFL_SHARE);
        assert_eq!(share_after(9.0, 0.0), MOST_AFL_SHARE);
        assert!((0.45..0.55).contains(&share_after(9.0, 9.0)));
    }
}
