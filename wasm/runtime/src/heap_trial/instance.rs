//! An instance for trying functions out. Its imports do nothing but give memory, and each call has little fuel.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use wasm_analysis::call_graph::Variable;
use wasm_analysis::sanitizer::candidates::Candidates;
use wasm_analysis::{AnalysedModule, names};
use wasm_module::PAGE_BYTES;
use wasmi::{
    Caller, CompilationMode, Config, Engine, Extern, ExternType, Func, Global, Instance, Memory, Module, Ref, Store,
    StoreLimits, StoreLimitsBuilder, Table, Val, ValType,
};

use crate::engine::handle::MAX_TABLE_ELEMENTS;
use crate::heap_trial::binary::{MEMORY, function_name, initial_pages, with_all_exported};

const PAGE: usize = PAGE_BYTES as usize;
/// mimalloc wants several segments. If it is given more, it reserves an arena that takes long to clear.
const GROWTH_BYTES: usize = 48 << 20;
const FUEL_TO_START: u64 = 20_000_000;
const FUEL_PER_CALL: u64 = 2_000_000;
const PREPARATIONS: [&str; 2] = ["__wasm_apply_data_relocs", "emscripten_stack_init"];
/// Any one of these runs the constructors. A command does so only on its way to `main`.
const CONSTRUCTORS: [&str; 3] = ["__wasm_call_ctors", "_initialize", "_start"];
/// Where a dynamically linked module gets its data. Its stack and its heap meet halfway up its memory.
const MEMORY_BASE: i32 = 1024;
/// How far from a page that is in use a call may write and have that undone.
const PAGES_AROUND: usize = 8;

pub struct TrialInstance {
    store: Store<StoreLimits>,
    instance: Instance,
    memory: Memory,
    globals: Vec<(Global, Val)>,
    /// What [`TrialInstance::restore`] puts back, by page. The rest of a large memory is unused.
    pages: BTreeMap<usize, Vec<u8>>,
}

impl TrialInstance {
    pub fn start(candidates: &Candidates<'_>) -> Result<Self> {
        let module = candidates.module;
        let mut config = Config::default();
        config.consume_fuel(true).wasm_wide_arithmetic(true).compilation_mode(CompilationMode::Lazy);
        let engine = Engine::new(&config);
        let starters = starters(module);
        let compiled = Module::new(&engine, with_all_exported(module, &starters)?)?;
        let initial_bytes = initial_pages(module) as usize * PAGE;
        let limits = StoreLimitsBuilder::new().table_elements(MAX_TABLE_ELEMENTS);
        let mut store = Store::new(&engine, limits.memory_size(initial_bytes + GROWTH_BYTES).build());
        store.limiter(|limits| limits);

        let resizers = resizers(candidates);
        let mut functions = 0..;
        let mut imports = Vec::<Extern>::new();
        for import in compiled.imports() {
            imports.push(match import.ty() {
                ExternType::Func(ty) => {
                    let resizes = functions.next().is_some_and(|function| resizers.contains(&function));
                    idle_import(&mut store, ty.clone(), resizes).into()
                }
                ExternType::Memory(ty) => Memory::new(&mut store, *ty)?.into(),
                ExternType::Table(ty) => Table::new(&mut store, *ty, Ref::default_for_ty(ty.element()))?.into(),
                ExternType::Global(ty) => {
                    let value = match import.name() {
                        _ if ty.content() != ValType::I32 => Val::default_for_ty(ty.content()),
                        "__memory_base" => Val::I32(MEMORY_BASE),
                        "__stack_pointer" | "__heap_base" => Val::I32((initial_bytes / 2) as i32),
                        _ => Val::I32(0),
                    };
                    Global::new(&mut store, value, ty.mutability()).into()
                }
            });
        }
        let instance = Instance::new(&mut store, &compiled, &imports)?;
        let memory = instance.get_memory(&store, MEMORY).context("the memory is missing")?;
        let globals = instance.exports(&store).filter_map(|export| export.into_global());
        let globals = globals.map(|global| (global, Val::I32(0))).collect();

        let variables = candidates.graph.0.iter().flat_map(|function| &function.writes);
        let pages = variables.filter_map(|variable| match *variable {
            Variable::Address(address) => Some((address as usize / PAGE, Vec::new())),
            Variable::Global(_) => None,
        });
        let mut started = Self { store, instance, memory, globals, pages: pages.collect() };
        // An allocator's constructor is among the first, so it is no loss if a later one fails for want of a host.
        for function in starters {
            started.call_with_fuel(function, &[], FUEL_TO_START);
        }
        started.save();
        Ok(started)
    }

    /// Gives its result, or 0 if it has none. `None` if it does not return.
    pub fn call(&mut self, function: u32, arguments: &[u32]) -> Option<u32> {
        self.call_with_fuel(function, arguments, FUEL_PER_CALL)
    }

