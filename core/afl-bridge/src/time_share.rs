//! Keeps extra work to a fixed share of the time.

use std::time::{Duration, Instant};

pub struct TimeShare {
    one_part_in: u32,
    advance: Duration,
    started: Instant,
    spent: Duration,
}

impl TimeShare {
    /// `advance` may be spent before it has been earned.
    pub fn new(one_part_in: u32, advance: Duration) -> Self {
        Self { one_part_in, advance, started: Instant::now(), spent: Duration::ZERO }
    }

    pub fn has_time(&self) -> bool {
        self.spent <= self.started.elapsed() / self.one_part_in + self.advance
    }

    pub fn spend<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.spent += start.elapsed();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_time_until_the_share_and_the_advance_are_spent() {
        let seconds = Duration::from_secs;
        let has_time = |spent| {
            let started = Instant::now() - seconds(60);
            TimeShare { started, spent: seconds(spent), ..TimeShare::new(6, seconds(5)) }.has_time()
        };
        assert_eq!([0, 14, 19].map(has_time), [true, true, false]);
    }
}
