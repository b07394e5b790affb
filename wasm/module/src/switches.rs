//! Which cases of a `br_table` count as edges of their own.
//!
//! Cases that share a label are still apart in the source, and the code behind them may go on to use the value.

use wasmparser::{BrTable, Result};

/// A label with more cases than this is a range of values, or fills the gaps between the real cases.
const MOST_CASES_APART: usize = 16;
/// Go resumes a function through a table whose labels only rise. It is no switch, and is often this long.
const LONG_TABLE: usize = 32;

/// The ways out of a `br_table`.
pub struct Ways {
    /// Where each way leads, in rising order.
    pub labels: Vec<u32>,
    /// The way that each case takes.
    pub of_case: Vec<u32>,
    pub default: u32,
}

impl Ways {
    pub fn of(table: &BrTable<'_>) -> Result<Self> {
        let mut targets = table.targets().collect::<Result<Vec<_>>>()?;
        let resumes = targets.len() >= LONG_TABLE && targets.is_sorted();
        targets.push(table.default());
        let mut cases = Vec::from_iter(0..targets.len());
        cases.sort_by_key(|&case| targets[case]);
        let (mut labels, mut of_case) = (Vec::new(), vec![0; targets.len()]);
        for sharing in cases.chunk_by(|&one, &next| targets[one] == targets[next]) {
            let label = targets[sharing[0]];
            let are_apart = !resumes && label != table.default() && sharing.len() <= MOST_CASES_APART;
            for way in sharing.chunks(if are_apart { 1 } else { sharing.len() }) {
                way.iter().for_each(|&case| of_case[case] = labels.len() as u32);
                labels.push(label);
            }
        }
        let default = of_case.pop().unwrap_or_default();
        Ok(Self { labels, of_case, default })
    }
}