    fn call_with_fuel(&mut self, function: u32, arguments: &[u32], fuel: u64) -> Option<u32> {
        let function = self.instance.get_func(&self.store, &function_name(function))?;
        let ty = function.ty(&self.store);
        let arguments: Vec<_> = arguments.iter().take(ty.params().len()).map(|&it| Val::I32(it as i32)).collect();
        let mut results = vec![Val::I32(0); ty.results().len()];
        self.store.set_fuel(fuel).ok()?;
        function.call(&mut self.store, &arguments, &mut results).ok()?;
        Some(results.first().and_then(Val::i32).unwrap_or(0) as u32)
    }

    pub fn bytes(&mut self, address: u32, length: u32) -> Option<&mut [u8]> {
        self.memory.data_mut(&mut self.store).get_mut(address as usize..)?.get_mut(..length as usize)
    }

    pub fn word(&mut self, address: u32) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes(address, 4)?.first_chunk()?))
    }

    /// Whether a word that has changed since [`TrialInstance::save`] holds `value`, outside the stack.
    pub fn has_stored(&self, value: u32) -> bool {
        let is_on_stack = |address: usize| {
            let mut pointers = self.globals.iter().filter_map(|(_, saved)| saved.i32());
            pointers.any(|pointer| (pointer as usize).wrapping_sub(address) <= 1024)
        };
        self.pages.iter().any(|(page, saved)| {
            let now = &self.memory.data(&self.store)[page * PAGE..][..PAGE];
            let mut words = (page * PAGE..).step_by(4).zip(now.chunks(4).zip(saved.chunks(4)));
            now != saved
                && words.any(|(at, (now, saved))| now == value.to_le_bytes() && now != saved && !is_on_stack(at))
        })
    }

    pub fn save(&mut self) {
        let memory = self.memory.data(&self.store);
        let blank = vec![0; PAGE];
        let used = memory.chunks(PAGE).enumerate().filter(|(_, page)| *page != blank).map(|(page, _)| page);
        let around = used.flat_map(|page| page.saturating_sub(PAGES_AROUND)..=page + PAGES_AROUND);
        let pages: BTreeSet<usize> = around.chain(self.pages.keys().copied()).collect();
        let copy = |page: usize| Some((page, memory.get(page * PAGE..(page + 1) * PAGE)?.to_vec()));
        self.pages = pages.into_iter().filter_map(copy).collect();
        self.globals.iter_mut().for_each(|(global, saved)| *saved = global.get(&self.store));
    }

    pub fn restore(&mut self) {
        let memory = self.memory.data_mut(&mut self.store);
        for (page, saved) in &self.pages {
            memory[page * PAGE..][..PAGE].copy_from_slice(saved);
        }
        for (global, saved) in &self.globals {
            global.set(&mut self.store, saved.clone()).expect("it is mutable, and the value was its own");
        }
    }
}

/// The functions that a host calls before any other, in that order.
fn starters(module: &AnalysedModule) -> Vec<u32> {
    let named: HashMap<&str, u32> = names(module).into_iter().map(|(function, name)| (name, function)).collect();
    let function = |name| named.get(name).copied();
    let start = module.start.map(|export| module.exports[export].index);
    let constructors = CONSTRUCTORS.into_iter().find_map(function);
    start.into_iter().chain(PREPARATIONS.into_iter().filter_map(function)).chain(constructors).collect()
}

/// The imports that may be Emscripten's `emscripten_resize_heap`, which is called by who has asked for the memory's size.
fn resizers(Candidates { module, graph }: &Candidates<'_>) -> Vec<u32> {
    let is_resizer = |&function: &u32| {
        wasm_module::types::shape(module.signature(function)) == "i:i"
            && graph.get(function).callers.iter().all(|&caller| {
                let facts = graph.get(caller);
                facts.sizes_memory || facts.callees.iter().any(|&callee| graph.get(callee).sizes_memory)
            })
    };
    (0..module.imported_function_count()).filter(is_resizer).collect()
}

/// It gives zeros. One that `resizes` takes the size that the memory should have, and says whether it has that now.
fn idle_import(store: &mut Store<StoreLimits>, ty: wasmi::FuncType, resizes: bool) -> Func {
    Func::new(store, ty, move |mut caller: Caller<'_, StoreLimits>, params: &[Val], results: &mut [Val]| {
        results.iter_mut().for_each(|result| *result = Val::default_for_ty(result.ty()));
        if let (true, &[Val::I32(bytes)], Some(Extern::Memory(memory))) = (resizes, params, caller.get_export(MEMORY)) {
            let missing = u64::from(bytes as u32).div_ceil(PAGE_BYTES).saturating_sub(memory.size(&caller));
            results[0] = Val::I32(memory.grow(&mut caller, missing).is_ok().into());
        }
        Ok(())
    })
}
