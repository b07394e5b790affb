//! The runtime of clang's `-fsanitize=undefined` and its kin, whose handlers a module imports.
//!
//! Each handler's first argument points to a record that starts with a source position and goes
//! on with the types involved. Its others are values, or pointers to those that need over 32 bits.

use wasm_harness::ubsan::Handler;

use crate::crashes;
use crate::imports::ubsan_call::{Call, POSITION_BYTES, use_of_pointer};
use crate::imports::ubsan_casts;
use crate::state::guest_memory::GuestMemory;
use crate::stop::{Cause, Fault, Stop};

/// All handlers but one are called only when something is wrong.
pub fn handle(handler: Handler, memory: &GuestMemory<'_>, arguments: &[u64]) -> Result<(), Stop> {
    let call = Call { memory, arguments };
    let (kind, what) = if handler == Handler::CHECK_CAST {
        let Some(what) = ubsan_casts::check(&call) else {
            return Ok(());
        };
        (crashes::BAD_CAST, what)
    } else {
        let what = HANDLERS.iter().find(|(name, _)| *name == handler.name()).and_then(|(_, describe)| describe(&call));
        let failed = || format!("clang's check `{}` failed", handler.name().replace('_', "-"));
        (crashes::UNDEFINED_BEHAVIOR, what.unwrap_or_else(failed))
    };
    // The position of a `return` is an argument of its own.
    let position = call.argument(usize::from(handler.name().ends_with("_return") && arguments.len() > 1));
    let message = match position.and_then(|position| call.position(position)) {
        Some(position) => format!("{position}: {what}"),
        None => what,
    };
    Err(Cause::Fault(Box::new(Fault::new(kind, message))).into())
}

type Describe = fn(&Call<'_>) -> Option<String>;

/// Each handler's name, and what it says; `None` if its record cannot be read.
const HANDLERS: [(&str, Describe); 22] = [
    ("type_mismatch", bad_pointer),
    ("add_overflow", |call| overflow(call, "+")),
    ("sub_overflow", |call| overflow(call, "-")),
    ("mul_overflow", |call| overflow(call, "*")),
    ("negate_overflow", |call| Some(format!("-({}) does not fit {}", call.value(0, 1)?, call.type_name(0)?))),
    ("divrem_overflow", |call| match call.value(0, 2)?.as_str() {
        "0" | "-0" => Some("division by zero".to_owned()),
        _ => overflow(call, "/"),
    }),
    ("shift_out_of_bounds", |call| {
        let (value, distance) = (call.value(0, 1)?, call.value(1, 2)?);
        Some(format!("shift of {value} by {distance} places is out of range for {}", call.type_name(0)?))
    }),
    ("out_of_bounds", |call| Some(format!("index {} is out of bounds for {}", call.value(1, 1)?, call.type_name(0)?))),
    ("local_out_of_bounds", |_| Some("access outside an object".to_owned())),
    ("builtin_unreachable", |_| Some("__builtin_unreachable() was reached".to_owned())),
    ("missing_return", |_| Some("a function ended without returning its value".to_owned())),
    ("vla_bound_not_positive", |call| Some(format!("an array's variable length is {}", call.value(0, 1)?))),
    ("float_cast_overflow", |call| Some(format!("{} does not fit {}", call.value(0, 1)?, call.type_name(1)?))),
    ("load_invalid_value", |call| Some(format!("{} is no value of {}", call.value(0, 1)?, call.type_name(0)?))),
    ("implicit_conversion", |call| {
        let (from, to) = (call.type_name(0)?, call.type_name(1)?);
        Some(format!("conversion from {from} to {to} changed {} into {}", call.value(0, 1)?, call.value(1, 2)?))
    }),
    ("invalid_builtin", |_| Some("a builtin such as clz or ctz was given 0, or an assumption is false".to_owned())),
    ("nonnull_arg", null_argument),
    ("nullability_arg", null_argument),
    ("nonnull_return", |_| Some("null is returned by a function that promises not to".to_owned())),
    ("nullability_return", |_| Some("null is returned by a function that promises not to".to_owned())),
    ("pointer_overflow", |call| {
        Some(format!("pointer arithmetic from {:#x} gives {:#x}", call.argument(1)?, call.argument(2)?))
    }),
    ("alignment_assumption", |call| {
        Some(format!("{:#x} is not aligned to {} bytes, as was assumed", call.argument(1)?, call.argument(2)?))
    }),
];

fn overflow(call: &Call<'_>, operator: &str) -> Option<String> {
    Some(format!("{} {operator} {} does not fit {}", call.value(0, 1)?, call.value(0, 2)?, call.type_name(0)?))
}

fn null_argument(call: &Call<'_>) -> Option<String> {
    Some(format!("argument {} is null, which its function forbids", call.field(POSITION_BYTES / 4)?))
}

fn bad_pointer(call: &Call<'_>) -> Option<String> {
    let (ty, details, address) = (call.type_name(0)?, call.field(1)?, call.argument(1)?);
    let (alignment, usage) = (1u32.checked_shl(details & 0xff)?, use_of_pointer(details >> 8));
    Some(match address {
        0 => format!("{usage} a null pointer to {ty}"),
        _ if address % alignment != 0 => {
            format!("{usage} {address:#x}, which lacks the alignment of {alignment} for {ty}")
        }
        _ => format!("{usage} {address:#x}, where there is too little room for {ty}"),
    })
}

#[test]
fn every_handler_that_is_described_has_a_role() {
    HANDLERS.iter().for_each(|(name, _)| assert_eq!(Handler::named(name).name(), *name));
}
