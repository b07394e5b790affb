//! Native functions that search, hash and compress bytes.

use std::io::{self, Read};

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};
use memchr::memmem;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::quickjs::{Call, Js, Native, Value};
use crate::run_state::{Ending, end};

pub const NATIVES: &[(&str, Native)] = &[("compare", compare), ("search", search), ("hash", hash), ("zlib", zlib)];

/// A few bytes can unpack to far more than JavaScript's heap could hold.
const MAX_UNPACKED_BYTES: usize = 256 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

fn compare(call: Call<'_>) -> Js<Value<'_>> {
    let second = call.arg(1).to_bytes()?;
    Ok(call.js.int(call.arg(0).with_bytes(|first| first.cmp(&second))? as i32))
}

fn search(call: Call<'_>) -> Js<Value<'_>> {
    let (needle, start, is_backward) = (call.arg(1).to_bytes()?, call.arg(2).to_u32()? as usize, call.arg(3).to_bool());
    let found = call.arg(0).with_bytes(|bytes| match is_backward {
        true => memmem::rfind(&bytes[..bytes.len().min(start + needle.len())], &needle),
        false => Some(start + memmem::find(bytes.get(start..)?, &needle)?),
    })?;
    Ok(call.js.number(found.map_or(-1.0, |at| at as f64)))
}

fn hash(call: Call<'_>) -> Js<Value<'_>> {
    fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
        D::digest(bytes).to_vec()
    }
    let digest = match call.arg(0).to_text()?.as_str() {
        "md5" => digest::<md5::Md5>,
        "sha1" => digest::<sha1::Sha1>,
        "sha224" => digest::<Sha224>,
        "sha256" => digest::<Sha256>,
        "sha384" => digest::<Sha384>,
        "sha512" => digest::<Sha512>,
        other => return Err(end(call.js, Ending::Missing(format!("the hash {other}")))),
    };
    call.js.array_buffer(&call.arg(1).with_bytes(digest)?)
}

fn zlib(call: Call<'_>) -> Js<Value<'_>> {
    let operation = call.arg(0).to_text()?;
    let level =
        u32::try_from(call.arg(2).to_i32()?).map_or(Compression::default(), |level| Compression::new(level.min(9)));
    match call.arg(1).with_bytes(|bytes| convert(&operation, bytes, level))? {
        Ok(bytes) if bytes.len() > MAX_UNPACKED_BYTES => call.js.string("the result is too large"),
        Ok(bytes) => call.js.array_buffer(&bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => call.js.string("unexpected end of file"),
        Err(error) => call.js.string(&error.to_string()),
    }
}

fn convert(operation: &str, bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = match operation {
        "deflate" => Box::new(ZlibEncoder::new(bytes, level)),
        "deflateRaw" => Box::new(DeflateEncoder::new(bytes, level)),
        "gzip" => Box::new(GzEncoder::new(bytes, level)),
        "inflateRaw" => Box::new(DeflateDecoder::new(bytes)),
        "brotliDecompress" => Box::new(brotli_decompressor::Decompressor::new(bytes, 1 << 16)),
        "gunzip" => Box::new(MultiGzDecoder::new(bytes)),
        "unzip" if bytes.starts_with(&GZIP_MAGIC) => Box::new(MultiGzDecoder::new(bytes)),
        _ => Box::new(ZlibDecoder::new(bytes)),
    };
    let mut result = Vec::new();
    reader.take(MAX_UNPACKED_BYTES as u64 + 1).read_to_end(&mut result)?;
    Ok(result)
}
