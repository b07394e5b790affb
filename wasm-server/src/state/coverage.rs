//! The coverage map: some bytes of our own, then one for each edge.

use std::ops::Range;

use shim_target::FIRST_FREE_BYTE;

use super::vectors::with_wide_vectors;
use crate::instrument::layout::{COUNTER_GROUP, CoveredFunction, Edges};

/// A crash sets one of these by its kind and site, so that AFL++ tells it from others on the same path.
const CRASH_BYTES: Range<usize> = FIRST_FREE_BYTE..512;
/// The levels of each `@near` and `@goal` wrap around in these, from a start of their own.
const FEEDBACK_BYTES: Range<usize> = 512..FIRST_EDGE_BYTE;
const FEEDBACK_STRIDE: usize = 197;
/// The map byte of edge 0.
pub const FIRST_EDGE_BYTE: usize = 1024;

pub fn map_size(edges: &Edges) -> usize {
    FIRST_EDGE_BYTE + edges.count.next_multiple_of(COUNTER_GROUP)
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
    let (map, _) = map[FIRST_EDGE_BYTE..].as_chunks_mut::<COUNTER_GROUP>();
    with_wide_vectors(
        #[inline(always)]
        || {
            drain(
                counters,
                edges,
                #[inline(always)]
                |group, counts| {
                    let mut bytes = map[group];
                    for lane in 0..COUNTER_GROUP {
                        bytes[lane] |= counts[lane].min(255) as u8;
                    }
                    map[group] = bytes;
                },
            );
        },
    );
}

/// Clears the counters, and says whether any had passed the ceiling for its byte of the map.
pub fn clear_and_compare(counters: &mut [u32], edges: &Edges, ceilings: &[u8]) -> bool {
    let (ceilings, _) = ceilings[FIRST_EDGE_BYTE..].as_chunks::<COUNTER_GROUP>();
    with_wide_vectors(
        #[inline(always)]
        || {
            let mut excess = [0; COUNTER_GROUP];
            drain(
                counters,
                edges,
                #[inline(always)]
                |group, counts| {
                    let ceilings = ceilings[group];
                    for lane in 0..COUNTER_GROUP {
                        excess[lane] |= (counts[lane].min(255) as u8).saturating_sub(ceilings[lane]);
                    }
                },
            );
            excess != [0; COUNTER_GROUP]
        },
    )
}

/// Takes the groups of counters of the functions that were entered. A group that two functions
/// share comes again as zeros. Skipping empty groups would cost more in mispredicted branches
/// than it saves.
#[inline(always)]
fn drain(counters: &mut [u32], edges: &Edges, mut take: impl FnMut(usize, [u32; COUNTER_GROUP])) {
    let (groups, _) = counters.as_chunks_mut::<COUNTER_GROUP>();
    // The last group of entries goes on with branches, and must be read for its entries first.
    for (group, functions) in edges.functions.chunks(COUNTER_GROUP).enumerate().rev() {
        let entries = take_group(&mut groups[group]);
        take(group, entries);
        let mut entered = 0u32;
        for (lane, count) in entries.into_iter().enumerate() {
            entered |= u32::from(count != 0) << lane;
        }
        while let Some(CoveredFunction { branches, .. }) = functions.get(entered.trailing_zeros() as usize) {
            entered &= entered - 1;
            let first = branches.start / COUNTER_GROUP;
            for (group, counts) in (first..).zip(&mut groups[first..branches.end.div_ceil(COUNTER_GROUP)]) {
                take(group, take_group(counts));
            }
        }
    }
}

#[inline(always)]
fn take_group(group: &mut [u32; COUNTER_GROUP]) -> [u32; COUNTER_GROUP] {
    let mut counts = std::mem::replace(group, [0; COUNTER_GROUP]);
    for count in &mut counts {
        *count = u32::from_le(*count);
    }
    counts
}
