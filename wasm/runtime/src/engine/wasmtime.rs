//! The compiling engine.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use wasm_encoder::SectionId;
use wasm_harness::Role;
use wasm_instrument::InstrumentPlan;
use wasm_module::{ExportId, PAGE_BYTES, StringBuiltin};
use wasmparser::{FuncType, ValType};
use wasmtime::{
    AsContextMut, Caller, Config, Engine, Extern, ExternType, FrameInfo, Func, Global, Instance, Memory, Module,
    OptLevel, RegallocAlgorithm, RootScope, Store, StoreLimits, StoreLimitsBuilder, Table, ThrownException, Val,
    ValRaw, WasmBacktrace,
};

use crate::build::Build;
use crate::engine::handle::{Access, FRAMES_KEPT, Handle, MAX_TABLE_ELEMENTS, with_slots};
use crate::engine::js_strings::{self, Strings};
use crate::engine::mapped_memory::{Mapping, Mappings};
use crate::engine::{cache, parts, provider, threads, untouched};
use crate::guest::{Callee, Guest, Host};
use crate::imports::dispatch;
use crate::state::scratch::Scratch;
use crate::state::stop_flag::StopFlag;
use crate::stop::{Cause, Stop, Trap};

/// Four times Node's, since instrumented frames are larger than the original ones.
const STACK_BYTES: usize = 4 << 20;
/// For a module whose imports call it back: our frames between two of its own are eight times Node's.
const NESTING_STACK_BYTES: usize = 32 << 20;
const MOST_OPTIMISED_GLOBAL_BYTES: usize = 16 << 10;

pub struct Compiled {
    module: Module,
    provider: Module,
    mappings: Arc<Mappings>,
}

struct State {
    host: Host,
    limits: StoreLimits,
    /// The exports, and then the functions that were found in the table.
    items: Vec<Item>,
    items_by_address: HashMap<usize, usize>,
    memories: Vec<(Memory, Arc<Mapping>)>,
    table: Option<Table>,
    /// What was found in the table's slots, if nothing writes to it. Looking is slow, and `invoke` does it often.
    slots: HashMap<u32, usize>,
    /// `None` unless the module uses the string builtins.
    strings: Option<Arc<Strings>>,
    /// The latest error that has a backtrace. An import that passes a stop on returns this one, since
    /// Wasmtime would walk the whole stack again for a new one, at each level of nesting.
    traced_error: Option<wasmtime::Error>,
    upkeep: Option<parts::Upkeep>,
}

impl State {
    fn function(&self, item: usize) -> (Func, &FuncType) {
        match &self.items[item] {
            Item::Function(function, signature) => (*function, signature),
            Item::Other(_) => unreachable!("export {item} is no function"),
        }
    }
}

enum Item {
    Function(Func, FuncType),
    Other(Extern),
}

/// Carries nothing: the reason is in [`Host::unwinding`].
#[derive(Debug)]
pub struct Unwind;

impl std::fmt::Display for Unwind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an import ended the call")
    }
}

impl std::error::Error for Unwind {}

