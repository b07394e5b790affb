//! The state that set-up left, and the way back to it.

use anyhow::{Result, ensure};
use wasm_instrument::layout::{STRUCTURE_CHANGED, TABLES_WRITTEN};

use crate::guest::Guest;
use crate::linked::items::{GlobalId, InstanceId, Item, TableId};
use crate::linked::state::{HEAVY, Linked, State, Tenure};

/// Past this weight, inputs keep making things that no later one asks for, and a new store frees them.
const MOST_MADE_IN_RUNS: usize = 400 * HEAVY;

impl Linked<'_> {
    /// Once in a store's life, between runs.
    pub fn snapshot(&mut self) -> Result<()> {
        ensure!(!self.state().has_snapshot, "a store has only one snapshot");
        self.state().shared.map_size();
        for id in self.state().live.clone() {
            self.save_instance(id)?;
            self.note_paused_functions(id);
            self.clear_feedback(id);
        }
        for table in 0..self.state().tables.len() {
            if self.state().tables[table].tenure.is_some() {
                self.save_table(TableId(table as u32))?;
            }
        }
        for global in 0..self.state().globals.len() {
            if self.state().globals[global].tenure.is_some() {
                self.state().globals[global].saved = self.global_get(GlobalId(global as u32));
            }
        }
        self.state().references.heap.iter_mut().for_each(|heap| heap.snapshot());
        self.state().has_snapshot = true;
        Ok(())
    }

    /// Saves its globals, and the memories and tables that it defines.
    pub(super) fn save_instance(&mut self, id: InstanceId) -> Result<()> {
        let record = &self.state().instances[id.index()];
        let (loaded, memories, tables) = (record.module.clone(), record.memories.clone(), record.tables.clone());
        let imported_tables = record.imports.iter().filter(|item| matches!(item, Item::Table(_))).count();
        for (index, memory) in memories.into_iter().enumerate() {
            if self.state().memories[memory.index()].users[0] == (id, index) {
                self.save_memory(memory)?;
            }
        }
        tables.into_iter().skip(imported_tables).try_for_each(|table| self.save_table(table))?;
        let controls = &loaded.build.instrumented.controls;
        let guest: &mut dyn Guest = &mut self.guest(id);
        guest.call_helper(controls.save, 0)?;
        guest.host().scratch.clear_header();
        let sole_global = controls.sole_global.map(|global| guest.global(global));
        self.state().instances[id.index()].sole_global = sole_global;
        Ok(())
    }

    /// Goes back to the snapshot. False if only a new store can.
    pub fn reset(&mut self) -> Result<bool> {
        let state = self.state();
        // Untouched code does not mark what it writes.
        if state.compiler.options.untouched {
            return Ok(false);
        }
        if state.is_spoiled || !state.has_snapshot || state.made_in_runs > MOST_MADE_IN_RUNS {
            return Ok(false);
        }
        if state.live.iter().any(|id| state.instances[id.index()].host.scratch.flag(STRUCTURE_CHANGED)) {
            return Ok(false);
        }
        if self.has_tangled_logs() {
            return Ok(false);
        }
        // Whatever an instance imports is older than it, so the one that defines a thing has the last word.
        for place in (0..self.state().live.len()).rev() {
            let id = self.state().live[place];
            self.restore_instance(id)?;
        }
        for table in 0..self.state().tables.len() {
            self.restore_table(TableId(table as u32))?;
        }
        while let Some(global) = self.state().touched_globals.pop() {
            let saved = self.state().globals[global.index()].saved;
            self.write_global(global, saved)?;
        }
        self.state().references.heap.iter_mut().for_each(|heap| heap.reset());
        let mut upkeeps = std::mem::take(&mut self.state().upkeeps);
        upkeeps.iter_mut().try_for_each(|upkeep| upkeep.after_run(&mut self.0))?;
        self.state().upkeeps = upkeeps;

        let State { live, instances, tables, globals, tags, thrown_at, made_in_runs, .. } = self.state();
        thrown_at.clear();
        if *made_in_runs > 0 {
            live.retain(|id| instances[id.index()].tenure == Tenure::Lasting);
            let of_tables = tables.iter_mut().filter_map(|table| table.tenure.as_mut());
            let of_globals = globals.iter_mut().filter_map(|global| global.tenure.as_mut());
            let of_tags = tags.iter_mut().filter_map(|tag| tag.tenure.as_mut());
            let all = instances.iter_mut().map(|it| &mut it.tenure).chain(of_tables).chain(of_globals).chain(of_tags);
            all.filter(|tenure| **tenure == Tenure::ForRun).for_each(|tenure| *tenure = Tenure::Spare);
        }
        Ok(true)
    }

    /// Whether two instances have written to objects. They may share them, and the order of their writes is not known.
    fn has_tangled_logs(&mut self) -> bool {
        let State { live, instances, .. } = self.state();
        let logs = live.iter().map(|id| &instances[id.index()]).filter_map(|record| {
            record.externs[record.module.build.instrumented.controls.newest_write?].clone().into_global()
        });
        if logs.clone().count() < 2 {
            return false;
        }
        let logs: Vec<_> = logs.collect();
        self.in_scope(|linked| logs.iter().filter(|log| log.get(&mut linked.0).unwrap_anyref().is_some()).count() > 1)
    }

    fn restore_instance(&mut self, id: InstanceId) -> Result<()> {
        self.restore_memories(id)?;
        self.clear_feedback(id);
        let State { instances, tables, .. } = self.state();
        let record = &mut instances[id.index()];
        if record.host.scratch.flag(TABLES_WRITTEN) {
            for &table in &record.module.module().written_tables {
                tables[record.tables[table as usize].index()].written = 0..u32::MAX;
            }
        }
        let controls = &record.module.build.instrumented.controls;
        let (restore, sole_global) = (controls.restore, controls.sole_global.zip(record.sole_global));
        if record.has_variables {
            let guest: &mut dyn Guest = &mut self.guest(id);
            if sole_global.is_none_or(|(global, saved)| guest.global(global) != saved) {
                guest.call_helper(restore, 0)?;
            }
        }
        self.state().instances[id.index()].host.scratch.clear_header();
        Ok(())
    }
}
