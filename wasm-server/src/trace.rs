//! A record of a run for people: each step, and the imports that it called.

use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use shim_target::Scalar;
use wasmparser::ValType;

use crate::engine::{Guest, Stop};
use crate::harness::Value;
use crate::module::scalar_of;

/// Calls of imports past this many are only counted.
const MAX_EVENTS: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Step {
        text: String,
        is_setup: bool,
        /// `None` if the run ended in it.
        results: Option<Vec<String>>,
    },
    Import(ImportCall),
    /// So many calls of imports are not listed.
    Omitted(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ImportCall {
    /// `module.name`, and then its true name if it is minified.
    pub name: String,
    pub is_stub: bool,
    pub(crate) arguments: Vec<Value>,
    /// `None` if it did not return.
    pub(crate) results: Option<Vec<Value>>,
}

impl std::fmt::Display for ImportCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "{}({})", self.name, list(&self.arguments))?;
        match self.results.as_deref() {
            None => f.write_str(" did not return")?,
            Some([]) => {}
            Some(results) => write!(f, " -> {}", list(results))?,
        }
        f.write_str(if self.is_stub { "  [stub]" } else { "" })
    }
}

/// Kept outside the instance, so that it outlives a set-up that fails.
#[derive(Default)]
pub(crate) struct Trace(Mutex<Vec<Event>>);

impl Trace {
    pub fn events(&self) -> MutexGuard<'_, Vec<Event>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Play = fn(&mut dyn Guest, u32, &mut [u64]) -> Result<(), Stop>;

/// Records the call that `play` carries out.
#[cold]
pub(crate) fn import(guest: &mut dyn Guest, index: u32, values: &mut [u64], play: Play) -> Result<(), Stop> {
    let build = guest.host().build.clone();
    let Some(trace) = build.bindings.trace.get() else {
        return play(guest, index, values);
    };
    let (binding, signature) = (&build.bindings.functions[index as usize], build.module.signature(index));
    let mut events = trace.events();
    let position = events.len();
    match events.last_mut() {
        Some(Event::Omitted(count)) => *count += 1,
        _ if position >= MAX_EVENTS => events.push(Event::Omitted(1)),
        _ => {
            let mut name = binding.key.clone();
            if let Some(true_name) = build.module.true_names.get(&index) {
                _ = write!(name, " <{true_name}>");
            }
            let arguments = typed(signature.params(), values);
            events.push(Event::Import(ImportCall { name, is_stub: binding.role.is_none(), arguments, results: None }));
        }
    }
    drop(events);
    play(guest, index, values)?;
    if let Some(Event::Import(call)) = trace.events().get_mut(position) {
        call.results = Some(typed(signature.results(), values));
    }
    Ok(())
}

fn typed(types: &[ValType], bits: &[u64]) -> Vec<Value> {
    types.iter().zip(bits).map(|(&ty, &bits)| Value::from_bits(scalar_of(ty).unwrap_or(Scalar::I64), bits)).collect()
}
