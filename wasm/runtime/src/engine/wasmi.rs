//! The interpreter.

use anyhow::{Context, Result, anyhow};
use wasm_instrument::layout::MAX_FRAMES;
use wasm_module::ExportId;
use wasmi::{
    AsContextMut, Caller, CompilationMode, Config, Engine, Extern, ExternType, F32, F64, Func, Global, Instance,
    Memory, Module, Nullable, Ref, ResumableCall, Store, StoreLimits, StoreLimitsBuilder, Table, TrapCode, Val,
    ValType,
};
use wasmparser::FuncType;

use crate::engine::handle::{Access, FRAMES_KEPT, Handle, MAX_TABLE_ELEMENTS, with_slots};
use crate::engine::provider;
use crate::guest::{Callee, Guest, Host};
use crate::imports::dispatch;
use crate::state::scratch::Scratch;
use crate::stop::{Cause, Stop, Trap};

/// Between two looks at the clock: well under a millisecond.
const FUEL_PER_SLICE: u64 = 200_000;
const VALUE_STACK_BYTES: usize = 64 << 20;

pub struct Compiled {
    module: Module,
    provider: Module,
}

struct State {
    host: Host,
    limits: StoreLimits,
    exports: Vec<Extern>,
    /// Each memory, and the global with the size that the module sees.
    memories: Vec<(Memory, Global)>,
    table: Option<Table>,
}

impl Compiled {
    pub fn new(binary: &[u8], provider: &[u8]) -> Result<Self> {
        let mut config = Config::default();
        config
            .consume_fuel(true)
            .wasm_wide_arithmetic(true)
            // A function that cannot be translated must be an error now, not in the middle of a run.
            .compilation_mode(CompilationMode::Eager)
            .set_max_recursion_depth(MAX_FRAMES)
            .set_max_stack_height(VALUE_STACK_BYTES);
        let engine = Engine::new(&config);
        let module = Module::new(&engine, binary).context("wasmi cannot load the module")?;
        Ok(Self { module, provider: Module::new(&engine, provider)? })
    }

    pub fn instantiate(&self, host: Host) -> Result<Box<dyn Guest + Send>> {
        let build = host.build.clone();
        let limits = StoreLimitsBuilder::new().table_elements(MAX_TABLE_ELEMENTS).build();
        let state = State { host, limits, exports: Vec::new(), memories: Vec::new(), table: None };
        let mut store = Store::new(self.module.engine(), state);
        store.limiter(|state| &mut state.limits);
        store.set_fuel(FUEL_PER_SLICE)?;

        // wasmi wants imports grouped by kind, each kind in the module's order.
        let provider = Instance::new(&mut store, &self.provider, &[])?;
        let positions = 0..build.module.imports.len();
        let mut provided: Vec<Extern> =
            positions.filter_map(|position| provider.get_export(&store, &provider::export_name(position))).collect();
        let mut functions = 0..;
        let mut imports = Vec::new();
        for import in self.module.imports() {
            imports.push(if let ExternType::Func(ty) = import.ty() {
                import_function(&mut store, ty.clone(), functions.next().unwrap_or_default()).into()
            } else {
                let kind = std::mem::discriminant(import.ty());
                let next = provided.iter().position(|item| std::mem::discriminant(&item.ty(&store)) == kind);
                provided.remove(next.context("an import is not provided")?)
            });
        }
        let instance = Instance::new(&mut store, &self.module, &imports)?;

        let names = build.instrumented.export_names.iter();
        let exports = names.map(|name| instance.get_export(&store, name)).collect::<Option<Vec<_>>>();
        let exports = exports.context("an export is missing")?;
        let controls = &build.instrumented.controls;
        let scratch = exports[controls.scratch].into_memory().context("a memory is missing")?.data_ptr(&store);
        let state = store.data_mut();
        // SAFETY: this is the instance's scratch memory, which never grows and so never moves, and
        // the `Scratch` is kept in the store that owns it.
        state.host.scratch = unsafe { Scratch::attach(scratch, &build.instrumented) };
        state.memories = (build.memory_exports().zip(&controls.visible_bytes))
            .filter_map(|(memory, &size)| exports[memory].into_memory().zip(exports[size].into_global()))
            .collect();
        let table = build.module.export_of(wasmparser::ExternalKind::Table, 0);
        state.table = table.and_then(|export| exports[export].into_table());
        state.exports = exports;
        Ok(Box::new(Handle::new(store)))
    }
}

fn import_function(store: &mut Store<State>, ty: wasmi::FuncType, index: u32) -> Func {
    Func::new(store, ty, move |caller: Caller<'_, State>, params: &[Val], results: &mut [Val]| {
        let mut guest = Handle::new(caller);
        with_slots(params.len().max(results.len()), 0, |values| {
            values.iter_mut().zip(params).for_each(|(value, param)| *value = from_val(param));
            if let Err(stop) = dispatch::call(&mut guest, index, values) {
                guest.host().unwinding = Some(stop);
                // Any error unwinds, and this one allocates least.
                return Err(wasmi::Error::i32_exit(0));
            }
            results.iter_mut().zip(&*values).for_each(|(result, &value)| *result = to_val(result.ty(), value));
            Ok(())
        })
    })
}

fn to_val(ty: ValType, bits: u64) -> Val {
    match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::I64 => Val::I64(bits as i64),
        ValType::F32 => Val::F32(F32::from_bits(bits as u32)),
        ValType::F64 => Val::F64(F64::from_bits(bits)),
        _ => Val::default_for_ty(ty),
    }
}

fn from_val(value: &Val) -> u64 {
    match *value {
        Val::I32(value) => u64::from(value as u32),
        Val::I64(value) => value as u64,
        Val::F32(value) => value.to_bits().into(),
        Val::F64(value) => value.to_bits(),
        _ => 0,
    }
}