pub fn engine_for(plan: &InstrumentPlan, stack_bytes: usize) -> Result<(Engine, Arc<Mappings>)> {
    let mut config = Config::new();
    let mappings = Mappings::install(&mut config);
    config
        .max_wasm_stack(stack_bytes)
        .async_stack_size(2 * stack_bytes)
        .wasm_exceptions(true)
        .wasm_wide_arithmetic(true)
        // Our own helpers may be on top, and are dropped.
        .wasm_backtrace_max_frames(NonZeroUsize::new(FRAMES_KEPT + 4))
        .native_unwind_info(false)
        // These two make the results those of wasmi.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .epoch_interruption(plan.untouched);
    if plan.comparisons {
        // This build runs so seldom that its compile time matters more.
        config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    let engine = Engine::new(&config)?;
    if plan.untouched {
        untouched::keep_ticking(&engine)?;
    }
    Ok((engine, mappings))
}

/// Compiles the instrumented form of `module`, or loads it from the cache.
///
/// Wasmtime makes one function of all the objects that a module starts with, and the time to optimise that grows
/// faster than its square: minutes, for the thousands of a Dart module. So such a module is not optimised.
pub fn compile(engine: &Engine, module: &wasm_module::Module, binary: &[u8]) -> Result<Module> {
    let globals = module.sections.iter().find(|section| section.id == SectionId::Global as u8);
    let has_many = globals.is_some_and(|section| section.contents.len() > MOST_OPTIMISED_GLOBAL_BYTES);
    let compiler = match has_many && !module.object_types.is_empty() {
        true => &Engine::new(engine.config().clone().cranelift_opt_level(OptLevel::None))?,
        false => engine,
    };
    cache::compile(engine, compiler, binary)
}

impl Compiled {
    pub fn new(
        module: &wasm_module::Module,
        binary: &[u8],
        provider: &[u8],
        plan: &InstrumentPlan,
        nests: bool,
    ) -> Result<Self> {
        let stack_bytes = if nests { NESTING_STACK_BYTES } else { STACK_BYTES };
        let (engine, mappings) = engine_for(plan, stack_bytes)?;
        let module = compile(&engine, module, binary).context("Wasmtime cannot compile the module")?;
        Ok(Self { module, provider: cache::compile(&engine, &engine, provider)?, mappings })
    }

    pub fn instantiate(&self, host: Host) -> Result<Box<dyn Guest + Send>> {
        let build = host.build.clone();
        let limits = StoreLimitsBuilder::new().table_elements(MAX_TABLE_ELEMENTS).instances(usize::MAX);
        let limits = untouched::cap_memory(limits, &build.instrumented).build();
        let strings = Arc::new(Strings::new((build.instrumented.plan.max_pages * PAGE_BYTES) as usize));
        let state = State {
            host,
            limits,
            items: Vec::new(),
            items_by_address: HashMap::new(),
            memories: Vec::new(),
            table: None,
            slots: HashMap::new(),
            strings: build.module.uses_string_builtins().then(|| strings.clone()),
            traced_error: None,
            upkeep: None,
        };
        let mut store = Store::new(self.module.engine(), state);
        store.limiter(|state| &mut state.limits);
        store.epoch_deadline_callback(|store| Ok(untouched::on_tick(&store.data().host.stop_flag)));

        let provider = Instance::new(&mut store, &self.provider, &[])?;
        let mut functions = 0..;
        let mut imports = Vec::new();
        let constants: HashMap<_, _> = build.module.string_constants().collect();
        for (position, import) in self.module.imports().enumerate() {
            imports.push(match (import.ty(), provider.get_export(&mut store, &provider::export_name(position))) {
                (ExternType::Func(ty), _) => {
                    let index = functions.next().unwrap_or_default();
                    match build.module.string_builtin(&build.module.imports[position]) {
                        Some(builtin) if build.bindings.functions[index as usize].role == Some(Role::JsString) => {
                            string_function(&mut store, ty, builtin, strings.clone()).into()
                        }
                        _ => import_function(&mut store, ty, index, build.module.signature(index).clone()).into(),
                    }
                }
                (ExternType::Global(ty), _) if constants.contains_key(&position) => {
                    let mut scope = RootScope::new(&mut store);
                    let text = strings.make(&mut scope, import.name().encode_utf16().collect())?;
                    Global::new(&mut scope, ty, text)?.into()
                }
                (_, provided) => provided.context("an import is not provided")?,
            });
        }
        let instance = Instance::new(&mut store, &self.module, &imports)?;

        let names = build.instrumented.export_names.iter();
        let exports = names.map(|name| instance.get_export(&mut store, name)).collect::<Option<Vec<_>>>();
        let exports = exports.context("an export is missing")?;
        let memory = |export: ExportId| exports[export].clone().into_memory().context("a memory is missing");
        for export in build.memory_exports() {
            let memory = memory(export)?;
            let mapping = self.mappings.starting_at(memory.data_ptr(&store)).context("a memory is not ours")?;
            store.data_mut().memories.push((memory, mapping));
        }
        let stop_flag = store.data().host.stop_flag.clone();
        store.data_mut().upkeep = parts::serve(&mut store, &build, &exports, stop_flag)?;
        let scratch = memory(build.instrumented.controls.scratch)?.data_ptr(&store);
        let state = store.data_mut();
        // SAFETY: this is the instance's scratch memory, which never moves and is page-aligned, and
        // the `Scratch` is kept in the store that owns it.
        state.host.scratch = unsafe { Scratch::attach(scratch, &build.instrumented) };
        let table = build.module.export_of(wasmparser::ExternalKind::Table, 0);
        state.table = table.and_then(|export| exports[export].clone().into_table());
        let slot = build.instrumented.controls.threads.as_ref().and_then(|it| exports[it.host].clone().into_table());
        state.items = (exports.into_iter().enumerate())
            .map(|(id, export)| match export {
                Extern::Func(function) => Item::Function(function, build.export_signature(id)),
                other => Item::Other(other),
            })
            .collect();
        if let Some(slot) = slot.filter(|_| build.bindings.starts_threads()) {
            threads::install(&mut store, slot, || Unwind.into())?;
        }
        Ok(Box::new(Handle::new(store)))
    }
}

fn import_function(store: &mut Store<State>, ty: wasmtime::FuncType, index: u32, signature: FuncType) -> Func {
    let call = move |caller: Caller<'_, State>, slots: &mut [MaybeUninit<ValRaw>]| {
        let mut guest = Handle::new(caller);
        with_slots(slots.len(), 0, |values| {
            for ((value, slot), &ty) in values.iter_mut().zip(&*slots).zip(signature.params()) {
                // SAFETY: the caller has written a slot for each parameter.
                *value = from_raw(ty, unsafe { slot.assume_init_ref() });
            }
            if let Err(stop) = dispatch::call(&mut guest, index, values) {
                let traced = guest.0.state().traced_error.take().filter(|_| !stop.stack.is_empty());
                guest.host().unwinding = Some(stop);
                return Err(traced.unwrap_or_else(|| Unwind.into()));
            }
            for ((&value, slot), &ty) in values.iter().zip(slots).zip(signature.results()) {
                slot.write(to_raw(ty, value));
            }
            Ok(())
        })
    };
    // SAFETY: `signature` is `ty`, and `call` writes each result with its type. References are null: an import
    // with a result that cannot be null never returns, as `Bindings` sees to, or else is a `string_function`.
    unsafe { Func::new_unchecked(store, ty, call) }
}

