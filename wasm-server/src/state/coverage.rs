//! The coverage map: some bytes of our own, then one for each edge.

use std::ops::Range;

use shim_target::FIRST_FREE_BYTE;

use super::vectors::with_wide_vectors;
use crate::instrument::layout::{COUNTER_GROUP, Edges};

/// A crash sets one of these by its kind and site, so that AFL++ tells it from others on the same path.
const CRASH_BYTES: Range<usize> = FIRST_FREE_BYTE..512;
/// The levels of each `@near` and `@goal` wrap around in these, from a start of their own.
const FEEDBACK_BYTES: Range<usize> = 512..FIRST_EDGE_BYTE;
const FEEDBACK_STRIDE: usize = 197;
/// The map byte of edge 0.
pub const FIRST_EDGE_BYTE: usize = 1024;

pub fn map_size(edges: &Edges) -> usize {
    FIRST_EDGE_BYTE + edges.count + COUNTER_GROUP
}

/// How many edges a run's map has hit.
pub fn edges_hit(map: &[u8]) -> usize {
    map.iter().skip(FIRST_EDGE_BYTE).filter(|&&count| count != 0).count()
}

pub fn crash_byte(site: u64) -> usize {
    CRASH_BYTES.start + (site % CRASH_BYTES.len() as u64) as usize
}

/// The byte for a level of the `step`th feedback step.
pub fn feedback_byte(step: usize, level: usize) -> usize {
    FEEDBACK_BYTES.start + (step * FEEDBACK_STRIDE + level) % FEEDBACK_BYTES.len()
}

/// Moves the counters into `map`, capped at 255.
pub fn publish(counters: &mut [u32], edges: &Edges, map: &mut [u8]) {
    let map = &mut map[FIRST_EDGE_BYTE..];
    with_wide_vectors(
        #[inline(always)]
        || {
            // Groups overlap at the ends of functions, hence the `|=`.
            drain(counters, edges, |first, counts| {
                let bytes = &mut map[first..][..COUNTER_GROUP];
                (0..COUNTER_GROUP).for_each(|lane| bytes[lane] |= counts[lane].min(255) as u8);
            });
        },
    );
}

/// Clears the counters, and says whether any had passed the ceiling for its byte of the map.
pub fn clear_and_compare(counters: &mut [u32], edges: &Edges, ceilings: &[u32]) -> bool {
    let ceilings = &ceilings[FIRST_EDGE_BYTE..];
    with_wide_vectors(
        #[inline(always)]
        || {
            let mut excess = [0; COUNTER_GROUP];
            drain(counters, edges, |first, counts| {
                let ceilings = &ceilings[first..][..COUNTER_GROUP];
                (0..COUNTER_GROUP).for_each(|lane| excess[lane] |= counts[lane].saturating_sub(ceilings[lane]));
            });
            excess != [0; COUNTER_GROUP]
        },
    )
}

/// Takes the counters of the functions that were entered, a group at a time. Looking at each group
/// first would cost more in mispredicted branches than it saves.
#[inline(always)]
fn drain(counters: &mut [u32], edges: &Edges, mut take: impl FnMut(usize, [u32; COUNTER_GROUP])) {
    let mut take_group = |first: usize| {
        let group: &mut [u32; COUNTER_GROUP] = counters[first..].first_chunk_mut().expect("the counters are padded");
        let counts = std::mem::take(group).map(u32::from_le);
        take(first, counts);
        counts
    };
    for (functions, first) in edges.functions.chunks(COUNTER_GROUP).zip((0..).step_by(COUNTER_GROUP)) {
        let entries = take_group(first);
        let mut entered = (0..COUNTER_GROUP).fold(0u32, |bits, lane| bits | u32::from(entries[lane] != 0) << lane);
        while let Some(function) = functions.get(entered.trailing_zeros() as usize) {
            entered &= entered - 1;
            let mut first = function.branches.start;
            while first < function.branches.end {
                take_group(first);
                first += COUNTER_GROUP;
            }
        }
    }
}
