//! Typed arguments as text: the seed CSV, and values that are shown to the user.
//!
//! What [`decode`] prints, [`encode_csv`] takes back bit for bit.

use anyhow::{Result, anyhow, bail, ensure};
use byteorder::{ByteOrder, LittleEndian};
use shim_target::Scalar;
use wast::parser::{Parse, ParseBuffer};
use wast::token::{F32, F64};

/// The input that passes these comma-separated values.
pub fn encode_csv(fields: &[Scalar], csv: &str) -> Result<Vec<u8>> {
    let values = split(csv);
    ensure!(
        values.len() == fields.len(),
        "the seed CSV {csv:?} has {} but the target takes {} ({}){}",
        counted(values.len()),
        counted(fields.len()),
        names(fields),
        if csv.contains(';') { "; separate values with commas" } else { "" },
    );
    let mut input = Vec::new();
    for (position, (&field, text)) in fields.iter().zip(values).enumerate() {
        let bits = parse(field, text).ok_or_else(|| {
            let (position, field) = (position + 1, field.name());
            anyhow!("value {position} of the seed CSV, {text:?}, is not a number that fits {field}")
        })?;
        input.extend_from_slice(&bits.to_le_bytes()[..field.bytes()]);
    }
    Ok(input)
}

/// The values that this input passes.
pub fn decode(fields: &[Scalar], mut input: &[u8]) -> Vec<String> {
    fields.iter().map(|&field| show(field, take(field, &mut input))).collect()
}

/// Checks a list such as `Int32,Float64` against the fields.
pub fn check_type_names(fields: &[Scalar], csv: &str) -> Result<()> {
    let parse_name = |name: &str| match name.to_ascii_lowercase().as_str() {
        "int32" | "i32" => Ok(Scalar::I32),
        "int64" | "i64" => Ok(Scalar::I64),
        "float32" | "f32" => Ok(Scalar::F32),
        "float64" | "f64" => Ok(Scalar::F64),
        _ => bail!("{name:?} is not one of the argument types Int32, Int64, Float32 and Float64"),
    };
    let listed = split(csv).into_iter().map(parse_name).collect::<Result<Vec<_>>>()?;
    ensure!(
        listed == fields,
        "the argument types are given as ({}) but the target takes ({})",
        names(&listed),
        names(fields)
    );
    Ok(())
}

/// Consumes one value's bits from the front of `input`, padding with zeros.
pub fn take(field: Scalar, input: &mut &[u8]) -> u64 {
    let (bytes, rest) = input.split_at(field.bytes().min(input.len()));
    *input = rest;
    if bytes.is_empty() { 0 } else { LittleEndian::read_uint(bytes, bytes.len()) }
}

pub fn show(field: Scalar, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match field {
        Scalar::I32 => (bits as i32).to_string(),
        Scalar::I64 => (bits as i64).to_string(),
        Scalar::F32 if single.is_nan() => show_nan(single.is_sign_negative(), bits, 23),
        Scalar::F64 if double.is_nan() => show_nan(double.is_sign_negative(), bits, 52),
        Scalar::F32 => format!("{single:?}"),
        Scalar::F64 => format!("{double:?}"),
    }
}

fn show_nan(negative: bool, bits: u64, payload_bits: u32) -> String {
    let sign = if negative { "-" } else { "" };
    match bits & ((1 << payload_bits) - 1) {
        payload if payload == 1 << (payload_bits - 1) => format!("{sign}nan"),
        payload => format!("{sign}nan:{payload:#x}"),
    }
}

/// The bits of a number in WebAssembly's text syntax, in any letter case.
pub fn parse(field: Scalar, text: &str) -> Option<u64> {
    let is_number_character = |c: char| c.is_ascii_alphanumeric() || "+-._:".contains(c);
    if !text.chars().all(is_number_character) {
        return None;
    }
    let mut text = text.to_ascii_lowercase().replace("infinity", "inf");
    let sign_length = usize::from(text.starts_with(['+', '-']));
    if text[sign_length..].starts_with('.') && text.len() > sign_length + 1 {
        text.insert(sign_length, '0');
    }
    match field {
        Scalar::I32 => literal::<i32>(&text).map(|value| u64::from(value as u32)),
        Scalar::I64 => literal::<i64>(&text).map(|value| value as u64),
        Scalar::F32 => literal::<F32>(&text).map(|value| value.bits.into()),
        Scalar::F64 => literal::<F64>(&text).map(|value| value.bits),
    }
}

fn literal<T: for<'a> Parse<'a>>(text: &str) -> Option<T> {
    wast::parser::parse(&ParseBuffer::new(text).ok()?).ok()
}

fn split(csv: &str) -> Vec<&str> {
    let csv = csv.trim();
    if csv.is_empty() { Vec::new() } else { csv.split(',').map(str::trim).collect() }
}

fn names(fields: &[Scalar]) -> String {
    fields.iter().map(|field| field.name()).collect::<Vec<_>>().join(", ")
}

fn counted(values: usize) -> String {
    format!("{values} value{}", if values == 1 { "" } else { "s" })
}
