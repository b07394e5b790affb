//! Native functions that do exactly what the loops of `string_loops.txt` do, even to a string that is ill-formed.

use std::ops::RangeInclusive;

use crate::quickjs::{Call, Context, ErrorKind, Js, Value};

const SURROGATES: RangeInclusive<u32> = 0xd800..=0xdfff;

pub fn install(js: Context<'_>) -> Js<()> {
    let property = js.object()?;
    property.set("value", js.functions(&[("ascii", ascii), ("count", count), ("write", write)])?)?;
    js.global().get("Object")?.call_method("defineProperty", &[js.global(), js.string("__text")?, property]).map(drop)
}

/// The units that a loop up to `text.length` would read.
fn units_of(text: &Value<'_>) -> Js<Vec<u16>> {
    if !text.is_string() {
        if text.get("length")?.to_u32()? == 0 {
            return Ok(Vec::new());
        }
        if !text.get("charCodeAt")?.is_function() {
            return Err(text.context().throw_error(ErrorKind::Type, "charCodeAt is not a function"));
        }
    }
    text.to_utf16()
}

/// Assigns each byte to its element of `memory`, from `start` on. A typed array drops what lies outside it.
fn store(memory: &Value<'_>, start: f64, bytes: &[u8]) -> Js<()> {
    if bytes.is_empty() || start.fract() != 0.0 {
        return Ok(());
    }
    let (bytes, start) = (bytes.get(-start as usize..).unwrap_or_default(), start as usize);
    if !memory.is_byte_array() {
        let js = memory.context();
        return bytes.iter().zip(start..).try_for_each(|(&byte, at)| memory.set_index(at as u32, js.int(byte.into())));
    }
    // So does one whose buffer is detached.
    memory.context().attempt(memory.with_bytes_mut(|memory| {
        let room = memory.get_mut(start..).unwrap_or_default();
        let count = room.len().min(bytes.len());
        room[..count].copy_from_slice(&bytes[..count]);
    }));
    Ok(())
}

/// Copies up to the first unit that is not ASCII, and gives its index.
fn ascii(call: Call<'_>) -> Js<Value<'_>> {
    let (from, end) = (call.arg(1).to_u32()? as usize, call.arg(2).to_u32()? as usize);
    let units = units_of(&call.arg(0))?;
    let units = units.get(from..end.min(units.len())).unwrap_or_default();
    let mut bytes = vec![0; units.len()];
    let count = encoding_rs::mem::copy_basic_latin_to_ascii(units, &mut bytes);
    store(&call.arg(3), call.arg(4).to_f64()? + from as f64, &bytes[..count])?;
    Ok(call.js.number((from + count) as f64))
}

fn count(call: Call<'_>) -> Js<Value<'_>> {
    let (mut units, mut bytes) = (units_of(&call.arg(0))?.into_iter(), 0);
    while let Some(unit) = units.next() {
        bytes += if SURROGATES.contains(&unit.into()) {
            utf8_length(pair(unit, units.next()))
        } else {
            utf8_length(unit.into())
        };
    }
    Ok(call.js.number(bytes as f64))
}

/// Writes the whole characters that fit before the end, and gives the place after them.
fn write(call: Call<'_>) -> Js<Value<'_>> {
    let (start, end, joins_any_surrogate) = (call.arg(2).to_f64()?, call.arg(3).to_f64()?, call.arg(4).to_bool());
    let mut units = units_of(&call.arg(0))?.into_iter().peekable();
    let mut bytes = Vec::with_capacity(units.len());
    while let Some(unit) = units.next() {
        let is_pair = unit >> 10 == 0x36 && units.peek().is_some_and(|next| next >> 10 == 0x37);
        let joins = is_pair || joins_any_surrogate && SURROGATES.contains(&unit.into());
        let code = if joins { pair(unit, units.next()) } else { unit.into() };
        let more = utf8_length(code) - 1;
        if start + (bytes.len() + more) as f64 >= end {
            break;
        }
        bytes.push([0, 0xc0, 0xe0, 0xf0][more] | (code >> (6 * more)) as u8);
        bytes.extend((0..more).rev().map(|place| 0x80 | (code >> (6 * place)) as u8 & 0x3f));
    }
    store(&call.arg(1), start, &bytes)?;
    Ok(call.js.number(start + bytes.len() as f64))
}

fn pair(first: u16, second: Option<u16>) -> u32 {
    0x10000 + (u32::from(first & 0x3ff) << 10 | u32::from(second.unwrap_or(0) & 0x3ff))
}

fn utf8_length(code: u32) -> usize {
    1 + usize::from(code > 0x7f) + usize::from(code > 0x7ff) + usize::from(code > 0xffff)
}
