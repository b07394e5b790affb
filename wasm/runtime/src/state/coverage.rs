//! The coverage map: some bytes of our own, then one for each edge.

use std::ops::Range;

use shim_target::FIRST_FREE_BYTE;
use wasm_instrument::layout::{COUNTER_GROUP, Edges};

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
