//! The half of the C++ exception runtime that Emscripten keeps in JavaScript.
//!
//! Types are matched through their own virtual functions, so that none of this needs an export
//! whose name a minifier has taken.

use wasm_wasi::LinearMemory;

use crate::guest::{Callee, Guest};
use crate::import_state::Exceptions;
use crate::imports::invoke::{set_temp_ret, set_threw};
use crate::imports::messages::c_string;
use crate::imports::ubsan_casts::demangled;
use crate::stop::{Cause, Stop};

/// A header lies before each thrown object. These are offsets in it.
const HEADER_BYTES: u32 = 24;
const REFERENCES: u32 = 0;
const TYPE: u32 = 4;
const DESTRUCTOR: u32 = 8;
const FLAGS: u32 = 12;
const ADJUSTED_POINTER: u32 = 16;

const IS_CAUGHT: u32 = 1;
const IS_RETHROWN: u32 = 1 << 8;

/// Offsets in a `std::type_info`, in its table of virtual functions, and in `std::exception`'s.
const TYPE_NAME: u32 = 4;
const SINGLE_BASE: u32 = 8;
const CAN_CATCH: u32 = 16;
const WHAT: u32 = 8;
const MAX_BASES: usize = 16;

fn state(guest: &mut dyn Guest) -> &mut Exceptions {
    &mut guest.host().imports.exceptions
}

fn load(guest: &mut dyn Guest, base: u32, offset: u32) -> Result<u32, Stop> {
    Ok(guest.memory().0.read_number(base.wrapping_add(offset), 4)? as u32)
}

fn header(object: u32) -> u32 {
    object.wrapping_sub(HEADER_BYTES)
}

fn field(guest: &mut dyn Guest, object: u32, offset: u32) -> Result<u32, Stop> {
    load(guest, header(object), offset)
}

fn set_field(guest: &mut dyn Guest, object: u32, offset: u32, value: u32) -> Result<(), Stop> {
    Ok(guest.memory().0.write(header(object).wrapping_add(offset), &value.to_le_bytes())?)
}

/// `arguments` starts with `this`.
fn call_virtual(guest: &mut dyn Guest, offset: u32, arguments: &mut [u64]) -> Result<u32, Stop> {
    let table = load(guest, arguments[0] as u32, 0)?;
    let slot = load(guest, table, offset)?;
    guest.call(Callee::Slot(slot), arguments)?;
    Ok(arguments[0] as u32)
}

pub fn allocate(guest: &mut dyn Guest, size: u32) -> Result<u32, Stop> {
    let Some(malloc) = guest.host().imports.bindings.runtime.malloc else {
        return Err(Cause::Thrown("a C++ exception, in a module with no `malloc` to make it with".to_owned()).into());
    };
    let mut values = [size.saturating_add(HEADER_BYTES).into()];
    guest.call(Callee::Export(malloc), &mut values)?;
    let start = values[0] as u32;
    guest.memory().0.write(start, &[0; HEADER_BYTES as usize])?;
    Ok(start.wrapping_add(HEADER_BYTES))
}

pub fn throw(guest: &mut dyn Guest, object: u32, ty: u32, destructor: u32) -> Result<(), Stop> {
    for (offset, value) in [(TYPE, ty), (DESTRUCTOR, destructor), (ADJUSTED_POINTER, 0)] {
        set_field(guest, object, offset, value)?;
    }
    state(guest).origins.remove(&object);
    raise(guest, object)
}

pub fn rethrow(guest: &mut dyn Guest) -> Result<(), Stop> {
    let Some(&object) = state(guest).caught.last() else {
        return Err(Cause::Abort("`throw;` with no exception to throw again".to_owned()).into());
    };
    rethrow_primary(guest, object)
}

/// `std::rethrow_exception`.
pub fn rethrow_primary(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    if object == 0 {
        return Ok(());
    }
    // `std::make_exception_ptr` makes an object without throwing it, perhaps where a thrown one was.
    if field(guest, object, FLAGS)? == 0 {
        state(guest).origins.remove(&object);
    }
    set_field(guest, object, FLAGS, IS_RETHROWN)?;
    raise(guest, object)
}

/// Each throw holds a reference, until the end of the handler that catches it.
fn raise(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    retain(guest, object)?;
    let state = state(guest);
    state.uncaught = state.uncaught.wrapping_add(1);
    Err(unwind(guest, object))
}

pub fn resume(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    let last = state(guest).last;
    Err(unwind(guest, if last == 0 { object } else { last }))
}

fn unwind(guest: &mut dyn Guest, object: u32) -> Stop {
    state(guest).last = object;
    // The engine walks the stack only for a stop that has none, so only the first throw pays for that.
    let stack = state(guest).origins.remove(&object).unwrap_or_default();
    if guest.host().imports.invoke_depth > 0 {
        state(guest).unwinding = Some(object);
        return Stop { cause: Cause::Thrown(String::new()), stack };
    }
    let message = match describe(guest, object) {
        Ok(exception) => format!("uncaught C++ exception: {exception}"),
        Err(stop) if matches!(stop.cause, Cause::Interrupted | Cause::Broken(_)) => return stop,
        Err(_) => "uncaught C++ exception".to_owned(),
    };
    Stop { cause: Cause::Thrown(message), stack }
}

