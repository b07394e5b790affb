//! The coverage map: some bytes of our own, then one for each edge.

use std::ops::Range;

use shim_target::FIRST_FREE_BYTE;

use crate::instrument::layout::{COUNTER_GROUP, Edges};

/// A crash sets one of these by its kind and site, so that AFL++ tells it from others on the same path.
const CRASH_BYTES: Range<usize> = FIRST_FREE_BYTE..512;
/// Each `@near` and `@goal` has a row of these.
const FEEDBACK_BYTES: Range<usize> = 512..FIRST_EDGE_BYTE;
const FEEDBACK_ROW: usize = 64;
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

/// The byte for one of 64 levels of the `step`th feedback step.
pub fn feedback_byte(step: usize, level: usize) -> usize {
    FEEDBACK_BYTES.start + (step * FEEDBACK_ROW) % FEEDBACK_BYTES.len() + level.min(FEEDBACK_ROW - 1)
}

/// Moves the counters into `map`, capped at 255. Only the functions that were entered are read.
pub fn publish(counters: &mut [u32], edges: &Edges, map: &mut [u8]) {
    let map = &mut map[FIRST_EDGE_BYTE..];
    for first in (0..edges.functions.len()).step_by(COUNTER_GROUP) {
        if !move_group(counters, map, first) {
            continue;
        }
        for (entry, function) in edges.functions.iter().enumerate().skip(first).take(COUNTER_GROUP) {
            if map[entry] != 0 {
                for first in function.branches.clone().step_by(COUNTER_GROUP) {
                    move_group(counters, map, first);
                }
            }
        }
    }
}

/// Says whether any counter was set. Groups overlap at the ends of functions, hence the `|=`.
#[inline(always)]
fn move_group(counters: &mut [u32], map: &mut [u8], first: usize) -> bool {
    let counters = &mut counters[first..][..COUNTER_GROUP];
    if counters.iter().fold(0, |any, count| any | count) == 0 {
        return false;
    }
    for (byte, count) in map[first..][..COUNTER_GROUP].iter_mut().zip(counters) {
        *byte |= u32::from_le(std::mem::take(count)).min(255) as u8;
    }
    true
}