fn string_function(
    store: &mut Store<State>,
    ty: wasmtime::FuncType,
    builtin: StringBuiltin,
    strings: Arc<Strings>,
) -> Func {
    Func::new(store, ty, move |caller, arguments, results| {
        let state = caller.data();
        let logger = state.host.build.instrumented.controls.string_logger.map(|export| state.function(export).0);
        results[0] = strings.call(caller, builtin, arguments, logger)?;
        Ok(())
    })
}

/// Fails unless `slots` has room for the results too, and every reference among the parameters may be null.
#[inline]
fn write_arguments(signature: &FuncType, values: &[u64], slots: &mut [ValRaw]) -> Result<(), Cause> {
    if signature.params().len().max(signature.results().len()) > slots.len() {
        return Err(Cause::Trap(Trap::WrongSignature));
    }
    for ((slot, &value), &ty) in slots.iter_mut().zip(values).zip(signature.params()) {
        if !ty.is_defaultable() {
            return Err(cannot_pass(ty));
        }
        *slot = to_raw(ty, value);
    }
    Ok(())
}

/// Apart, since its caller's frame is on the stack once for each nested call.
#[cold]
fn cannot_pass(ty: ValType) -> Cause {
    Cause::Broken(anyhow!("a step cannot pass a {ty}, which is never null"))
}

