//! Gives each module a part of one coverage map.
//!
//! The modules of set-up lie side by side. AFL++ has been told the map's size by the time an input makes
//! another, so that one starts in some spare room, at a place that only its contents decide, and wraps around.

use wasm_instrument::layout::COUNTER_GROUP;

use crate::state::coverage::FIRST_EDGE_BYTE;

const SPARE_BYTES: usize = 4 << 10;
/// If set-up has fewer edges than this, the package's real module is yet to come.
const FEW_EDGES: usize = 64;
const SPARE_BYTES_IF_EMPTY: usize = 128 << 10;
/// The map that AFL++ allocates without being told.
const MOST_BYTES: usize = 8 << 20;

/// Where a module's edges are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapPart {
    /// Counted from the map's first edge.
    pub(super) start: usize,
    room: usize,
    /// Whether no other module of set-up has any of its bytes, and they do not wrap around.
    pub is_own: bool,
}

impl MapPart {
    pub fn byte_of(&self, edge: usize) -> usize {
        FIRST_EDGE_BYTE + (self.start + edge) % self.room
    }
}

pub struct Placement {
    /// The hash and the start of each module of set-up.
    starts: Vec<(u64, usize)>,
    used: usize,
    room: usize,
}

impl Placement {
    /// Takes each module's hash and its number of edges.
    pub fn new(modules: impl Iterator<Item = (u64, usize)>) -> Self {
        let (mut starts, mut used, mut all_edges) = (Vec::new(), 0, 0);
        for (hash, edges) in modules {
            if starts.iter().all(|&(known, _)| known != hash) {
                starts.push((hash, used));
                used += edges.next_multiple_of(COUNTER_GROUP);
                all_edges += edges;
            }
        }
        let spare = if all_edges < FEW_EDGES { SPARE_BYTES_IF_EMPTY } else { SPARE_BYTES };
        Self { starts, used, room: (used + spare).min(MOST_BYTES - FIRST_EDGE_BYTE) }
    }

    pub fn map_size(&self) -> usize {
        FIRST_EDGE_BYTE + self.room
    }

    pub fn part(&self, hash: u64, edges: usize) -> MapPart {
        let Self { used, room, .. } = *self;
        match self.starts.iter().find(|&&(known, _)| known == hash) {
            Some(&(_, start)) => MapPart { start, room, is_own: start + edges <= room && used <= room },
            None => {
                let slack = room.saturating_sub(used + edges);
                MapPart { start: used + hash as usize % (slack + 1), room, is_own: false }
            }
        }
    }
}
