//! Calls in both directions, with the values and the exceptions that cross.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use wasmtime::{
    AsContextMut, Caller, ExnRef, ExnRefPre, ExnType, FrameInfo, Func, ThrownException, ValRaw, WasmBacktrace,
};

use crate::engine::handle::FRAMES_KEPT;
use crate::engine::wasmtime::{Unwind, cause_of, frames_of, original_offset, trap_of};
use crate::linked::items::{Ended, Exception, FunctionId, InstanceId, ModuleId, Signature, TagId, Trapped};
use crate::linked::state::{Linked, State};
use crate::stop::{Cause, Trap};
use crate::threads::with_stack_slots;

impl Linked<'_> {
    #[inline]
    pub fn signature(&self, function: FunctionId) -> Option<&Arc<Signature>> {
        self.0.data().functions.get(function.index()).map(|(_, signature)| signature)
    }

    /// `values` holds the arguments, and then the results. Panics unless it has [`Signature::slots`].
    pub fn call(&mut self, id: FunctionId, values: &mut [u64]) -> Result<(), Ended> {
        if self.shares_objects() {
            let signature = self.state().functions[id.index()].1.clone();
            self.make_boxes(&signature.params, values).map_err(|error| self.ended(error))?;
        }
        with_stack_slots(values.len(), ValRaw::v128(0), |slots| {
            for (place, slot) in slots.iter_mut().enumerate() {
                if let Some(&kind) = self.state().functions[id.index()].1.params.get(place) {
                    *slot = self.raw_of(kind, values[place]);
                }
            }
            let (function, ref signature) = self.state().functions[id.index()];
            assert!(!signature.is_opaque && signature.slots() == slots.len());
            // SAFETY: there is a slot for each parameter and result, and each argument has its parameter's type.
            if let Err(error) = unsafe { function.call_unchecked(&mut self.0, slots) } {
                return Err(self.ended(error));
            }
            for (place, slot) in slots.iter().enumerate() {
                if let Some(&kind) = self.state().functions[id.index()].1.results.get(place) {
                    // SAFETY: the function has written a result of this type.
                    values[place] = unsafe { self.bits_of(kind, *slot) };
                }
            }
            Ok(())
        })
    }

    /// The function that hands an instance's import to the embedder.
    pub(super) fn handled_import(&mut self, instance: InstanceId, index: u32, ty: wasmtime::FuncType) -> Func {
        let signature = self.signature_of(&ty);
        let (handler, lent) = (self.state().handler, self.state().lent.clone());
        let call = move |mut caller: Caller<'_, State>, slots: &mut [MaybeUninit<ValRaw>]| {
            let mut linked = Linked(caller.as_context_mut());
            with_stack_slots(signature.slots(), 0, |values| {
                for ((value, slot), &kind) in values.iter_mut().zip(&*slots).zip(&signature.params) {
                    // SAFETY: the caller has written a slot for each parameter.
                    *value = unsafe { linked.bits_of(kind, slot.assume_init()) };
                }
                lent.store(ptr::from_mut(&mut linked).cast(), Relaxed);
                let result = handler(instance, index, &signature, values);
                lent.store(ptr::null_mut(), Relaxed);
                match result {
                    Ok(()) if !signature.is_opaque => {}
                    Ok(()) => wasmtime::bail!("an import of a type that cannot be passed has returned"),
                    Err(ended) => return Err(linked.pass_on(ended)),
                }
                linked.make_boxes(&signature.results, values)?;
                for ((&value, slot), &kind) in values.iter().zip(slots).zip(&signature.results) {
                    slot.write(linked.raw_of(kind, value));
                }
                Ok(())
            })
        };
        // SAFETY: `call` writes each result with its type.
        unsafe { Func::new_unchecked(&mut self.0, ty, call) }
    }

    #[cold]
    fn pass_on(&mut self, ended: Ended) -> wasmtime::Error {
        let Ended::Threw(exception) = ended else {
            return self.state().traced_unwind.take().unwrap_or_else(|| Unwind.into());
        };
        match self.in_scope(|linked| linked.throw(&exception)) {
            Ok(fresh) => self.state().traced_throw.take().unwrap_or(fresh),
            Err(error) => wasmtime::format_err!("cannot throw into a module: {error:#}"),
        }
    }

    fn throw(&mut self, Exception { tag: id, values }: &Exception) -> Result<wasmtime::Error> {
        let record = &self.state().tags[id.index()];
        let (tag, params) = (record.tag, record.params.clone());
        let allocator = match record.allocator.clone() {
            Some(known) => known,
            None => {
                let ty = ExnType::from_tag_type(&tag.ty(&self.0))?;
                Arc::new(ExnRefPre::new(&mut self.0, ty))
            }
        };
        self.state().tags[id.index()].allocator = Some(allocator.clone());
        let fields = params.iter().zip(values).map(|(&kind, &bits)| self.val_of(kind, bits));
        let fields = fields.collect::<wasmtime::Result<Vec<_>>>()?;
        let exception = ExnRef::new(&mut self.0, &allocator, &tag, &fields)?;
        self.0.throw::<()>(exception).err().context("nothing was thrown")
    }

    fn catch(&mut self) -> Result<Exception> {
        let exception = self.0.take_pending_exception().context("no exception is pending")?;
        let tag = exception.tag(&mut self.0)?;
        let fields: Vec<_> = exception.fields(&mut self.0)?.collect();
        Ok(Exception { tag: self.tag_id(tag), values: fields.iter().map(|field| self.bits_of_val(field)).collect() })
    }

    #[cold]
    fn ended(&mut self, error: wasmtime::Error) -> Ended {
        /// Marks an error whose backtrace is of an earlier exception.
        #[derive(Debug)]
        struct Reused;
        impl std::fmt::Display for Reused {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an exception is on its way")
            }
        }

        if error.is::<ThrownException>() {
            let exception = match self.in_scope(|linked| linked.catch()) {
                Ok(exception) => exception,
                Err(error) => return Ended::Trapped(Trapped { cause: Cause::Broken(error), stack: Vec::new() }.into()),
            };
            if error.is::<Reused>() {
                self.state().traced_throw = Some(error);
            } else if error.is::<WasmBacktrace>() {
                if exception.tag != TagId::FOREIGN {
                    self.state().thrown_at = self.stack_of(frames_of(&error), None);
                }
                self.state().traced_throw = Some(error.context(Reused));
            }
            return Ended::Threw(exception);
        }
        let trap = error.downcast_ref().copied().and_then(trap_of);
        let Some(cause) = cause_of(&error, trap, &self.state().shared.clock().stop_flag()) else {
            self.state().traced_unwind = Some(error);
            return Ended::Unwound;
        };
        let stack = self.stack_of(frames_of(&error), trap.filter(|_| !matches!(cause, Cause::Interrupted)));
        Ended::Trapped(Trapped { cause, stack }.into())
    }

    /// The calls in progress.
    pub(super) fn stack(&mut self) -> Vec<(ModuleId, u32)> {
        let backtrace = WasmBacktrace::force_capture(&self.0);
        self.stack_of(backtrace.frames(), None)
    }

    fn stack_of(&mut self, frames: &[FrameInfo], trap: Option<Trap>) -> Vec<(ModuleId, u32)> {
        let modules = &self.state().modules;
        let places = frames.iter().enumerate().filter_map(|(depth, frame)| {
            let id = modules.iter().position(|module| module.is_source_of(frame.module()))?;
            Some((ModuleId(id as u32), original_offset(&modules[id].build, frame, depth, trap)?))
        });
        places.take(FRAMES_KEPT).collect()
    }
}