/// Gives the object in flight and, as a second result, the first of `types` that catches it.
pub fn find_catch(guest: &mut dyn Guest, types: &[u64]) -> Result<u32, Stop> {
    let object = state(guest).last;
    let mut matched = 0;
    if object != 0 {
        let thrown = field(guest, object, TYPE)?;
        matched = thrown;
        set_field(guest, object, ADJUSTED_POINTER, object)?;
        // 0 stands for `catch (...)`.
        for ty in types.iter().map(|&ty| ty as u32).take_while(|&ty| ty != 0 && ty != thrown) {
            let adjusted = header(object).wrapping_add(ADJUSTED_POINTER);
            if call_virtual(guest, CAN_CATCH, &mut [ty, thrown, adjusted].map(u64::from))? != 0 {
                matched = ty;
                break;
            }
            set_field(guest, object, ADJUSTED_POINTER, object)?;
        }
    }
    set_temp_ret(guest, matched)?;
    Ok(object)
}

pub fn begin_catch(guest: &mut dyn Guest, object: u32) -> Result<u32, Stop> {
    let was_caught = field(guest, object, FLAGS)? & IS_CAUGHT != 0;
    set_field(guest, object, FLAGS, IS_CAUGHT)?;
    let state = state(guest);
    state.uncaught = state.uncaught.saturating_sub((!was_caught).into());
    state.caught.push(object);
    caught_object(guest, object)
}

/// What the handler's parameter is bound to.
pub fn caught_object(guest: &mut dyn Guest, object: u32) -> Result<u32, Stop> {
    let ty = field(guest, object, TYPE)?;
    if type_name(guest, ty)?.starts_with('P') {
        return load(guest, object, 0);
    }
    let adjusted = field(guest, object, ADJUSTED_POINTER)?;
    Ok(if adjusted == 0 { object } else { adjusted })
}

pub fn end_catch(guest: &mut dyn Guest) -> Result<(), Stop> {
    set_threw(guest, 0, 0)?;
    let Some(object) = state(guest).caught.pop() else {
        return Ok(());
    };
    release(guest, object)?;
    state(guest).last = 0;
    Ok(())
}

/// `std::current_exception`: the object whose handler is running, or 0.
pub fn retain_current(guest: &mut dyn Guest) -> Result<u32, Stop> {
    let object = state(guest).caught.last().copied().unwrap_or(0);
    retain(guest, object)?;
    Ok(object)
}

pub fn current_type(guest: &mut dyn Guest) -> Result<u32, Stop> {
    state(guest).caught.last().copied().map_or(Ok(0), |object| field(guest, object, TYPE))
}

pub fn retain(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    if object == 0 {
        return Ok(());
    }
    let references = field(guest, object, REFERENCES)?;
    set_field(guest, object, REFERENCES, references.wrapping_add(1))
}

/// Destroys the object with its last reference.
pub fn release(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    if object == 0 {
        return Ok(());
    }
    let references = field(guest, object, REFERENCES)?.wrapping_sub(1);
    set_field(guest, object, REFERENCES, references)?;
    if references != 0 {
        return Ok(());
    }
    let destructor = field(guest, object, DESTRUCTOR)?;
    if destructor != 0 {
        guest.call(Callee::Slot(destructor), &mut [object.into()])?;
    }
    free(guest, object)
}

pub fn free(guest: &mut dyn Guest, object: u32) -> Result<(), Stop> {
    state(guest).origins.remove(&object);
    match guest.host().imports.bindings.runtime.free {
        Some(free) => guest.call(Callee::Export(free), &mut [header(object).into()]),
        None => Ok(()),
    }
}

/// Mangled.
fn type_name(guest: &mut dyn Guest, ty: u32) -> Result<String, Stop> {
    let address = load(guest, ty, TYPE_NAME)?;
    Ok(c_string(&guest.memory().0, address))
}

/// Its type and, for a `std::exception`, its `what()`.
fn describe(guest: &mut dyn Guest, object: u32) -> Result<String, Stop> {
    let mut ty = field(guest, object, TYPE)?;
    let name = demangled(type_name(guest, ty)?.as_bytes());
    for _ in 0..MAX_BASES {
        match type_name(guest, ty).as_deref() {
            Ok("St9exception") => {
                let text = call_virtual(guest, WHAT, &mut [object.into()])?;
                return Ok(format!("{name}: {}", c_string(&guest.memory().0, text)));
            }
            // For a type with no single base this is some other word, which leads nowhere.
            Ok(_) if let Ok(base) = load(guest, ty, SINGLE_BASE) => ty = base,
            _ => break,
        }
    }
    Ok(name)
}
