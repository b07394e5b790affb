//! The host's side of the write marks.

use std::ops::Range;

use wasm_instrument::layout::{COARSE_SHIFT, MARK_SHIFT};

use crate::state::vectors::nonzero_bytes;

/// Past this size, reading all of a memory's marks costs more than keeping coarse ones.
pub const LARGE_MEMORY_BYTES: u64 = 32 << 20;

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

    /// Clears the marks of a memory of `size` bytes, and reports the address of each that was set.
    #[inline(always)]
    pub fn drain(&mut self, size: usize, mut marked: impl FnMut(usize)) {
        let count = size >> MARK_SHIFT;
        let Some(coarse) = &mut self.coarse else {
            return drain(
                self.fine,
                0..count,
                #[inline(always)]
                |mark| marked(mark << MARK_SHIFT),
            );
        };
        // A trapping store may have left a mark past the end, whose coarse mark is cleared here.
        // That one stays, and does no harm: a real write sets the coarse mark again.
        drain(
            coarse,
            0..count.div_ceil(GROUP << COARSE_SHIFT) * GROUP,
            #[inline(always)]
            |coarse| {
                let marks = (coarse << COARSE_SHIFT).min(count)..((coarse + 1) << COARSE_SHIFT).min(count);
                drain(
                    self.fine,
                    marks,
                    #[inline(always)]
                    |mark| marked(mark << MARK_SHIFT),
                );
            },
        );
    }
}

/// Clears the marks in `range`, which is whole groups, and reports those that were set.
#[inline(always)]
fn drain(marks: &mut [u8], range: Range<usize>, mut marked: impl FnMut(usize)) {
    let (groups, _) = marks[range.clone()].as_chunks_mut::<GROUP>();
    for (group, first) in groups.iter_mut().zip(range.step_by(GROUP)) {
        let mut bits = nonzero_bytes(group);
        if bits != 0 {
            *group = [0; GROUP];
        }
        while bits != 0 {
            marked(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}
