//! Memories. Each belongs to an instance, whose marks and whose cap on growth then serve it.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use wasm_encoder::{ExportKind, ExportSection, MemorySection, MemoryType};

use crate::engine::mapped_memory::Mapping;
use crate::guest::Guest;
use crate::linked::items::{InstanceId, MemoryId, Refusal};
use crate::linked::state::{Linked, State, Tenure};
use crate::snapshot::{copy_back, sparse_copy};
use crate::state::guest_memory::GuestMemory;

/// A memory's pages, for the embedder to map once more. It reports its writes with [`Linked::note_written`].
#[derive(Clone)]
pub struct MemoryPages(Arc<Mapping>);

impl MemoryPages {
    /// It has room for the largest size.
    pub fn file(&self) -> Option<&File> {
        self.0.file()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.bytes().len()
    }
}

impl Linked<'_> {
    /// Sizes are in pages.
    pub fn new_memory(&mut self, minimum: u64, maximum: Option<u64>, memory64: bool) -> Result<MemoryId, Refusal> {
        let mut module = wasm_encoder::Module::new();
        let ty = MemoryType { minimum, maximum, memory64, shared: false, page_size_log2: None };
        module.section(MemorySection::new().memory(ty));
        module.section(ExportSection::new().export("memory", ExportKind::Memory, 0));
        let module = self.load(&module.finish()).map_err(|refusal| match refusal {
            Refusal::Invalid(reason) => Refusal::TooLarge(reason),
            other => other,
        })?;
        let instance = self.instantiate(module, &[])?;
        Ok(self.state().instances[instance.index()].memories[0])
    }

    /// Of all memories together.
    pub fn memory_bytes(&self) -> usize {
        (0..self.0.data().memories.len() as u32).map(|id| self.memory_pages(MemoryId(id)).size()).sum()
    }

    pub fn memory_pages(&self, id: MemoryId) -> MemoryPages {
        MemoryPages(self.0.data().memories[id.index()].mapping.clone())
    }

    /// Gives the size before, in pages. `None` if it cannot grow that far.
    pub fn memory_grow(&mut self, id: MemoryId, added: u32) -> Result<Option<u32>> {
        let (instance, index) = self.chief_user(id);
        let grow = self.module_of(instance).build.instrumented.controls.grow[index];
        let before = <dyn Guest>::call_helper(&mut self.guest(instance), grow, added)?;
        Ok(Some(before).filter(|&before| before != u32::MAX))
    }

    /// The memory's bytes, of which each write is marked for the reset.
    pub fn with_memory<R>(&mut self, id: MemoryId, work: impl FnOnce(&mut GuestMemory<'_>) -> R) -> R {
        let (instance, index) = self.state().memories[id.index()].users[0];
        let mut guest = self.guest(instance);
        let (bytes, host) = guest.raw_memory(index);
        work(&mut GuestMemory::new(bytes, host.scratch.marks(index)))
    }

    /// Has the next reset put these bytes back. What lies past the memory's end is ignored.
    pub fn note_written(&mut self, id: MemoryId, ranges: impl Iterator<Item = Range<usize>>) {
        let State { memories, instances, .. } = self.state();
        let record = &memories[id.index()];
        let ((instance, index), size) = (record.users[0], record.mapping.bytes().len());
        let owner = &mut instances[instance.index()];
        if owner.tenure != Tenure::Spare {
            let mut marks = owner.host.scratch.marks(index);
            ranges.for_each(|range| marks.set(range.start..range.end.min(size)));
        }
    }

    /// The user that must know of growth: one whose shadow follows the memory, or else one that has code.
    fn chief_user(&mut self, id: MemoryId) -> (InstanceId, usize) {
        let State { memories, instances, .. } = self.state();
        let users = &memories[id.index()].users;
        let live = users.iter().filter(|(user, _)| instances[user.index()].tenure != Tenure::Spare);
        let chief = live.min_by_key(|(user, _)| {
            let loaded = &instances[user.index()].module;
            (!loaded.has_code(), loaded.module().active_sanitizer().is_none())
        });
        *chief.unwrap_or(&users[0])
    }

    pub(super) fn save_memory(&mut self, id: MemoryId) -> Result<()> {
        let record = &self.state().memories[id.index()];
        let (users, used) = (record.users.clone(), record.mapping.used_ranges());
        for &(user, index) in &users {
            let mut guest = self.guest(user);
            let (bytes, host) = guest.raw_memory(index);
            host.scratch.marks(index).drain(bytes.len(), |_| {});
        }
        let saved = sparse_copy(self.guest(users[0].0).raw_memory(users[0].1).0, used)?;
        self.state().memories[id.index()].saved = Some(saved);
        Ok(())
    }

    /// Undoes the writes that one instance has marked in each of its memories. One that it defines gets its
    /// size back too, so every other user must have had its turn.
    pub(super) fn restore_memories(&mut self, instance: InstanceId) -> Result<()> {
        for index in 0..self.state().instances[instance.index()].memories.len() {
            let state = self.state();
            let id = state.instances[instance.index()].memories[index];
            let record = &mut state.memories[id.index()];
            let is_owner = record.users[0] == (instance, index);
            let Some(saved) = record.saved.take() else { continue };
            let mut guest = self.guest(instance);
            let (bytes, host) = guest.raw_memory(index);
            let (has_grown, size) = (bytes.len() > saved.len(), saved.len());
            copy_back(&saved, bytes, host.scratch.marks(index));
            self.state().memories[id.index()].saved = Some(saved);
            if is_owner && has_grown {
                self.shrink(id, size)?;
            }
        }
        Ok(())
    }
}
