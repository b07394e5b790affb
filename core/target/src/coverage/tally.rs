//! How much of something was reached.

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub reached: usize,
    pub total: usize,
}

impl Tally {
    /// Each of `counts` says how often one thing ran.
    pub fn of(counts: impl IntoIterator<Item = u64>) -> Self {
        counts.into_iter().map(|count| Self { reached: usize::from(count > 0), total: 1 }).sum()
    }

    /// Rounded down, so that 100 means all.
    pub fn percent(self) -> usize {
        (self.reached * 100).checked_div(self.total).unwrap_or(0)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let add = |sum: Self, one: Self| Self { reached: sum.reached + one.reached, total: sum.total + one.total };
        tallies.fold(Self::default(), add)
    }
}
