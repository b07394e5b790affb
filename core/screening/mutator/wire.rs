//! What the custom mutator and the screener say to each other. Both come from one binary, so there
//! is no version. A message is a tag byte, a 32-bit length, and that many bytes.

use std::io::{self, Read, Write};

/// Makes the shim a screener. It holds a seed and the longest input allowed, with a space between.
pub const SCREENER_VARIABLE: &str = "__SHIM_SCREENER";

/// To the screener: the path of a new queue entry. Not answered.
pub const ENTRY: u8 = 1;
/// To the screener: afl-fuzz starts our stage on this input. Not answered.
pub const STAGE: u8 = 2;
/// To the screener: one turn. The answer is an input for afl-fuzz to run, or nothing if the stage is over.
pub const TURN: u8 = 3;
/// From the screener: an answer; and once at the start, that it is ready.
pub const ANSWER: u8 = 4;
/// From the screener, at the start: this kind of target is not screened.
pub const DECLINED: u8 = 5;

/// An input, or a path.
const LONGEST_MESSAGE: usize = 2 << 20;

pub fn send(mut to: impl Write, tag: u8, body: &[u8]) -> io::Result<()> {
    to.write_all(&[&[tag][..], &(body.len() as u32).to_le_bytes(), body].concat())
}

/// Gives the tag.
pub fn receive(mut from: impl Read, body: &mut Vec<u8>) -> io::Result<u8> {
    let mut header = [0; 5];
    from.read_exact(&mut header)?;
    let [tag, length @ ..] = header;
    let length = u32::from_le_bytes(length) as usize;
    if length > LONGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    body.resize(length, 0);
    from.read_exact(body)?;
    Ok(tag)
}
