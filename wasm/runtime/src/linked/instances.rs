//! Makes instances, or finds a spare one that has the same imports.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use wasm_module::PAGE_BYTES;
use wasm_wasi::LinearMemory;
use wasmparser::{ExternalKind, TypeRef};
use wasmtime::{Extern, ExternType, Instance, Ref};

use crate::engine::mapped_memory::with_memories_in_files;
use crate::engine::parts;
use crate::failed_check;
use crate::guest::{Guest, Host};
use crate::import_state::Imports;
use crate::linked::items::{FunctionId, GlobalId, InstanceId, Item, Kind, MemoryId, ModuleId, Refusal, TableId};
use crate::linked::loaded::LoadedModule;
use crate::linked::segments::Segments;
use crate::linked::state::{InstanceRecord, Linked, MemoryRecord, Tenure};
use crate::state::scratch::Scratch;

/// An instance's imports of each sort, in the order of their indices.
#[derive(Default)]
struct Imported {
    memories: Vec<MemoryId>,
    tables: Vec<TableId>,
    globals: Vec<GlobalId>,
    /// `None` for one that the embedder serves.
    functions: Vec<Option<FunctionId>>,
}

impl Imported {
    fn of(imports: &[Item]) -> Self {
        let mut imported = Self::default();
        for &import in imports {
            match import {
                Item::Memory(id) => imported.memories.push(id),
                Item::Table(id) => imported.tables.push(id),
                Item::Global(id) => imported.globals.push(id),
                Item::Function(id) => imported.functions.push(Some(id)),
                Item::Handled => imported.functions.push(None),
                Item::Tag(_) => {}
            }
        }
        imported
    }
}

