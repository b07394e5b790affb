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
    pub fn new_table(&mut self, kind: Kind, size: u32, maximum: Option<u32>, is_64: bool) -> Result<TableId, Refusal> {
        if size as usize > MAX_TABLE_ELEMENTS || maximum.is_some_and(|maximum| maximum < size) {
            return Err(Refusal::TooLarge(format!("a table cannot start with {size} elements")));
        }
        // The module that will import it may be yet to come.
        if kind.is_reference() {
            self.box_handles();
        }
        let (tables, maximum) = (&mut self.state().tables, maximum.map(u64::from));
        let wanted = (Some(Tenure::Spare), kind, size, maximum, is_64);
        let is_wanted = |it: &TableRecord| (it.tenure, it.kind, it.size, it.maximum, it.keeper.is_none()) == wanted;
        if let Some(id) = tables.iter().position(is_wanted) {
            tables[id].tenure = Some(Tenure::ForRun);
            return Ok(TableId(id as u32));
        }
        let element = if kind == Kind::Function { RefType::FUNCREF } else { RefType::EXTERNREF };
        let null = Ref::null(element.heap_type());
        let ty = match is_64 {
            true => TableType::new64(element, size.into(), maximum),
            false => TableType::new(element, size, maximum.map(|maximum| maximum as u32)),
        };
        let table = Table::new(&mut self.0, ty, null)?;
        let tenure = self.state().new_tenure();
        let id = self.add_table(table, Some(tenure))?;
        if tenure == Tenure::ForRun {
            self.save_table(id)?;
        }
        Ok(id)
    }

    pub(super) fn add_table(&mut self, table: Table, tenure: Option<Tenure>) -> Result<TableId> {
        let ty = table.ty(&self.0);
        let kind = self.kind_of(&ty.element().clone().into());
        let has_keeper = matches!(kind, Kind::Function | Kind::External) && !ty.is_64();
        let keeper = has_keeper.then(|| self.keeper_of(table, kind)).transpose()?;
        let (size, maximum, written) = (table.size(&self.0) as u32, ty.maximum(), 0..0);
        let tables = &mut self.state().tables;
        tables.push(TableRecord { table, kind, keeper, twin: None, size, saved_size: size, maximum, written, tenure });
        Ok(TableId(tables.len() as u32 - 1))
    }

    fn keeper_of(&mut self, table: Table, kind: Kind) -> Result<TableKeeper> {
        let State { table_keepers, compiler, shared, .. } = self.state();
        if let Entry::Vacant(entry) = table_keepers.entry(kind) {
            let name = if kind == Kind::Function { "func" } else { "extern" };
            let binary = wat::parse_str(KEEPER.replace("KIND", name))?;
            entry.insert(shared.clock().stop_flag().paused(|| Module::from_binary(&compiler.engine, &binary))?);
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
        let TableRecord { table, keeper, kind, size, .. } = self.state().tables[id.index()];
        assert!(slot < size);
        let Some(keeper) = keeper else {
            return Ok(self.in_scope(|linked| {
                table.get(&mut linked.0, slot.into()).map_or(0, |element| linked.bits_of_val(&element.into()))
            }));
        };
        let element = self.call_keeper(keeper.get, [ValRaw::u32(slot)])?;
        // SAFETY: it is an element of the table.
        Ok(unsafe { self.bits_of(kind, element) })
    }

    /// Panics if the slots are out of bounds.
    pub fn table_fill(&mut self, id: TableId, slots: Range<u32>, value: u64) -> Result<()> {
        let TableRecord { table, keeper, kind, size, .. } = self.state().tables[id.index()];
        assert!(slots.end <= size);
        self.note_table_written(id, slots.clone());
        let Some(keeper) = keeper else {
            return self.in_scope(|linked| {
                let element = linked.element_of(id, value)?;
                Ok(table.fill(&mut linked.0, slots.start.into(), element, slots.len() as u64)?)
            });
        };
        self.make_boxes(&[kind], &[value])?;
        let arguments = [ValRaw::u32(slots.start), self.raw_of(kind, value), ValRaw::u32(slots.len() as u32)];
        self.call_keeper(keeper.fill, arguments).map(drop)
    }

    /// Call it [`Linked::in_scope`].
    fn element_of(&mut self, id: TableId, value: u64) -> Result<Ref> {
        let TableRecord { table, kind, .. } = self.state().tables[id.index()];
        match value {
            0 => Ok(Ref::null(table.ty(&self.0).element().heap_type())),
            _ => self.val_of(kind, value)?.ref_().context("an element is no reference"),
        }
    }

    /// Gives the size before, or `None` if it cannot grow that far. The caller is to fill the new slots with `value`.
    pub fn table_grow(&mut self, id: TableId, added: u32, value: u64) -> Result<Option<u32>> {
        let size = self.state().tables[id.index()].size;
        let Some(wanted) = size.checked_add(added) else {
            return Ok(None);
        };
        if added > 0 && !self.reserve(id, wanted, value)? {
            return Ok(None);
        }
        self.state().tables[id.index()].size = wanted;
        Ok(Some(size))
    }

    /// Makes the real table at least this large, if it can be.
    fn reserve(&mut self, id: TableId, size: u32, value: u64) -> Result<bool> {
        let TableRecord { table, keeper, .. } = self.state().tables[id.index()];
        if let Some(keeper) = keeper {
            return Ok(self.call_keeper(keeper.reserve, [ValRaw::u32(size)])?.get_i32() != -1);
        }
        let missing = u64::from(size).saturating_sub(table.size(&self.0));
        let has_grown = missing == 0
            || self.in_scope(|linked| {
                linked.element_of(id, value).map(|element| table.grow(&mut linked.0, missing, element).is_ok())
            })?;
        // Slots are hidden by making them null.
        let is_for_good = has_grown && !table.ty(&self.0).element().is_nullable();
        self.state().is_spoiled |= is_for_good && self.state().has_snapshot;
        Ok(has_grown)
    }

    /// What an instance's `Controls::resizer` is to hold.
    pub(super) fn table_resizer(&mut self, instance: InstanceId) -> Func {
        Func::wrap(&mut self.0, move |mut caller: Caller<'_, State>, table: u32, added: u32| {
            let id = caller.data().instances[instance.index()].tables[table as usize];
            let before =
                Linked(caller.as_context_mut()).table_grow(id, added, 0).map_err(wasmtime::Error::from_anyhow)?;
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
        let TableRecord { table, keeper, size, .. } = *record;
        if let Some(keeper) = keeper {
            return self.call_keeper(keeper.save, [ValRaw::u32(size)]).map(drop);
        }
        self.in_scope(|linked| {
            let Some(first) = table.get(&mut linked.0, 0) else { return Ok(()) };
            let ty = TableType::new(table.ty(&linked.0).element().clone(), size, None);
            let twin = Table::new(&mut linked.0, ty, first)?;
            linked.state().tables[id.index()].twin = Some(twin);
            Ok(Table::copy(&mut linked.0, &twin, 0, &table, 0, size.into())?)
        })
    }

    pub(super) fn restore_table(&mut self, id: TableId) -> Result<()> {
        let TableRecord { table, keeper, twin, size, saved_size, ref written, .. } = self.state().tables[id.index()];
        let (start, count) = (written.start, written.end.min(saved_size).saturating_sub(written.start));
        match (keeper, twin) {
            (Some(keeper), _) if count > 0 => _ = self.call_keeper(keeper.restore, [start, count].map(ValRaw::u32))?,
            (_, Some(twin)) if count > 0 => self.in_scope(|linked| {
                Table::copy(&mut linked.0, &table, start.into(), &twin, start.into(), count.into())
            })?,
            _ => {}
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
