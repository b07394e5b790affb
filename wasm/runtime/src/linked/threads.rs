//! Lets the embedder run several threads in one store.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use wasmtime::{AsContextMut, Caller, Func, Ref};

use crate::engine::wasmtime::Unwind;
use crate::linked::items::{InstanceId, Item, MemoryId, Refusal, ThreadHandler};
use crate::linked::linker::{Linker, Switching};
use crate::linked::loaded::LoadedModule;
use crate::linked::state::{Linked, State, Tenure};
use crate::threads::{Calls, Request, lend_for_good};

impl Linker {
    /// Without this, each instance acts as the only thread.
    pub fn serve_threads(&self, handler: ThreadHandler) {
        self.with(|linked| linked.state().thread_handler = Some(handler));
    }

    /// Call it before a second thread starts.
    pub fn prepare_for_threads(&self) -> Result<()> {
        if self.switching.get().is_none() {
            let calls = self.modules().clock().stop_flag().paused(|| self.with(|linked| Calls::of(&mut linked.0)))?;
            // SAFETY: it is kept beside the store, and is lent only in `set_aside`.
            let store = self.with(|linked| unsafe { lend_for_good(linked.0.as_context_mut()) });
            _ = self.switching.set(Switching { calls, store: Box::new(Linked(store).into()) });
        }
        Ok(())
    }

    /// While `switch` runs, other threads may use the store. Call it where [`Linker::with`] may be called.
    pub fn set_aside<R>(&self, switch: impl FnOnce() -> R) -> R {
        let Some(Switching { calls, store }) = self.switching.get() else { return switch() };
        let own = self.lent.swap(store.get().cast(), Relaxed);
        let count = |change| self.with(|linked| linked.state().paused_in_calls += change);
        // SAFETY: the store is ours, and a closure returns on the stack that called it.
        let result = unsafe {
            calls.set_aside(|is_in_call| {
                count(i64::from(is_in_call));
                let result = switch();
                self.lent.store(store.get().cast(), Relaxed);
                count(-i64::from(is_in_call));
                result
            })
        };
        self.lent.store(own, Relaxed);
        result
    }
}

impl Linked<'_> {
    pub(super) fn connect_threads(&mut self, id: InstanceId) -> Result<()> {
        let State { instances, thread_handler, lent, .. } = self.state();
        let record = &instances[id.index()];
        let controls = record.module.build.instrumented.controls.threads.as_ref();
        let Some((controls, handler)) = controls.zip(*thread_handler) else { return Ok(()) };
        let (slot, lent) = (record.externs[controls.host].clone().into_table(), lent.clone());
        let answer = move |mut caller: Caller<'_, State>, kind: i32, memory: u32, address: u32, operand: i64| {
            let mut linked = Linked(caller.as_context_mut());
            let shared = linked.state().instances[id.index()].memories[memory as usize];
            lent.store(ptr::from_mut(&mut linked).cast(), Relaxed);
            let result = handler(shared, Request { kind, memory, address, operand });
            lent.store(ptr::null_mut(), Relaxed);
            result.ok_or_else(|| wasmtime::Error::from(Unwind))
        };
        let answer = Func::wrap(&mut self.0, answer);
        Ok(slot.context("a table is missing")?.set(&mut self.0, 0, Ref::Func(Some(answer)))?)
    }

    /// The import that the instrumenter has added, if any. All instances on one memory get the same shadow.
    pub(super) fn shared_shadow(&mut self, loaded: &LoadedModule, imports: &[Item]) -> Result<Option<Item>, Refusal> {
        let module = loaded.module();
        let mut memories = imports.iter().filter_map(|&item| if let Item::Memory(id) = item { Some(id) } else { None });
        let ty = loaded.build.instrumented.plan.imported_shadow(module);
        let Some((ty, main)) = ty.zip(memories.nth(module.main_memory)) else { return Ok(None) };
        let State { memories, instances, .. } = self.state();
        let mut users = memories[main.index()].users.iter().map(|(user, _)| &instances[user.index()]);
        let sibling = users.find(|user| user.tenure != Tenure::Spare && user.module.hash == loaded.hash);
        let known: Option<MemoryId> = sibling.and_then(|sibling| sibling.memories.last().copied());
        Ok(Some(Item::Memory(known.map_or_else(|| self.new_memory(ty.initial, ty.maximum, false), Ok)?)))
    }
}