impl<C: Access<State> + AsContextMut<Data = State>> Handle<C, State> {
    fn function(&mut self, callee: Callee) -> Result<Func, Trap> {
        match callee {
            Callee::Slot(slot)
                if let Some(size) = self.0.state().table.map(|table| table.size(&self.0))
                    && <dyn Guest>::hides_slot(self, slot, size) =>
            {
                Err(Trap::TableOutOfBounds)
            }
            Callee::Export(id) => self.0.state().exports[id].into_func().ok_or(Trap::NullFunction),
            Callee::Slot(slot) => match self.0.state().table.and_then(|table| table.get(&self.0, slot.into())) {
                Some(Ref::Func(Nullable::Val(function))) => Ok(function),
                Some(_) => Err(Trap::NullFunction),
                None => Err(Trap::TableOutOfBounds),
            },
        }
    }

    /// Runs a call to its end in slices. An `Err` of `None` means that an import ended it.
    fn run(&mut self, function: Func, params: &[Val], results: &mut [Val]) -> Result<(), Option<Cause>> {
        let mut progress = function.call_resumable(&mut self.0, params, results);
        loop {
            match progress.map_err(cause_of)? {
                ResumableCall::Finished => return Ok(()),
                ResumableCall::HostTrap(_) => return Err(None),
                ResumableCall::OutOfFuel(_) if self.host().stop_flag.is_raised() => {
                    return Err(Some(Cause::Interrupted));
                }
                ResumableCall::OutOfFuel(paused) => {
                    let fuel = paused.required_fuel().saturating_add(FUEL_PER_SLICE);
                    self.0.as_context_mut().set_fuel(fuel).map_err(cause_of)?;
                    progress = paused.resume(&mut self.0, results);
                }
            }
        }
    }
}

fn cause_of(error: wasmi::Error) -> Option<Cause> {
    Some(Cause::Trap(match error.as_trap_code() {
        Some(TrapCode::MemoryOutOfBounds) => Trap::MemoryOutOfBounds,
        Some(TrapCode::TableOutOfBounds) => Trap::TableOutOfBounds,
        Some(TrapCode::IndirectCallToNull) => Trap::NullFunction,
        Some(TrapCode::BadSignature) => Trap::WrongSignature,
        Some(TrapCode::IntegerDivisionByZero) => Trap::DivisionByZero,
        Some(TrapCode::IntegerOverflow) => Trap::IntegerOverflow,
        Some(TrapCode::BadConversionToInteger) => Trap::InvalidConversion,
        Some(TrapCode::UnreachableCodeReached) => Trap::Unreachable,
        Some(TrapCode::StackOverflow) => Trap::StackExhausted,
        _ if error.i32_exit_status().is_some() => return None,
        _ => return Some(Cause::Broken(anyhow!("wasmi failed: {error}"))),
    }))
}

impl<C: Access<State> + AsContextMut<Data = State>> Guest for Handle<C, State> {
    fn host(&mut self) -> &mut Host {
        &mut self.0.state().host
    }

    fn raw_memory(&mut self, memory: usize) -> (&mut [u8], &mut Host) {
        let Some(&(memory, visible_bytes)) = self.0.state().memories.get(memory) else {
            return (&mut [], self.host());
        };
        let visible_bytes = from_val(&visible_bytes.get(&self.0)) as usize;
        let (bytes, state) = memory.data_and_store_mut(self.0.as_context_mut());
        (&mut bytes[..visible_bytes], &mut state.host)
    }

    fn call(&mut self, callee: Callee, values: &mut [u64]) -> Result<(), Stop> {
        let function = self.function(callee).map_err(Cause::Trap)?;
        let ty = function.ty(&self.0);
        if ty.params().len().max(ty.results().len()) > values.len() {
            return Err(Cause::Trap(Trap::WrongSignature).into());
        }
        let params: Vec<Val> = ty.params().iter().zip(&*values).map(|(&ty, &value)| to_val(ty, value)).collect();
        let mut results: Vec<Val> = ty.results().iter().map(|&ty| Val::default_for_ty(ty)).collect();

        let next_frame = self.host().scratch.begin_call().ok_or(Cause::Trap(Trap::StackExhausted))?;
        let ending = self.run(function, &params, &mut results);
        let host = self.host();
        let ending = ending.map_err(|cause| host.stop(cause, |host| host.scratch.site_stack(FRAMES_KEPT)));
        host.scratch.end_call(next_frame);
        ending?;
        values.iter_mut().zip(&results).for_each(|(value, result)| *value = from_val(result));
        Ok(())
    }

    fn slot_signature(&mut self, slot: u32) -> Option<FuncType> {
        let convert = |ty: &ValType| match ty {
            ValType::I32 => wasmparser::ValType::I32,
            ValType::I64 => wasmparser::ValType::I64,
            ValType::F32 => wasmparser::ValType::F32,
            ValType::F64 => wasmparser::ValType::F64,
            ValType::V128 => wasmparser::ValType::V128,
            ValType::FuncRef | ValType::ExternRef => wasmparser::ValType::EXTERNREF,
        };
        let ty = self.function(Callee::Slot(slot)).ok()?.ty(&self.0);
        Some(FuncType::new(ty.params().iter().map(convert), ty.results().iter().map(convert)))
    }

    fn global(&mut self, export: ExportId) -> u64 {
        self.0.state().exports[export].into_global().map_or(0, |global| from_val(&global.get(&self.0)))
    }

    /// The size that the module sees is a global, and is restored with the others.
    fn shrink(&mut self, _: usize, _: usize) -> Result<()> {
        Ok(())
    }
}
