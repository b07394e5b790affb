//! The state that set-up left, and the way back to it.

use anyhow::{Result, anyhow};

use crate::engine::{Callee, Guest};
use crate::imports::Imports;
use crate::instrument::layout::STRUCTURE_CHANGED;
use crate::module::ExportId;

const HOST_PAGE: usize = 4096;

pub struct Snapshot {
    memories: Vec<Vec<u8>>,
    imports: Imports,
    restore: ExportId,
}

impl Snapshot {
    /// Once in an instance's life.
    pub fn take(guest: &mut dyn Guest) -> Result<Self> {
        let build = guest.host().build.clone();
        let controls = &build.instrumented.controls;
        call(guest, controls.save)?;
        let memories = (0..build.module.memories.len())
            .map(|memory| {
                let (bytes, host) = guest.raw_memory(memory);
                host.scratch.marks(memory).drain(bytes.len(), |_| {});
                sparse_copy(bytes)
            })
            .collect();
        let host = guest.host();
        host.scratch.clear_header();
        host.imports.end_setup();
        Ok(Self { memories, imports: host.imports.clone(), restore: controls.restore })
    }

    pub fn largest_memory(&self) -> usize {
        self.memories.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Whether [`Snapshot::restore`] can undo all that has happened. If not, start a fresh instance.
    pub fn can_restore(&self, guest: &mut dyn Guest) -> bool {
        !guest.host().scratch.flag(STRUCTURE_CHANGED)
    }

    pub fn restore(&self, guest: &mut dyn Guest) -> Result<()> {
        for (memory, saved) in self.memories.iter().enumerate() {
            let (bytes, host) = guest.raw_memory(memory);
            let size = bytes.len();
            host.scratch.marks(memory).drain(size, |written| {
                let saved = saved.get(written.start..written.end.min(saved.len())).unwrap_or_default();
                let (old, grown) = bytes[written].split_at_mut(saved.len());
                old.copy_from_slice(saved);
                if !grown.is_empty() {
                    grown.fill(0);
                }
            });
            if size > saved.len() {
                guest.shrink(memory, saved.len())?;
            }
        }
        call(guest, self.restore)?;
        let host = guest.host();
        host.scratch.clear_header();
        host.imports.restore(&self.imports);
        Ok(())
    }
}

fn call(guest: &mut dyn Guest, helper: ExportId) -> Result<()> {
    guest.call(Callee::Export(helper), &mut []).map_err(|stop| anyhow!("cannot reset the module: {:?}", stop.cause))
}

/// A copy whose pages of zeros are never touched, and so take no memory.
fn sparse_copy(bytes: &[u8]) -> Vec<u8> {
    let mut copy = vec![0; bytes.len()];
    for (page, copied) in bytes.chunks(HOST_PAGE).zip(copy.chunks_mut(HOST_PAGE)) {
        if page != [0; HOST_PAGE] {
            copied.copy_from_slice(page);
        }
    }
    copy
}
