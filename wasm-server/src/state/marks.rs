//! The host's side of the write marks.

use std::ops::Range;

use crate::instrument::layout::{COARSE_SHIFT, MARK_SHIFT, MARK_SLACK};

/// Marks are read this many at a time. A page of memory has just as many.
const GROUP: usize = 64;

/// One byte, 0 or 1, for each piece of a memory.
pub struct Marks<'a> {
    pub fine: &'a mut [u8],
    pub coarse: Option<&'a mut [u8]>,
}

impl Marks<'_> {
    pub fn set(&mut self, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let (first, last) = (bytes.start >> MARK_SHIFT, (bytes.end - 1) >> MARK_SHIFT);
        self.fine[first..=last].fill(1);
        if let Some(coarse) = &mut self.coarse {
            coarse[first >> COARSE_SHIFT..=last >> COARSE_SHIFT].fill(1);
        }
    }

    /// Clears the marks of a memory of `size` bytes, and reports each range that may have been written.
    pub fn drain(&mut self, size: usize, mut written: impl FnMut(Range<usize>)) {
        let count = size >> MARK_SHIFT;
        let mut drain_fine = |marks: Range<usize>| {
            drain_runs(self.fine, marks, |run| {
                written(run.start << MARK_SHIFT..((run.end << MARK_SHIFT) + MARK_SLACK as usize).min(size));
            });
        };
        match &mut self.coarse {
            None => drain_fine(0..count),
            // A trapping store may have left a mark past the end, whose coarse mark is cleared here.
            // That one stays, and does no harm: a real write sets the coarse mark again.
            Some(coarse) => drain_runs(coarse, 0..count.div_ceil(GROUP << COARSE_SHIFT) * GROUP, |run| {
                drain_fine((run.start << COARSE_SHIFT).min(count)..(run.end << COARSE_SHIFT).min(count));
            }),
        }
    }
}

/// Clears the marks in `range`, which is whole groups, and reports the runs of those that were set.
fn drain_runs(marks: &mut [u8], range: Range<usize>, mut run: impl FnMut(Range<usize>)) {
    let (groups, _) = marks[range.clone()].as_chunks_mut::<GROUP>();
    for (group, first) in groups.iter_mut().zip(range.step_by(GROUP)) {
        let words: [u64; GROUP / 8] = std::array::from_fn(|word| u64::from_le_bytes(group.as_chunks().0[word]));
        if words.iter().fold(0, |any, word| any | word) == 0 {
            continue;
        }
        *group = [0; GROUP];
        // The product gathers the low bit of each byte in the top byte.
        let gather = |word: &u64| word.wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut bits = words.iter().rev().fold(0, |bits, word| bits << 8 | gather(word));
        while bits != 0 {
            let start = bits.trailing_zeros();
            let end = start + (bits >> start).trailing_ones();
            run(first + start as usize..first + end as usize);
            bits &= u64::MAX.checked_shl(end).unwrap_or(0);
        }
    }
}
