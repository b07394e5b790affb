//! A record of a run for people: each step, and the imports that it called.

use std::sync::{Mutex, MutexGuard, PoisonError};

use wasm_harness::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum TraceEvent {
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
    pub arguments: Vec<Value>,
    /// `None` if it did not return.
    pub results: Option<Vec<Value>>,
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
pub struct Trace(Mutex<Vec<TraceEvent>>);

impl Trace {
    pub fn events(&self) -> MutexGuard<'_, Vec<TraceEvent>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
