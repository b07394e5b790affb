//! What happens when a module calls an import. It is written once, for both engines.

mod bindings;
mod known;
mod role;
mod ubsan;
mod ubsan_casts;

use std::sync::Arc;

use crate::engine::{Cause, Guest, Stop, Trap};
use crate::state::OutOfBounds;
use crate::wasi::Wasi;
pub use bindings::Bindings;
pub use role::Role;

/// What the imports of one instance remember. All of it is part of the snapshot.
#[derive(Clone)]
pub struct Imports {
    bindings: Arc<Bindings>,
    pub wasi: Wasi,
    /// The stubs called in this run, each once.
    stubs_called: Vec<u32>,
    /// The latest import to be called in this run.
    last_called: Option<u32>,
}

impl Imports {
    pub fn new(bindings: Arc<Bindings>) -> Self {
        Self { wasi: bindings.wasi.clone(), bindings, stubs_called: Vec::new(), last_called: None }
    }

    /// Forgets what set-up did that is no state of the module's.
    pub fn end_setup(&mut self) {
        self.stubs_called.clear();
        self.last_called = None;
        self.wasi.end_setup();
    }

    pub fn restore(&mut self, saved: &Self) {
        self.stubs_called.clear();
        self.last_called = None;
        self.wasi.restore(&saved.wasi);
    }

    pub fn begin_run(&mut self, input: &[u8]) {
        if self.bindings.reads_files {
            self.wasi.set_input(input);
        }
    }

    pub fn stubs_called(&self) -> Vec<String> {
        self.stubs_called.iter().map(|&stub| self.key(stub).to_owned()).collect()
    }

    /// The key of `function`, if it is a stub and was the latest import to be called.
    pub fn just_called_stub(&self, function: u32) -> Option<&str> {
        let is_stub = self.bindings.functions.get(function as usize)?.role.is_none();
        (is_stub && self.last_called == Some(function)).then(|| self.key(function))
    }

    fn key(&self, function: u32) -> &str {
        &self.bindings.functions[function as usize].key
    }
}

impl From<OutOfBounds> for Stop {
    fn from(_: OutOfBounds) -> Self {
        Cause::Trap(Trap::MemoryOutOfBounds).into()
    }
}

/// Runs the imported function `index`. `values` holds the arguments, and then the results.
pub fn call(guest: &mut dyn Guest, index: u32, values: &mut [u64]) -> Result<(), Stop> {
    let imports = &mut guest.host().imports;
    imports.last_called = Some(index);
    let binding = &imports.bindings.functions[index as usize];
    match binding.role {
        None | Some(Role::Number(_) | Role::Float(_)) => {
            values.iter_mut().zip(&binding.constant_results).for_each(|(value, &result)| *value = result);
            if binding.role.is_none() && !imports.stubs_called.contains(&index) {
                imports.stubs_called.push(index);
            }
        }
        Some(Role::Reject) => return Err(Cause::Reject(format!("{} was called", binding.key)).into()),
        Some(Role::Crash) => return Err(Cause::Abort(format!("{} was called", binding.key)).into()),
        Some(Role::Exit) => return Err(Cause::Exit(values.first().map_or(0, |&status| status as i32)).into()),
        Some(Role::ResizeHeap) => values[0] = guest.grow_to(values[0])?.into(),
        Some(Role::Memcpy) => guest.memory().0.copy(values[0] as u32, values[1] as u32, values[2] as usize)?,
        Some(Role::Ubsan(handler)) => handler.call(&guest.memory().0, values)?,
        Some(Role::Wasi(function)) => {
            let (mut memory, imports) = guest.memory();
            imports.wasi.call(function, &mut memory, values)?;
        }
    }
    Ok(())
}