/// Each number lies at the start of a raw value, and all zeros is the null of every reference type.
fn to_raw(ty: ValType, bits: u64) -> ValRaw {
    ValRaw::v128(if matches!(ty, ValType::V128 | ValType::Ref(_)) { 0 } else { bits.into() })
}

fn from_raw(ty: ValType, raw: &ValRaw) -> u64 {
    if matches!(ty, ValType::I32 | ValType::F32) {
        raw.get_u32().into()
    } else if matches!(ty, ValType::I64 | ValType::F64) {
        raw.get_u64()
    } else {
        0
    }
}

/// A reference or a vector reads as 0.
fn bits_of(value: &Val) -> u64 {
    match *value {
        Val::I32(value) => u64::from(value as u32),
        Val::I64(value) => value as u64,
        Val::F32(bits) => bits.into(),
        Val::F64(bits) => bits,
        _ => 0,
    }
}

impl<C: Access<State> + AsContextMut<Data = State>> Handle<C, State> {
    /// The place in [`State::items`] of the function in a slot.
    fn slot(&mut self, slot: u32) -> Result<usize, Trap> {
        if let Some(&known) = self.0.state().slots.get(&slot) {
            return Ok(known);
        }
        let table = self.0.state().table.ok_or(Trap::TableOutOfBounds)?;
        let size = table.size(&self.0);
        if <dyn Guest>::hides_slot(self, slot, size) {
            return Err(Trap::TableOutOfBounds);
        }
        let element = table.get(&mut self.0, slot.into()).ok_or(Trap::TableOutOfBounds)?;
        let function = *element.as_func().flatten().ok_or(Trap::NullFunction)?;
        let item = self.item_of(function);
        let state = self.0.state();
        if !state.host.build.module.written_tables.contains(&0) {
            state.slots.insert(slot, item);
        }
        Ok(item)
    }

    fn item_of(&mut self, function: Func) -> usize {
        let address = function.to_raw(&mut self.0).addr();
        if let Some(&known) = self.0.state().items_by_address.get(&address) {
            return known;
        }
        let convert = |ty: wasmtime::ValType| match ty {
            wasmtime::ValType::I32 => ValType::I32,
            wasmtime::ValType::I64 => ValType::I64,
            wasmtime::ValType::F32 => ValType::F32,
            wasmtime::ValType::F64 => ValType::F64,
            wasmtime::ValType::V128 => ValType::V128,
            wasmtime::ValType::Ref(ty) if ty.is_nullable() => ValType::EXTERNREF,
            wasmtime::ValType::Ref(_) => ValType::Ref(wasmparser::RefType::EXTERN),
        };
        let ty = function.ty(&self.0);
        let signature = FuncType::new(ty.params().map(convert), ty.results().map(convert));
        let state = self.0.state();
        state.items_by_address.insert(address, state.items.len());
        state.items.push(Item::Function(function, signature));
        state.items.len() - 1
    }

    /// As [`Guest::call`], in Wasmtime's checked way, with the strings of steps for external references.
    fn call_with_strings(&mut self, callee: usize, strings: &Strings, values: &mut [u64]) -> wasmtime::Result<()> {
        let mut scope = RootScope::new(&mut self.0);
        let mut store = scope.as_context_mut();
        let (function, _) = store.data().function(callee);
        let ty = function.ty(&store);
        let mut arguments = Vec::new();
        for (ty, &bits) in ty.params().zip(&*values) {
            let units = store.data().host.imports.strings.get((bits as usize).wrapping_sub(1)).cloned();
            arguments.push(match (&ty, units) {
                (wasmtime::ValType::Ref(ty), Some(units)) if ty.heap_type().is_extern() => {
                    strings.make(&mut store, units)?
                }
                (wasmtime::ValType::Ref(ty), _) => Val::null_ref(ty.heap_type()),
                // SAFETY: any bits are a number or a vector.
                _ => unsafe { Val::from_raw(&mut store, ValRaw::v128(bits.into()), ty) },
            });
        }
        let mut results = vec![Val::I32(0); ty.results().len()];
        function.call(&mut store, &arguments, &mut results)?;
        for (value, result) in values.iter_mut().zip(&results) {
            *value = match js_strings::units_of(&store, result) {
                Some(units) => store.data_mut().host.imports.keep_string(units),
                None => bits_of(result),
            };
        }
        Ok(())
    }

