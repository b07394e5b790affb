//! One instance of a store as a [`Guest`], which is how the snapshot and the verdict know instances.

use anyhow::{Context, Result, anyhow};
use wasm_module::ExportId;
use wasmparser::FuncType;
use wasmtime::{Val, ValRaw};

use crate::guest::{Callee, Guest, Host};
use crate::linked::items::{InstanceId, MemoryId};
use crate::linked::state::{InstanceRecord, Linked, State};
use crate::stop::{Cause, Stop};

pub struct LinkedGuest<'a, 'store>(&'a mut Linked<'store>, InstanceId);

impl<'store> Linked<'store> {
    pub(super) fn guest(&mut self, instance: InstanceId) -> LinkedGuest<'_, 'store> {
        LinkedGuest(self, instance)
    }

    /// Of an instance that has code. Panics during a run, when the clock's thread has them.
    pub(super) fn with_counters<R>(&mut self, id: InstanceId, work: impl FnOnce(&mut [u32], &mut State) -> R) -> R {
        let state = self.state();
        assert!(!state.shared.clock().is_running(), "the counters are read between runs");
        let mut pages = state.instances[id.index()].host.scratch.counter_pages();
        // SAFETY: the store is borrowed and no run is in progress, and nothing in `State` reaches the counters.
        work(unsafe { pages.as_slice() }, state)
    }

    /// Takes a memory back to an earlier size. What lay past it must be zero by now.
    pub(super) fn shrink(&mut self, memory: MemoryId, bytes: usize) -> Result<()> {
        let record = &self.state().memories[memory.index()];
        // SAFETY: the store is borrowed mutably.
        unsafe { record.mapping.shrink_to(bytes) }.context("cannot undo the growth of memory")?;
        let memory = record.memory;
        // Growing by nothing makes Wasmtime read the address and the size again.
        memory.grow(&mut self.0, 0)?;
        Ok(())
    }
}

impl LinkedGuest<'_, '_> {
    fn record(&mut self) -> &mut InstanceRecord {
        &mut self.0.state().instances[self.1.index()]
    }
}

impl Guest for LinkedGuest<'_, '_> {
    fn host(&mut self) -> &mut Host {
        &mut self.record().host
    }

    fn raw_memory(&mut self, memory: usize) -> (&mut [u8], &mut Host) {
        let State { instances, memories, .. } = self.0.state();
        let InstanceRecord { memories: own, host, .. } = &mut instances[self.1.index()];
        // SAFETY: the store is borrowed mutably, and the embedder does not use its view meanwhile.
        (own.get(memory).map_or(&mut [], |id| unsafe { &mut *memories[id.index()].mapping.bytes() }), host)
    }

    /// Only for the instrumenter's helpers, which take and give at most an i32.
    fn call(&mut self, callee: Callee, values: &mut [u64]) -> Result<(), Stop> {
        let record = self.record();
        let helper = match callee {
            Callee::Export(export) if export >= record.module.module().exports.len() => {
                record.externs[export].clone().into_func()
            }
            _ => None,
        };
        let helper = helper.ok_or_else(|| Cause::Broken(anyhow!("{callee:?} is no helper")))?;
        let mut slots = [ValRaw::u32(values.first().map_or(0, |&value| value as u32))];
        // SAFETY: there is a slot for the one i32 that a helper may take or give.
        unsafe { helper.call_unchecked(&mut self.0.0, &mut slots[..]) }.map_err(|error| Cause::Broken(error.into()))?;
        values.iter_mut().for_each(|value| *value = slots[0].get_u32().into());
        Ok(())
    }

    fn slot_signature(&mut self, _: u32) -> Option<FuncType> {
        None
    }

    fn global(&mut self, export: ExportId) -> u64 {
        let global = self.record().externs[export].clone().into_global();
        match global.map(|global| global.get(&mut self.0.0)) {
            Some(Val::I32(value)) => u64::from(value as u32),
            Some(Val::I64(value)) => value as u64,
            _ => 0,
        }
    }

    fn shrink(&mut self, memory: usize, bytes: usize) -> Result<()> {
        let memory = self.record().memories[memory];
        self.0.shrink(memory, bytes)
    }
}

impl dyn Guest + '_ {
    pub(super) fn call_helper(&mut self, helper: ExportId, argument: u32) -> Result<u32> {
        let mut values = [argument.into()];
        self.call(Callee::Export(helper), &mut values).map_err(|stop| anyhow!("a helper failed: {:?}", stop.cause))?;
        Ok(values[0] as u32)
    }
}
