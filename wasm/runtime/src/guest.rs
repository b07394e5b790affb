//! An instance, as steps and imports see it on either engine.

use std::cell::{Cell, UnsafeCell};
use std::sync::Arc;

use anyhow::Result;
use wasm_module::ExportId;
use wasmparser::FuncType;

use crate::build::Build;
use crate::import_state::Imports;
use crate::state::guest_memory::GuestMemory;
use crate::state::scratch::Scratch;
use crate::state::stop_flag::StopFlag;
use crate::stop::{Cause, Stop};
use crate::threads::{Calls, Threads};

/// An instance, seen from outside or from within one of its imports.
///
/// Values are bits: an i32 or f32 is zero-extended. Vectors and references read as 0, and are
/// passed as zero or null, but for [`Imports::strings`].
pub trait Guest {
    fn host(&mut self) -> &mut Host;

    /// A memory at the size that the module sees. Write through [`GuestMemory`], which marks.
    fn raw_memory(&mut self, memory: usize) -> (&mut [u8], &mut Host);

    /// `values` holds the arguments, and then the results. It must have room for either.
    fn call(&mut self, callee: Callee, values: &mut [u64]) -> Result<(), Stop>;

    /// The type of the function in a slot of the first table, if there is one.
    fn slot_signature(&mut self, slot: u32) -> Option<FuncType>;

    fn global(&mut self, export: ExportId) -> u64;

    /// Only an engine that has [`Host::threads`] needs it.
    fn set_global(&mut self, export: ExportId, _bits: u64) {
        unreachable!("export {export} is set by no thread");
    }

    /// Between runs, for a module that is compiled in parts.
    fn keep_up_parts(&mut self) -> Result<()> {
        Ok(())
    }

    /// Takes a memory back to an earlier size. What lay past it must be zero by now.
    fn shrink(&mut self, memory: usize, bytes: usize) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Export(ExportId),
    /// A slot of the first table.
    Slot(u32),
}

impl dyn Guest + '_ {
    /// The main memory (an empty one if the module has none), and the state of the imports.
    pub fn memory(&mut self) -> (GuestMemory<'_>, &mut Imports) {
        let main = self.host().build.module.main_memory;
        let (bytes, host) = self.raw_memory(main);
        (GuestMemory::new(bytes, host.scratch.marks(main)), &mut host.imports)
    }

    /// Whether a slot of the first table is left from growth that a reset has undone. `size` counts those too.
    pub fn hides_slot(&mut self, slot: u32, size: u64) -> bool {
        let hidden = self.host().build.instrumented.controls.hidden_slots.get(&0).copied();
        hidden.is_some_and(|hidden| u64::from(slot) + self.global(hidden) >= size)
    }

    /// Grows the main memory to at least this size, within the limits. Says whether it did.
    pub fn grow_to(&mut self, bytes: u64) -> Result<bool, Stop> {
        let missing = bytes.saturating_sub(self.memory().0.len() as u64).div_ceil(wasm_module::PAGE_BYTES);
        let build = &self.host().build;
        let (Some(&grow), 1..) = (build.instrumented.controls.grow.get(build.module.main_memory), missing) else {
            return Ok(missing == 0);
        };
        let mut values = [missing.min(u32::MAX.into())];
        self.call(Callee::Export(grow), &mut values)?;
        Ok(values[0] as i32 != -1)
    }
}

/// Our side of one instance.
pub struct Host {
    pub build: Arc<Build>,
    pub scratch: Scratch,
    pub imports: Imports,
    pub stop_flag: StopFlag,
    /// Why an import is unwinding the engine's stack.
    pub unwinding: Option<Stop>,
    /// If steps run the module, and it may start threads.
    pub threads: Option<Box<GuestThreads>>,
}

pub struct GuestThreads {
    pub scheduler: Threads,
    pub calls: Calls,
    /// The instance, as the workers see it.
    pub handle: UnsafeCell<Box<dyn Guest + Send>>,
    /// The globals that each thread has its own of, with their values in a new instance.
    pub first_globals: Vec<(ExportId, u64)>,
    /// How a worker has ended the run, until the main thread takes it.
    pub stop: Cell<Option<Stop>>,
}

impl Host {
    /// What a call ends with once the engine has unwound for `cause`, or for an import's reason.
    pub fn stop(&mut self, cause: Option<Cause>, stack: impl FnOnce(&Self) -> Vec<u32>) -> Stop {
        let lost = || Cause::Broken(anyhow::anyhow!("the engine stopped without a reason"));
        let cause = cause.map(|cause| cause.given_reason(self.scratch.stop_reason()));
        let mut stop = self.unwinding.take().unwrap_or_else(|| cause.unwrap_or_else(lost).into());
        if stop.stack.is_empty() {
            stop.stack = stack(self);
        }
        stop
    }
}
