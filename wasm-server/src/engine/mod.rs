//! Wasmtime and wasmi behind one interface.

mod cache;
mod mapped_memory;
mod provider;
mod stop;
mod untouched;
mod wasmi;
mod wasmtime;

use std::sync::Arc;

use anyhow::Result;
use wasmparser::{FuncType, ValType};

use crate::Engine;
use crate::imports::{Bindings, Imports};
use crate::instrument::{Instrumented, Plan, instrument};
use crate::module::{ExportId, Module};
use crate::state::{ClockHandle, GuestMemory, Scratch};
pub use stop::{Cause, Fault, Stop, Trap};

/// As many table elements as browsers allow.
const MAX_TABLE_ELEMENTS: usize = 10_000_000;
/// The innermost frames of a stack that are reported.
const FRAMES_KEPT: usize = 64;

/// An instance, seen from outside or from within one of its imports.
///
/// Values are bits: an i32 or f32 is zero-extended. Vectors and references read as 0, and are
/// passed as zero or null.
pub trait Guest {
    fn host(&mut self) -> &mut Host;

    /// A memory at the size that the module sees. Write through [`GuestMemory`], which marks.
    fn raw_memory(&mut self, memory: usize) -> (&mut [u8], &mut Host);

    /// `values` holds the arguments, and then the results. It must have room for either.
    fn call(&mut self, callee: Callee, values: &mut [u64]) -> Result<(), Stop>;

    /// The type of the function in a slot of the first table, if there is one.
    fn slot_signature(&mut self, slot: u32) -> Option<FuncType>;

    fn global(&mut self, export: ExportId) -> u64;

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

    /// Grows the main memory to at least this size, within the limits. Says whether it did.
    pub fn grow_to(&mut self, bytes: u64) -> Result<bool, Stop> {
        let missing = bytes.saturating_sub(self.memory().0.len() as u64).div_ceil(crate::module::PAGE_BYTES);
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
    clock: ClockHandle,
    /// Why an import is unwinding the engine's stack.
    unwinding: Option<Stop>,
}

impl Host {
    /// What a call ends with once the engine has unwound for `cause`, or for an import's reason.
    fn stop(&mut self, cause: Option<Cause>, stack: impl FnOnce(&Self) -> Vec<u32>) -> Stop {
        let lost = || Cause::Broken(anyhow::anyhow!("the engine stopped without a reason"));
        let mut stop = self.unwinding.take().unwrap_or_else(|| cause.unwrap_or_else(lost).into());
        if stop.stack.is_empty() {
            stop.stack = stack(self);
        }
        stop
    }
}

/// A module that is instrumented and compiled.
pub struct Build {
    pub module: Arc<Module>,
    pub bindings: Arc<Bindings>,
    pub instrumented: Instrumented,
    compiled: Compiled,
}

enum Compiled {
    Wasmtime(wasmtime::Compiled),
    Wasmi(wasmi::Compiled),
}

impl Build {
    pub fn new(module: Arc<Module>, bindings: Arc<Bindings>, plan: Plan) -> Result<Arc<Self>> {
        let (binary, instrumented) = instrument(&module, plan)?;
        let provider = provider::provider_for(&module, &bindings)?;
        let compiled = match instrumented.plan.engine {
            Engine::Wasmtime => {
                Compiled::Wasmtime(wasmtime::Compiled::new(&binary, &provider, &instrumented.plan, bindings.invokes())?)
            }
            Engine::Wasmi => Compiled::Wasmi(wasmi::Compiled::new(&binary, &provider)?),
        };
        Ok(Arc::new(Self { module, bindings, instrumented, compiled }))
    }

    /// A new instance, in which no code has run yet.
    pub fn instantiate(self: &Arc<Self>, clock: ClockHandle) -> Result<Box<dyn Guest + Send>> {
        let host = Host {
            build: self.clone(),
            scratch: Scratch::unattached(),
            imports: Imports::new(self.bindings.clone()),
            clock,
            unwinding: None,
        };
        match &self.compiled {
            Compiled::Wasmtime(compiled) => compiled.instantiate(host),
            Compiled::Wasmi(compiled) => compiled.instantiate(host),
        }
    }

    /// The export of each memory.
    fn memory_exports(&self) -> impl Iterator<Item = ExportId> {
        let memories = 0..self.module.memories.len() as u32;
        memories.filter_map(|memory| self.module.export_of(wasmparser::ExternalKind::Memory, memory))
    }

    /// The type of an exported function, which may be one of our helpers.
    fn export_signature(&self, export: ExportId) -> FuncType {
        if export < self.module.exports.len() {
            self.module.export_signature(export).clone()
        } else if self.instrumented.controls.grow.contains(&export) {
            FuncType::new([ValType::I32], [ValType::I32])
        } else {
            FuncType::new([], [])
        }
    }
}

/// Runs `work` on `length` zeros, which are on the stack unless they are many.
#[inline(always)]
fn with_slots<T: Copy, R>(length: usize, zero: T, work: impl FnOnce(&mut [T]) -> R) -> R {
    let (mut few, mut many) = ([zero; 8], Vec::new());
    work(few.get_mut(..length).unwrap_or_else(|| {
        many.resize(length, zero);
        &mut many
    }))
}
