//! Tables, whose growth is undone by showing less of them.

use std::collections::hash_map::Entry;
use std::ops::Range;

use anyhow::{Context, Result};
use wasmtime::{AsContextMut, Caller, Func, Instance, Module, Ref, RefType, Table, TableType, ValRaw};

use crate::engine::handle::MAX_TABLE_ELEMENTS;
use crate::linked::items::{InstanceId, Kind, Refusal, TableId};
use crate::linked::state::{Linked, State, TableKeeper, TableRecord, Tenure};

const KEEPER: &str = include_str!("table_keeper.wat");

impl Linked<'_> {
    /// Of nulls.
    pub fn new_table(&mut self, kind: Kind, size: u32, maximum: Option<u32>) -> Result<TableId, Refusal> {
        if size as usize > MAX_TABLE_ELEMENTS || maximum.is_some_and(|maximum| maximum < size) {
            return Err(Refusal::TooLarge(format!("a table cannot start with {size} elements")));
        }
        let tables = &mut self.state().tables;
        let wanted = (Some(Tenure::Spare), kind, size, maximum);
        if let Some(id) = tables.iter().position(|it| (it.tenure, it.kind, it.size, it.maximum) == wanted) {
            tables[id].tenure = Some(Tenure::ForRun);
            return Ok(TableId(id as u32));
        }
        let element = if kind == Kind::Function { RefType::FUNCREF } else { RefType::EXTERNREF };
        let null = Ref::null(element.heap_type());
        let table = Table::new(&mut self.0, TableType::new(element, size, maximum), null)?;
        let tenure = self.state().new_tenure();
        let id = self.add_table(table, Some(tenure))?;
        if tenure == Tenure::ForRun {
            self.save_table(id)?;
        }
        Ok(id)
    }

    pub(super) fn add_table(&mut self, table: Table, tenure: Option<Tenure>) -> Result<TableId> {
        let ty = table.ty(&self.0);
        let kind = Kind::of_engine(&ty.element().clone().into());
        let keeper = self.keeper_of(table, kind)?;
        let (size, maximum) = (table.size(&self.0) as u32, ty.maximum().map(|maximum| maximum as u32));
        let tables = &mut self.state().tables;
        tables.push(TableRecord { table, kind, keeper, size, saved_size: size, maximum, written: 0..0, tenure });
        Ok(TableId(tables.len() as u32 - 1))
    }

    fn keeper_of(&mut self, table: Table, kind: Kind) -> Result<TableKeeper> {
        let State { table_keepers, compiler, shared, .. } = self.state();
        if let Entry::Vacant(entry) = table_keepers.entry(kind) {
            let name = match kind {
                Kind::Function => "func",
                Kind::External => "extern",
                _ => "exn",
            };
            let binary = wat::parse_str(KEEPER.replace("KIND", name))?;
            entry.insert(shared.clock().paused(|| Module::from_binary(&compiler.engine, &binary))?);
        }
        let module = table_keepers[&kind].clone();
        let instance = Instance::new(&mut self.0, &module, &[table.into()])?;
        let mut export = |name| instance.get_func(&mut self.0, name).context("a table's keeper lacks an export");
        Ok(TableKeeper {
            get: export("get")?,
            fill: export("fill")?,
            reserve: export("reserve")?,
            save: export("save")?,
            restore: export("restore")?,
        })
    }

    /// The kind of its elements, and its size.
    pub fn table_type(&self, id: TableId) -> (Kind, u32) {
        let record = &self.0.data().tables[id.index()];
        (record.kind, record.size)
    }

    /// Panics if the slot is out of bounds.
    pub fn table_get(&mut self, id: TableId, slot: u32) -> Result<u64> {
        let TableRecord { keeper, kind, size, .. } = self.state().tables[id.index()];
        assert!(slot < size);
        let element = self.call_keeper(keeper.get, [ValRaw::u32(slot)])?;
        // SAFETY: it is an element of the table.
        Ok(unsafe { self.bits_of(kind, element) })
    }

    /// Panics if the slots are out of bounds.
    pub fn table_fill(&mut self, id: TableId, slots: Range<u32>, value: u64) -> Result<()> {
        let TableRecord { keeper, kind, size, .. } = self.state().tables[id.index()];
        assert!(slots.end <= size);
        self.note_table_written(id, slots.clone());
        let arguments = [ValRaw::u32(slots.start), self.raw_of(kind, value), ValRaw::u32(slots.len() as u32)];
        self.call_keeper(keeper.fill, arguments).map(drop)
    }

    /// Adds nulls, and gives the size before. `None` if it cannot grow that far.
    pub fn table_grow(&mut self, id: TableId, added: u32) -> Result<Option<u32>> {
        let TableRecord { keeper, size, .. } = self.state().tables[id.index()];
        let Some(wanted) = size.checked_add(added) else {
            return Ok(None);
        };
        if added > 0 && self.call_keeper(keeper.reserve, [ValRaw::u32(wanted)])?.get_i32() == -1 {
            return Ok(None);
        }
        self.state().tables[id.index()].size = wanted;
        Ok(Some(size))
    }

    /// What an instance's `Controls::resizer` is to hold.
    pub(super) fn table_resizer(&mut self, instance: InstanceId) -> Func {
        Func::wrap(&mut self.0, move |mut caller: Caller<'_, State>, table: u32, added: u32| {
            let id = caller.data().instances[instance.index()].tables[table as usize];
            let before = Linked(caller.as_context_mut()).table_grow(id, added).map_err(wasmtime::Error::from_anyhow)?;
            Ok(before.unwrap_or(u32::MAX))
        })
    }

    pub(super) fn note_table_written(&mut self, id: TableId, slots: Range<u32>) {
        let written = &mut self.state().tables[id.index()].written;
        *written = if written.start == written.end {
            slots
        } else {
            written.start.min(slots.start)..written.end.max(slots.end)
        };
    }

    /// Once in a table's life.
    pub(super) fn save_table(&mut self, id: TableId) -> Result<()> {
        let record = &mut self.state().tables[id.index()];
        (record.saved_size, record.written) = (record.size, 0..0);
        let (save, size) = (record.keeper.save, record.size);
        self.call_keeper(save, [ValRaw::u32(size)]).map(drop)
    }

    pub(super) fn restore_table(&mut self, id: TableId) -> Result<()> {
        let TableRecord { keeper, size, saved_size, ref written, .. } = self.state().tables[id.index()];
        let written = written.start..written.end.min(saved_size);
        if !written.is_empty() {
            self.call_keeper(keeper.restore, [written.start, written.len() as u32].map(ValRaw::u32))?;
        }
        if size > saved_size {
            self.table_fill(id, saved_size..size, 0)?;
        }
        let record = &mut self.state().tables[id.index()];
        (record.size, record.written) = (saved_size, 0..0);
        Ok(())
    }

    /// Gives the first slot, which holds the result if there is one.
    fn call_keeper<const N: usize>(&mut self, function: Func, mut slots: [ValRaw; N]) -> Result<ValRaw> {
        // SAFETY: each caller in this file passes the parameters that `table_keeper.wat` declares.
        unsafe { function.call_unchecked(&mut self.0, &mut slots[..]) }?;
        Ok(slots[0])
    }
}
