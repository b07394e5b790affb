//! Judges a trap, or an abort that reaches the embedder, as it would be judged in a lone module.

use anyhow::Result;
use regex::RegexSet;
use shim_target::{Frame, Outcome};
use wasm_harness::Role;
use wasm_instrument::layout::ENDLESS_WAIT;
use wasm_instrument::shadow::FAULT;
use wasm_wasi::abi::WasiFunction;

use crate::bindings::Binding;
use crate::guest::Guest;
use crate::imports::{dispatch, messages};
use crate::linked::items::{InstanceId, ModuleId, Trapped};
use crate::linked::state::{Linked, State};
use crate::steps::run::Ending;
use crate::stop::{Cause, Fault, Stop, Trap};
use crate::verdict::judge::{frame_at, judge};
use crate::{crashes, failed_check};

pub struct Verdict {
    pub outcome: Outcome,
    /// The modules' frames, innermost first. Each has its module's name as its file.
    pub stack: Vec<Frame>,
    /// Whether a hang is a wait that nothing can end.
    pub is_waiting: bool,
}

/// What a call of an import says, whatever the embedder then does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportDuty {
    Other,
    /// It may be the module's end: ask [`Linked::fatal_call`].
    MayBeFatal,
    /// If it throws, that is a C++ exception of the module's.
    Throws,
    /// If it throws, that is the same exception again.
    Rethrows,
}

impl Linked<'_> {
    /// Of each imported function.
    pub fn import_duties(&self, instance: InstanceId) -> Vec<ImportDuty> {
        let build = &self.module_of(instance).build;
        let duty = |(index, binding): (u32, &Binding)| match binding.role {
            Some(Role::CxaThrow) => ImportDuty::Throws,
            Some(Role::CxaRethrow | Role::CxaResume | Role::CxaRethrowPrimary) => ImportDuty::Rethrows,
            // A name that was only inferred may be wrong. What the import throws will tell.
            _ if build.module.true_names.contains_key(&index) => ImportDuty::Other,
            Some(Role::Crash | Role::Assert | Role::AsAbort) => ImportDuty::MayBeFatal,
            Some(Role::Wasi(WasiFunction::ProcExit)) if build.bindings.is_go => ImportDuty::MayBeFatal,
            _ if binding.key.ends_with(".runtime.wasmExit") => ImportDuty::MayBeFatal,
            _ => ImportDuty::Other,
        };
        (0..).zip(&build.bindings.functions).map(duty).collect()
    }

    /// The abort that this call of an import is, if it is one. `output` is what the run has printed.
    pub fn fatal_call(&mut self, id: InstanceId, import: u32, values: &[u64], output: &[u8]) -> Option<Trapped> {
        let cause = match self.module_of(id).build.bindings.functions[import as usize].role {
            Some(Role::Crash | Role::Assert | Role::AsAbort) => {
                dispatch::call(&mut self.guest(id), import, &mut values.to_vec()).err()?.cause
            }
            _ => Cause::Abort(messages::go_panic(output)?),
        };
        Some(Trapped { cause, stack: self.stack() })
    }

    /// The abort of a module whose glue has thrown an error with this text out of an import.
    pub fn abort_in_glue(&mut self, id: InstanceId, import: u32, values: &[u64], text: &str) -> Trapped {
        let is_assertion = Role::Assert.fits(self.module_of(id).module().signature(import));
        let cause = if is_assertion && text.contains("Assertion failed") {
            Cause::Abort(messages::assertion(&<dyn Guest>::memory(&mut self.guest(id)).0, values))
        } else if text.contains("(OOM)") || text.contains("Cannot enlarge memory") {
            Cause::Fault(Fault::new(crashes::OUT_OF_MEMORY, "the module's memory is full".to_owned()).into())
        } else {
            Cause::Abort(text.to_owned())
        };
        Trapped { cause, stack: self.stack() }
    }

    /// The stop of a run whose time is up, in the calls that are in progress.
    pub fn interruption(&mut self) -> Trapped {
        Trapped { cause: Cause::Interrupted, stack: self.stack() }
    }

    /// Notes that the calls in progress are where a module throws an exception through the embedder.
    pub fn note_throw(&mut self) {
        self.state().thrown_at = self.stack();
    }

    /// The stop of a run that a module's latest exception has left.
    pub fn uncaught_exception(&mut self) -> Trapped {
        Trapped { cause: Cause::Trap(Trap::UncaughtException), stack: self.state().thrown_at.clone() }
    }

    /// Call it before any more code runs. `output` is what the run has printed.
    pub fn judge(&mut self, Trapped { cause, stack }: Trapped, output: &[u8]) -> Result<Verdict> {
        let frames: Vec<_> = stack.iter().map(|&(module, offset)| self.frame(module, offset)).collect();
        let Some(id) = self.culprit(stack.first().map(|&(module, _)| module)) else {
            anyhow::bail!("a call ended with {cause:?} where no module runs");
        };
        let state = self.state();
        let (options, module) = (state.compiler.options.clone(), state.instances[id.index()].id_of_module);
        let own = stack.iter().filter(|(other, _)| *other == module).map(|&(_, offset)| offset).collect();
        let guest = &mut self.guest(id);
        let printed = &mut guest.host().imports.wasi.output;
        *printed = Default::default();
        printed.push(output);
        let reason = guest.host().scratch.stop_reason();
        let cause = cause.given_reason(reason);
        let ending = failed_check::explain(guest, Ending::Stopped(Stop { cause, stack: own }));
        let mut outcome = judge(guest, &RegexSet::empty(), &options, "a call", ending)?;
        if let Outcome::Crash(crash) = &mut outcome {
            crash.stack.clone_from(&frames);
            for frame in crash.related.iter_mut().flat_map(|related| &mut related.stack) {
                frame.file = Some(self.module(module).name.clone());
            }
        }
        Ok(Verdict { outcome, stack: frames, is_waiting: reason == ENDLESS_WAIT })
    }

    fn frame(&self, module: ModuleId, offset: u32) -> Frame {
        let loaded = self.module(module);
        Frame { file: Some(loaded.name.clone()), ..frame_at(loaded.module(), offset) }
    }

    /// A backtrace names only modules. Of a module's instances, it is one whose check has failed, or the newest.
    fn culprit(&mut self, innermost: Option<ModuleId>) -> Option<InstanceId> {
        let State { live, instances, .. } = self.state();
        live.iter().copied().max_by_key(|id| {
            let record = &instances[id.index()];
            (
                record.host.scratch.word(FAULT) != 0 || record.host.scratch.stop_reason() != 0,
                Some(record.id_of_module) == innermost,
                record.module.has_code(),
            )
        })
    }
}
