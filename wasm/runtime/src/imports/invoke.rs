//! Emscripten's way to unwind without wasm exceptions. A call that may be unwound goes through
//! the import `invoke_TYPE(slot, arguments...)`. To throw, another import ends all calls up to the
//! nearest `invoke`, which puts the stack pointer back, calls `setThrew(1, 0)` and returns.

use wasmparser::ValType;

use crate::guest::{Callee, Guest};
use crate::stop::{Cause, Stop, Trap};

/// Well above what JavaScript engines allow. wasmi has no limit of its own on calls from imports.
const MAX_DEPTH: u32 = 10_000;
/// Room for the arguments of all but freak functions, without an allocation.
const USUAL_ARGUMENTS: usize = 24;

pub fn invoke(guest: &mut dyn Guest, import: u32, values: &mut [u64]) -> Result<(), Stop> {
    let host = guest.host();
    if host.imports.invoke_depth >= MAX_DEPTH {
        return Err(Cause::Trap(Trap::StackExhausted).into());
    }
    let stack_pointer = host.build.module.stack_pointer.map(|global| guest.global(global));

    guest.host().imports.invoke_depth += 1;
    let result = call_slot(guest, import, values);
    guest.host().imports.invoke_depth -= 1;

    values[0] = match result {
        Err(Stop { cause: Cause::Thrown(_), stack }) => {
            let imports = &mut guest.host().imports;
            imports.exceptions.note_origin(stack);
            let restore_stack = imports.bindings.runtime.restore_stack;
            if let Some((restore, pointer)) = restore_stack.zip(stack_pointer) {
                guest.call(Callee::Export(restore), &mut [pointer])?;
            }
            set_threw(guest, 1, 0)?;
            0
        }
        other => other?,
    };
    Ok(())
}

/// As JavaScript calls: surplus arguments are dropped, and missing ones are zero.
fn call_slot(guest: &mut dyn Guest, import: u32, values: &[u64]) -> Result<u64, Stop> {
    let slot = values[0] as u32;
    let callee = guest.slot_signature(slot).ok_or(Cause::Trap(Trap::NullFunction))?;
    let own = guest.host().build.module.signature(import);
    let (mut usual, mut many) = ([0; USUAL_ARGUMENTS], Vec::new());
    let length = callee.params().len().max(callee.results().len()).max(1);
    let arguments = usual.get_mut(..length).unwrap_or_else(|| {
        many.resize(length, 0);
        &mut many
    });

    // In builds without BigInt, an i64 goes in as two i32, and comes back as one and a second result.
    let mut given = values.iter().zip(own.params()).skip(1);
    for (argument, &wanted) in arguments.iter_mut().zip(callee.params()) {
        *argument = match given.next() {
            Some((&low, ValType::I32)) if wanted == ValType::I64 => {
                low | given.next().map_or(0, |(high, _)| high << 32)
            }
            other => other.map_or(0, |(&value, _)| value),
        };
    }
    let splits_result = callee.results() == [ValType::I64] && own.results() == [ValType::I32];
    guest.call(Callee::Slot(slot), arguments)?;
    if splits_result {
        set_temp_ret(guest, (arguments[0] >> 32) as u32)?;
    }
    Ok(if callee.results().is_empty() { 0 } else { arguments[0] })
}

/// Older builds leave it to the import to pass on the buffer and the value.
pub fn longjmp(guest: &mut dyn Guest, arguments: &[u64]) -> Stop {
    if let &[buffer, value] = arguments
        && let Err(stop) = set_threw(guest, buffer, value.max(1))
    {
        return stop;
    }
    let is_caught = guest.host().imports.invoke_depth > 0;
    Cause::Thrown(if is_caught { String::new() } else { "longjmp with no setjmp to return to".to_owned() }).into()
}

pub fn set_threw(guest: &mut dyn Guest, threw: u64, value: u64) -> Result<(), Stop> {
    let Some(export) = guest.host().imports.bindings.runtime.set_threw else {
        let error = anyhow::anyhow!("an import has the role `invoke` or `longjmp`, but the module has no `setThrew`");
        return Err(Cause::Broken(error).into());
    };
    guest.call(Callee::Export(export), &mut [threw, value])
}

/// Leaves a second result where the module looks for it: in a global of its own, or with us.
pub fn set_temp_ret(guest: &mut dyn Guest, value: u32) -> Result<(), Stop> {
    let imports = &mut guest.host().imports;
    imports.temp_ret = value;
    match imports.bindings.runtime.set_temp_ret {
        Some(export) => guest.call(Callee::Export(export), &mut [value.into()]),
        None => Ok(()),
    }
}
