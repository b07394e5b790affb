//! Native functions that turn text into bytes and back.

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD, URL_SAFE_NO_PAD};
use encoding_rs::Encoding;

use crate::quickjs::{Call, Context, ErrorKind, Js, Native, Value};

pub const NATIVES: &[(&str, Native)] = &[
    ("encode", encode),
    ("decode", decode),
    ("encodeInto", encode_into),
    ("encodingNamed", encoding_named),
    ("decodeText", decode_text),
];

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(&ALPHABET, NO_PAD.with_decode_allow_trailing_bits(true));

fn encode(call: Call<'_>) -> Js<Value<'_>> {
    let (js, text) = (call.js, call.arg(1));
    let bytes: Vec<u8> = match call.arg(0).to_text()?.as_str() {
        "utf8" => return text.with_text(|text| js.array_buffer(text.as_bytes()))?,
        "utf16le" => text.to_utf16()?.into_iter().flat_map(u16::to_le_bytes).collect(),
        "hex" => text.with_text(from_hex)?,
        "base64" | "base64url" => text.with_text(from_base64)?,
        _ => text.to_utf16()?.into_iter().map(|unit| unit as u8).collect(),
    };
    js.array_buffer(&bytes)
}

/// Node stops at the first pair that is not hexadecimal.
fn from_hex(text: &str) -> Vec<u8> {
    let digit = |byte| char::from(byte).to_digit(16);
    let pairs = text.as_bytes().as_chunks().0.iter();
    pairs.map_while(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// Node takes both alphabets, skips what is in neither, and stops at padding.
fn from_base64(text: &str) -> Vec<u8> {
    let text = text.split('=').next().unwrap_or_default();
    LENIENT_BASE64.decode(text).unwrap_or_else(|_| {
        let standard = text.bytes().filter_map(|byte| match byte {
            b'-' | b'+' => Some(b'+'),
            b'_' | b'/' => Some(b'/'),
            _ => byte.is_ascii_alphanumeric().then_some(byte),
        });
        let digits: Vec<u8> = standard.collect();
        LENIENT_BASE64.decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)]).unwrap_or_default()
    })
}

fn decode(call: Call<'_>) -> Js<Value<'_>> {
    let (js, bytes) = (call.js, call.arg(1));
    let convert: fn(&[u8]) -> String = match call.arg(0).to_text()?.as_str() {
        "utf8" => return bytes.decode_utf8(),
        "utf16le" => {
            let units = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect::<Vec<_>>();
            return js.string_from_utf16(&bytes.with_bytes(units)?);
        }
        "hex" => return js.uint8_array(&bytes.to_bytes()?)?.call_method("toHex", &[]),
        "base64" => |bytes| STANDARD.encode(bytes),
        "base64url" => |bytes| URL_SAFE_NO_PAD.encode(bytes),
        "ascii" => |bytes| bytes.iter().map(|byte| char::from(byte & 0x7f)).collect(),
        _ => |bytes| encoding_rs::mem::decode_latin1(bytes).into_owned(),
    };
    js.string(&bytes.with_bytes(convert)?)
}

fn encode_into(call: Call<'_>) -> Js<Value<'_>> {
    let counts = call.arg(0).with_text(|text| {
        call.arg(1).with_bytes_mut(|room| {
            let text = &text[..text.floor_char_boundary(room.len())];
            room[..text.len()].copy_from_slice(text.as_bytes());
            [if text.is_ascii() { text.len() } else { text.encode_utf16().count() }, text.len()]
        })
    })??;
    call.js.array(counts.map(|count| call.js.number(count as f64)))
}

fn encoding_in(label: &Value<'_>) -> Js<Option<&'static Encoding>> {
    label.with_text(|label| match label {
        "utf-8" => Some(encoding_rs::UTF_8),
        _ => Encoding::for_label_no_replacement(label.as_bytes()),
    })
}

fn optional<'js>(js: Context<'js>, text: Option<String>) -> Js<Value<'js>> {
    text.map_or_else(|| Ok(js.undefined()), |text| js.string(&text))
}

fn encoding_named(call: Call<'_>) -> Js<Value<'_>> {
    optional(call.js, encoding_in(&call.arg(0))?.map(|encoding| encoding.name().to_ascii_lowercase()))
}

fn decode_text(call: Call<'_>) -> Js<Value<'_>> {
    let (js, bytes, is_fatal) = (call.js, call.arg(1), call.arg(2).to_bool());
    let encoding = encoding_in(&call.arg(0))?.ok_or_else(|| js.throw_error(ErrorKind::Range, "unknown encoding"))?;
    if encoding == encoding_rs::UTF_8 {
        let is_refused = is_fatal && bytes.with_bytes(|bytes| Encoding::utf8_valid_up_to(bytes) < bytes.len())?;
        return if is_refused { Ok(js.undefined()) } else { bytes.decode_utf8() };
    }
    let text = bytes.with_bytes(|bytes| {
        let (text, has_errors) = encoding.decode_without_bom_handling(bytes);
        (!(is_fatal && has_errors)).then(|| text.into_owned())
    })?;
    optional(js, text)
}