impl Linked<'_> {
    /// The same bytes give the same id.
    pub fn load(&mut self, bytes: &[u8]) -> Result<ModuleId, Refusal> {
        let state = self.state();
        if let Some(known) = state.modules.iter().position(|module| module.bytes() == bytes) {
            return Ok(ModuleId(known as u32));
        }
        let loaded = state.shared.load(&state.compiler, bytes, !state.has_snapshot)?;
        state.references.are_boxed |= loaded.module().converts_references || loaded.build.instrumented.has_objects;
        state.modules.push(loaded);
        state.new_tenure();
        Ok(ModuleId(state.modules.len() as u32 - 1))
    }

    /// No code of it runs yet: the embedder is to call [`Linked::start_function`].
    pub fn instantiate(&mut self, module: ModuleId, imports: &[Item]) -> Result<InstanceId, Refusal> {
        let loaded = self.module(module).clone();
        self.check_sizes(&loaded, imports)?;
        let shadow = self.shared_shadow(&loaded, imports)?;
        let imports = &[imports, shadow.as_slice()].concat()[..];
        let imported = Imported::of(imports);
        let fits =
            |it: &InstanceRecord| it.tenure == Tenure::Spare && it.id_of_module == module && it.imports == imports;
        let id = match self.state().instances.iter().position(fits) {
            Some(spare) => self.reuse(InstanceId(spare as u32))?,
            None => self.create(module, &loaded, imports, &imported)?,
        };
        self.state().live.push(id);
        // An imported shadow was saved before it was readied.
        if shadow.is_some() {
            failed_check::prepare_shadow(&mut self.guest(id));
        }
        imported.globals.iter().for_each(|&global| self.touch_global(global));
        // The memory may be larger than the module asks for, and its shadow must cover it.
        if loaded.module().active_sanitizer().is_some() && !imported.memories.is_empty() {
            let grow = loaded.build.instrumented.controls.grow[loaded.module().main_memory];
            <dyn Guest>::call_helper(&mut self.guest(id), grow, 0)?;
        }
        Ok(id)
    }

    /// For each import, its kind if it is a global that cannot be set.
    pub fn constant_kinds(&mut self, module: ModuleId) -> Vec<Option<Kind>> {
        let code = self.module(module).code.clone();
        let constant = |ty: ExternType| ty.global().filter(|ty| ty.mutability().is_const()).cloned();
        code.imports().map(|import| constant(import.ty()).map(|ty| self.kind_of(ty.content()))).collect()
    }

    /// In the order of the module's own exports.
    pub fn exports(&self, instance: InstanceId) -> &[Item] {
        &self.0.data().instances[instance.index()].exports
    }

    pub fn start_function(&mut self, instance: InstanceId) -> Option<FunctionId> {
        let record = &self.state().instances[instance.index()];
        let function = record.externs[record.module.module().start?].clone().into_func()?;
        Some(self.function_id(function))
    }

    /// Wasmtime would go by a table's real size, and does not see the imports of a spare instance.
    fn check_sizes(&mut self, loaded: &LoadedModule, imports: &[Item]) -> Result<(), Refusal> {
        let module = loaded.module();
        if module.imports.len() != imports.len() {
            return Err(Refusal::Unlinkable("the number of imports is wrong".to_owned()));
        }
        for (import, &item) in module.imports.iter().zip(imports) {
            let (size, wanted) = match (import.ty, item) {
                (TypeRef::Memory(ty), Item::Memory(id)) => {
                    (self.memory_pages(id).size() as u64 / PAGE_BYTES, ty.initial)
                }
                (TypeRef::Table(ty), Item::Table(id)) => (self.table_type(id).1.into(), ty.initial),
                _ => continue,
            };
            if size < wanted {
                let key = import.key();
                return Err(Refusal::Unlinkable(format!("the import {key} has the size {size}, and needs {wanted}")));
            }
        }
        let needed_mib = module.parsed().memories.iter().map(|memory| memory.initial.div_ceil(16)).max().unwrap_or(0);
        match self.state().compiler.options.max_memory_mib {
            allowed if needed_mib > allowed => Err(Refusal::TooLarge(format!(
                "a memory starts with {needed_mib} MiB, more than the {allowed} MiB of --max-memory"
            ))),
            _ => Ok(()),
        }
    }

    fn check_fit(&mut self, data_ends: &[(MemoryId, usize)], element_ends: &[(TableId, u64)]) -> Result<(), Refusal> {
        let fits = data_ends.iter().all(|&(memory, end)| end <= self.memory_pages(memory).size())
            && element_ends.iter().all(|&(table, end)| end <= self.table_type(table).1.into());
        if fits { Ok(()) } else { Err(Refusal::OutOfBounds("a segment is out of bounds".to_owned())) }
    }

    fn reuse(&mut self, id: InstanceId) -> Result<InstanceId, Refusal> {
        let record = &self.state().instances[id.index()];
        let (loaded, data, elements) = (record.module.clone(), record.data.clone(), record.elements.clone());
        let data_ends: Vec<_> = data.iter().map(|(memory, at, bytes)| (*memory, *at as usize + bytes.len())).collect();
        let element_ends: Vec<_> = elements.iter().map(|&(table, slot, _)| (table, u64::from(slot) + 1)).collect();
        self.check_fit(&data_ends, &element_ends)?;
        self.state().instances[id.index()].tenure = Tenure::ForRun;
        for (memory, address, bytes) in data {
            let written = self.with_memory(memory, |memory| memory.write(address, &loaded.module().bytes[bytes]));
            written.map_err(|_| anyhow!("a segment no longer fits"))?;
        }
        for (table, slot, value) in elements {
            self.table_fill(table, slot..slot + 1, value)?;
        }
        Ok(id)
    }

    fn create(
        &mut self,
        id_of_module: ModuleId,
        loaded: &Arc<LoadedModule>,
        imports: &[Item],
        imported: &Imported,
    ) -> Result<InstanceId, Refusal> {
        let (module, id) = (loaded.module(), InstanceId(self.state().instances.len() as u32));
        let values: Vec<_> = imported.globals.iter().map(|&global| self.global_get(global)).collect();
        let segments = Segments::of(module, imported.memories.len(), imported.tables.len(), &values)?;
        let data: Vec<_> =
            segments.data.into_iter().map(|(to, at, bytes)| (imported.memories[to], at, bytes)).collect();
        let data_ends: Vec<_> = data.iter().map(|(memory, at, bytes)| (*memory, *at as usize + bytes.len())).collect();
        let end_of = |&(to, slot, count): &(usize, u32, u32)| (imported.tables[to], u64::from(slot) + u64::from(count));
        self.check_fit(&data_ends, &segments.elements.iter().map(end_of).collect::<Vec<_>>())?;
        for (memory, address, bytes) in &data {
            self.note_written(*memory, std::iter::once(*address as usize..*address as usize + bytes.len()));
        }
        for &(table, slot, count) in &segments.elements {
            self.note_table_written(imported.tables[table], slot..slot + count);
        }

        let tenure = self.state().new_tenure();
        let externs =
            self.link(id, loaded, imports, module.parsed().memories.len().saturating_sub(imported.memories.len()))?;
        // Until the end, the records do not agree with each other.
        let was_spoiled = std::mem::replace(&mut self.state().is_spoiled, true);
        let mut elements = Vec::new();
        for &(table, start, count) in segments.elements.iter().filter(|_| tenure == Tenure::ForRun) {
            let table = imported.tables[table];
            for slot in start..start + count {
                elements.push((table, slot, self.table_get(table, slot)?));
            }
        }
        let record = InstanceRecord {
            id_of_module,
            module: loaded.clone(),
            tenure,
            imports: imports.to_vec(),
            host: self.host_of(loaded, &externs)?,
            exports: Vec::new(),
            memories: self.add_memories(id, loaded, &externs, &imported.memories)?,
            tables: self.add_tables(id, loaded, &externs, &imported.tables)?,
            externs,
            data,
            elements,
            has_variables: module.globals.iter().any(|global| global.mutable)
                || !module.dropped_segments.is_empty()
                || !module.object_writes.is_empty(),
            sole_global: None,
            part: None,
            paused_in: Vec::new(),
        };
        self.state().instances.push(record);
        self.add_exports(id, imported)?;
        self.connect_threads(id)?;
        failed_check::prepare_shadow(&mut self.guest(id));
        if tenure == Tenure::ForRun {
            self.save_instance(id)?;
        }
        let state = self.state();
        if loaded.has_code() {
            let pages = state.instances[id.index()].host.scratch.counter_pages();
            state.counter_pages.push(pages);
            // SAFETY: the instance lives as long as its store, which a run borrows.
            unsafe { state.shared.clock().add(pages) };
        }
        // It could not be used again, since what it wrote to those slots will have no number.
        let elements = &state.instances[id.index()].elements;
        state.is_spoiled = was_spoiled || elements.iter().any(|&(.., bits)| state.references.is_passing(bits));
        Ok(id)
    }

    /// Gives the new instance's exports, by `ExportId`.
    fn link(
        &mut self,
        id: InstanceId,
        loaded: &LoadedModule,
        imports: &[Item],
        own_memories: usize,
    ) -> Result<Vec<Extern>, Refusal> {
        let mut functions = 0..;
        let mut externs = Vec::<Extern>::new();
        for (import, &item) in loaded.code.imports().zip(imports) {
            let ty = import.ty();
            let index = matches!(ty, ExternType::Func(_)).then(|| functions.next()).flatten().unwrap_or(0);
            let state = self.state();
            externs.push(match (item, ty) {
                (Item::Handled, ExternType::Func(ty)) => self.handled_import(id, index, ty).into(),
                (Item::Handled, _) => return Err(Refusal::Unlinkable(format!("{} is no function", import.name()))),
                (Item::Function(id), _) => state.functions[id.index()].0.into(),
                (Item::Memory(id), _) => state.memories[id.index()].memory.into(),
                (Item::Table(id), _) => state.tables[id.index()].table.into(),
                (Item::Global(id), _) => state.globals[id.index()].global.into(),
                (Item::Tag(id), _) => state.tags[id.index()].tag.into(),
            });
        }
        let instance = with_memories_in_files(own_memories, || Instance::new(&mut self.0, &loaded.code, &externs));
        let instance = instance.map_err(|error| match format!("{error:#}") {
            text if error.is::<wasmtime::Trap>() => Refusal::OutOfBounds(text),
            text if text.contains("incompatible import type") => Refusal::Unlinkable(text),
            text if text.contains("exceeds table limits") => Refusal::TooLarge(text),
            _ => error.into(),
        })?;
        let names = loaded.build.instrumented.export_names.iter();
        let exports = names.map(|name| instance.get_export(&mut self.0, name)).collect::<Option<_>>();
        let exports: Vec<_> = exports.context("an export is missing")?;
        let stop_flag = self.state().shared.clock().stop_flag();
        let upkeep = parts::serve(&mut self.0, &loaded.build, &exports, stop_flag)?;
        self.state().upkeeps.extend(upkeep);
        Ok(exports)
    }

    fn host_of(&mut self, loaded: &LoadedModule, externs: &[Extern]) -> Result<Host> {
        let build = loaded.build.clone();
        let scratch = externs[build.instrumented.controls.scratch].clone().into_memory();
        let scratch = scratch.context("the scratch memory is missing")?.data_ptr(&self.0);
        Ok(Host {
            // SAFETY: this is the instance's scratch memory, which never moves and is page-aligned, and
            // the `Scratch` is kept in the store that owns it.
            scratch: unsafe { Scratch::attach(scratch, &build.instrumented) },
            imports: Imports::new(build.bindings.clone()),
            stop_flag: self.state().shared.clock().stop_flag(),
            unwinding: None,
            threads: None,
            build,
        })
    }

    fn add_memories(
        &mut self,
        instance: InstanceId,
        loaded: &LoadedModule,
        externs: &[Extern],
        imported: &[MemoryId],
    ) -> Result<Vec<MemoryId>> {
        let mut ids = imported.to_vec();
        for export in loaded.build.memory_exports().skip(imported.len()) {
            let memory = externs[export].clone().into_memory().context("a memory is missing")?;
            let start = memory.data_ptr(&self.0);
            let state = self.state();
            let mapping = state.compiler.mappings.starting_at(start).context("a memory is not ours")?;
            ids.push(MemoryId(state.memories.len() as u32));
            state.memories.push(MemoryRecord { memory, mapping, users: Vec::new(), saved: None });
        }
        for (index, id) in ids.iter().enumerate() {
            self.state().memories[id.index()].users.push((instance, index));
        }
        Ok(ids)
    }

    fn add_tables(
        &mut self,
        instance: InstanceId,
        loaded: &LoadedModule,
        externs: &[Extern],
        imported: &[TableId],
    ) -> Result<Vec<TableId>> {
        let table = |export: Option<usize>| externs[export?].clone().into_table();
        let mut ids = imported.to_vec();
        for index in imported.len()..loaded.module().tables.len() {
            let own = table(loaded.module().export_of(ExternalKind::Table, index as u32));
            ids.push(self.add_table(own.context("a table is missing")?, None)?);
        }
        if let Some(slot) = table(loaded.build.instrumented.controls.resizer) {
            let resizer = self.table_resizer(instance);
            slot.set(&mut self.0, 0, Ref::Func(Some(resizer)))?;
        }
        Ok(ids)
    }

    fn add_exports(&mut self, id: InstanceId, imported: &Imported) -> Result<()> {
        let loaded = self.module_of(id).clone();
        let mut globals: HashMap<usize, GlobalId> = imported.globals.iter().copied().enumerate().collect();
        for (position, export) in loaded.module().exports.iter().enumerate().filter(|(_, export)| export.name.is_some())
        {
            let (record, index) = (&self.state().instances[id.index()], export.index as usize);
            let item = match record.externs[position].clone() {
                Extern::Func(function) => {
                    let passed_on = imported.functions.get(index).copied().flatten();
                    Item::Function(passed_on.unwrap_or_else(|| self.function_id(function)))
                }
                Extern::Memory(_) => Item::Memory(record.memories[index]),
                Extern::Table(_) => Item::Table(record.tables[index]),
                Extern::Global(global) => {
                    Item::Global(*globals.entry(index).or_insert_with(|| self.add_global(global, None)))
                }
                Extern::Tag(tag) => Item::Tag(self.tag_id(tag)),
                Extern::SharedMemory(_) => return Err(anyhow!("a memory is shared between threads")),
            };
            self.state().instances[id.index()].exports.push(item);
        }
        Ok(())
    }
}