    #[cold]
    fn stop(&mut self, mut error: wasmtime::Error) -> Stop {
        // An import that is called straight from another, as `__cxa_throw` is from `invoke`, gets no backtrace.
        if error.is::<Unwind>() && !error.is::<WasmBacktrace>() {
            error = error.context(WasmBacktrace::force_capture(&self.0));
        }
        let trap = if error.is::<ThrownException>() {
            // In a scope, or the exception would stay rooted for the life of the store.
            RootScope::new(&mut self.0).as_context_mut().take_pending_exception();
            Some(Trap::UncaughtException)
        } else {
            error.downcast_ref().copied().and_then(trap_of)
        };
        let host = self.host();
        let cause = cause_of(&error, trap, &host.stop_flag);
        let is_interrupted = matches!(cause, Some(Cause::Interrupted));
        let stop = host.stop(cause, |host| {
            let place = |(depth, frame)| original_offset(&host.build, frame, depth, trap.filter(|_| !is_interrupted));
            frames_of(&error).iter().enumerate().filter_map(place).take(FRAMES_KEPT).collect()
        });
        self.0.state().traced_error = Some(error).filter(|error| !error.is::<ThrownException>());
        stop
    }
}

/// `None` if an import ended the call.
pub fn cause_of(error: &wasmtime::Error, trap: Option<Trap>, stop_flag: &StopFlag) -> Option<Cause> {
    match trap {
        Some(Trap::MemoryOutOfBounds) if stop_flag.is_raised() => Some(Cause::Interrupted),
        Some(trap) => Some(Cause::Trap(trap)),
        None if error.downcast_ref() == Some(&wasmtime::Trap::Interrupt) => Some(Cause::Interrupted),
        None if error.is::<wasmtime::GcHeapOutOfMemory<()>>() => Some(Cause::Trap(Trap::NoRoomForObject)),
        None if error.is::<Unwind>() => None,
        None => Some(Cause::Broken(anyhow!("Wasmtime failed: {error:#}"))),
    }
}

pub fn frames_of(error: &wasmtime::Error) -> &[FrameInfo] {
    error.downcast_ref::<WasmBacktrace>().map_or(&[], WasmBacktrace::frames)
}

/// Where the frame at `depth` of a backtrace is in the original module. `None` in one of our helpers.
pub fn original_offset(build: &Build, frame: &FrameInfo, depth: usize, trap: Option<Trap>) -> Option<u32> {
    let compiled = build.instrumented.parts.as_ref().and_then(|_| build.parts.with_code(frame.module()));
    let (function, sites) = match compiled.as_ref().map(|compiled| &compiled.part) {
        Some(part) => (part.defined[frame.func_index() as usize - part.imported.len()], &part.sites),
        None => (frame.func_index(), &build.instrumented.sites),
    };
    let body = &build.module.body(function)?.range;
    let is_access = trap == Some(Trap::MemoryOutOfBounds) && depth == 0;
    let site = frame.module_offset().and_then(|at| sites.original(at, is_access));
    // An optimised instruction may have lost its offset. A frame that did not fit has none.
    let whole_function = (trap != Some(Trap::StackExhausted)).then_some(body.start as u32);
    site.filter(|&site| body.contains(&(site as usize))).or(whole_function)
}

