//! Records the calls of imports.

use std::fmt::Write;

use shim_target::Scalar;
use wasm_harness::Value;
use wasm_module::types::scalar_of;
use wasmparser::ValType;

use crate::guest::Guest;
use crate::stop::Stop;
use crate::trace::{ImportCall, TraceEvent};

/// Calls of imports past this many are only counted.
const MAX_EVENTS: usize = 100_000;

type Play = fn(&mut dyn Guest, u32, &mut [u64]) -> Result<(), Stop>;

/// Records the call that `play` carries out.
#[cold]
pub fn import(guest: &mut dyn Guest, index: u32, values: &mut [u64], play: Play) -> Result<(), Stop> {
    let build = guest.host().build.clone();
    let Some(trace) = build.bindings.trace.get() else {
        return play(guest, index, values);
    };
    let (binding, signature) = (&build.bindings.functions[index as usize], build.module.signature(index));
    let mut events = trace.events();
    let position = events.len();
    match events.last_mut() {
        Some(TraceEvent::Omitted(count)) => *count += 1,
        _ if position >= MAX_EVENTS => events.push(TraceEvent::Omitted(1)),
        _ => {
            let mut name = binding.key.clone();
            if let Some(true_name) = build.module.true_names.get(&index) {
                _ = write!(name, " <{true_name}>");
            }
            let arguments = typed(signature.params(), values);
            events.push(TraceEvent::Import(ImportCall {
                name,
                is_stub: binding.role.is_none(),
                arguments,
                results: None,
            }));
        }
    }
    drop(events);
    play(guest, index, values)?;
    if let Some(TraceEvent::Import(call)) = trace.events().get_mut(position) {
        call.results = Some(typed(signature.results(), values));
    }
    Ok(())
}

fn typed(types: &[ValType], bits: &[u64]) -> Vec<Value> {
    types.iter().zip(bits).map(|(&ty, &bits)| Value::from_bits(scalar_of(ty).unwrap_or(Scalar::I64), bits)).collect()
}
