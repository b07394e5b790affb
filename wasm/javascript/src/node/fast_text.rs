//! A native path for the loop with which wasm-bindgen's glue copies each string into a module.
//!
//! The interpreter takes about 50 ns for each byte, which on a long input is more than many modules do.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::quickjs::{Call, Context, ErrorKind, Js, Value};

const GLOBAL: &str = "__copyAscii";
/// A space stands for any white space, and `NAME` for an identifier.
const LOOP: &str = r"for \( ; NAME < NAME ; NAME \+\+ \) \{ (?:const|let|var)\s NAME = NAME \.charCodeAt\( NAME \) ; if \( NAME > (?:0x7[fF]|127) \) break ; NAME \[ NAME \+ NAME \] = NAME ;? \}";

/// Puts a call of the native function in the place of each such loop. All else keeps its line and its column.
pub fn with_native_copies(source: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = LOOP.replace(' ', r"\s*").replace("NAME", r"([A-Za-z_$][\w$]*)");
        Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
    });
    if memchr::memmem::find(source.as_bytes(), b"charCodeAt").is_none() {
        return source.into();
    }
    PATTERN.replace_all(source, |found: &Captures<'_>| {
        let (whole, [at, end, stepped, code, text, read_at, tested, memory, start, written_at, written]) =
            found.extract();
        let is_that_loop = [stepped, read_at, written_at] == [at; 3] && [tested, written] == [code; 2];
        let call = format!("{at}={GLOBAL}({text},{at},{end},{memory},{start});");
        match whole.rsplit_once('\n') {
            _ if !is_that_loop => whole.to_owned(),
            Some((_, last)) => call + &"\n".repeat(whole.matches('\n').count()) + &" ".repeat(last.len()),
            None => format!("{call:0$}", whole.len()),
        }
    })
}

pub fn install(js: Context<'_>) -> Js<()> {
    let property = js.object()?;
    property.set("value", js.function(GLOBAL, 5, copy_ascii, 0)?)?;
    js.global().get("Object")?.call_method("defineProperty", &[js.global(), js.string(GLOBAL)?, property]).map(drop)
}

/// Gives the index at which the loop would have stopped. The glue always starts it at 0.
fn copy_ascii(call: Call<'_>) -> Js<Value<'_>> {
    let (js, text, memory) = (call.js, call.arg(0), call.arg(3));
    let (from, end, start) =
        (call.arg(1).to_u32()? as usize, call.arg(2).to_u32()? as usize, call.arg(4).to_u32()? as usize);
    if from >= end {
        return Ok(call.arg(1));
    }
    if !text.is_string() && !text.get("charCodeAt")?.is_function() {
        return Err(js.throw_error(ErrorKind::Type, "arg.charCodeAt is not a function"));
    }
    text.with_text(|text| {
        let bytes = text.as_bytes().get(from..end.min(text.len())).unwrap_or_default();
        let ascii = &bytes[..encoding_rs::Encoding::ascii_valid_up_to(bytes)];
        // A typed array drops writes past its end.
        memory.with_bytes_mut(|memory| {
            let room = memory.get_mut(start + from..).unwrap_or_default();
            let count = room.len().min(ascii.len());
            room[..count].copy_from_slice(&ascii[..count]);
        })?;
        Ok(js.number((from + ascii.len()) as f64))
    })?
}