pub fn trap_of(trap: wasmtime::Trap) -> Option<Trap> {
    Some(match trap {
        wasmtime::Trap::MemoryOutOfBounds => Trap::MemoryOutOfBounds,
        wasmtime::Trap::TableOutOfBounds => Trap::TableOutOfBounds,
        wasmtime::Trap::IndirectCallToNull => Trap::NullFunction,
        wasmtime::Trap::BadSignature => Trap::WrongSignature,
        wasmtime::Trap::IntegerDivisionByZero => Trap::DivisionByZero,
        wasmtime::Trap::IntegerOverflow => Trap::IntegerOverflow,
        wasmtime::Trap::BadConversionToInteger => Trap::InvalidConversion,
        wasmtime::Trap::UnreachableCodeReached => Trap::Unreachable,
        wasmtime::Trap::StackOverflow => Trap::StackExhausted,
        wasmtime::Trap::NullReference => Trap::NullReference,
        wasmtime::Trap::CastFailure => Trap::FailedCast,
        wasmtime::Trap::ArrayOutOfBounds => Trap::ArrayOutOfBounds,
        wasmtime::Trap::AllocationTooLarge => Trap::NoRoomForObject,
        _ => return None,
    })
}

impl<C: Access<State> + AsContextMut<Data = State>> Guest for Handle<C, State> {
    fn host(&mut self) -> &mut Host {
        &mut self.0.state().host
    }

    fn raw_memory(&mut self, memory: usize) -> (&mut [u8], &mut Host) {
        let State { memories, host, .. } = self.0.state();
        // SAFETY: the store is borrowed mutably. Asking it for the bytes would take a long chain of loads.
        (memories.get(memory).map_or(&mut [], |(_, mapping)| unsafe { &mut *mapping.bytes() }), host)
    }

    fn call(&mut self, callee: Callee, values: &mut [u64]) -> Result<(), Stop> {
        let callee = match callee {
            Callee::Export(export) => export,
            Callee::Slot(slot) => self.slot(slot).map_err(Cause::Trap)?,
        };
        if let Some(strings) = self.0.state().strings.clone() {
            return self.call_with_strings(callee, &strings, values).map_err(|error| self.stop(error));
        }
        with_slots(values.len(), ValRaw::v128(0), |slots| {
            let (function, signature) = self.0.state().function(callee);
            write_arguments(signature, values, slots)?;
            // SAFETY: there is a slot for each parameter and result, and each argument has its
            // parameter's type; references are null, which `write_arguments` has seen that they may be.
            if let Err(error) = unsafe { function.call_unchecked(&mut self.0, slots) } {
                return Err(self.stop(error));
            }
            let (_, signature) = self.0.state().function(callee);
            for ((value, slot), &ty) in values.iter_mut().zip(&*slots).zip(signature.results()) {
                *value = from_raw(ty, slot);
            }
            Ok(())
        })
    }

    fn slot_signature(&mut self, slot: u32) -> Option<FuncType> {
        let item = self.slot(slot).ok()?;
        Some(self.0.state().function(item).1.clone())
    }

    fn global(&mut self, export: ExportId) -> u64 {
        let Item::Other(Extern::Global(global)) = self.0.state().items[export] else {
            unreachable!("export {export} is no global");
        };
        bits_of(&global.get(&mut self.0))
    }

    fn set_global(&mut self, export: ExportId, bits: u64) {
        if let Item::Other(Extern::Global(global)) = self.0.state().items[export] {
            threads::set_number(&mut self.0, global, bits);
        }
    }

    fn keep_up_parts(&mut self) -> Result<()> {
        if let Some(mut upkeep) = self.0.state().upkeep.take() {
            upkeep.after_run(&mut self.0)?;
            self.0.state().upkeep = Some(upkeep);
        }
        Ok(())
    }

    fn shrink(&mut self, memory: usize, bytes: usize) -> Result<()> {
        let (memory, ref mapping) = self.0.state().memories[memory];
        // SAFETY: the store is borrowed mutably.
        unsafe { mapping.shrink_to(bytes) }.context("cannot undo the growth of memory")?;
        // Growing by nothing makes Wasmtime read the address and the size again.
        memory.grow(&mut self.0, 0)?;
        Ok(())
    }
}
