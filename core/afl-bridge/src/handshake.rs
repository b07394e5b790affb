//! The two hellos. Only the first word of either is timed, so slow work comes after it.

use anyhow::{Result, ensure};

use crate::cmplog::Layout;
use crate::environment;
use crate::pipes::{Pipes, Stage};
use crate::session::{AflSession, Service, Shared};

mod old {
    /// "Options follow", "the map size follows" and "CmpLog is current".
    pub const HELLO: u32 = 0xC200_0001;
    pub const SHARED_INPUT: u32 = 0x0100_0000;
    pub const DICTIONARY: u32 = 0x1000_0000;
    pub const IS_REPLY: u32 = 0x8000_0000;
    pub const MAX_MAP_BYTES: usize = 8 << 20;
}

mod new {
    pub const HELLO: u32 = 0x4146_4C01;
    pub const MAP_SIZE: u32 = 0x1;
    pub const SHARED_INPUT: u32 = 0x2;
    pub const DICTIONARY: u32 = 0x800;
}

/// AFL++ explains its own error codes in terms that would mislead here, so this one is unknown to it.
const REFUSAL: u32 = 0xF800_008F | 128 << 8;

const MIN_MAP_BYTES: usize = 64;
const MAX_TOKEN_BYTES: usize = 128;
/// afl-fuzz sorts its whole dictionary again for each token that it takes.
const MAX_TOKENS: usize = 4096;
/// The old hello promises a dictionary before we know of one. AFL++ demands two bytes, and drops
/// a token that runs past the end.
const NO_TOKENS: [u8; 2] = [0xFF, 0];

/// Opens the target and greets the tool. Gives the session, and the first request.
pub fn greet(pipes: &mut Pipes, open: impl FnOnce() -> Result<Service>, shared: Shared) -> Result<(AflSession, u32)> {
    let wants_new_hello = match &shared.cmplog {
        Some(segment) => Layout::of_size(segment.len()) != Some(&Layout::UP_TO_4_10),
        None => environment::knows_new_hello(),
    };
    if wants_new_hello {
        ensure!(begin_new(pipes)?, "AFL++ did not answer the new hello");
        return finish_new(pipes, AflSession::new(open()?, shared));
    }
    let session = AflSession::new(open()?, shared);
    let map_size = announced_size(&session);
    if map_size <= old::MAX_MAP_BYTES {
        return greet_old(pipes, session);
    }
    ensure!(begin_new(pipes)?, "the coverage map needs {map_size} bytes, and over 8 MiB takes AFL++ 4.20c or later");
    finish_new(pipes, session)
}

/// Makes the tool stop at once. After the handshake, closing the pipes does that.
pub fn refuse(pipes: &mut Pipes) {
    let words: &[u32] = match pipes.stage {
        Stage::Hello => &[REFUSAL],
        Stage::Options => &[0, REFUSAL],
        Stage::Later => &[],
    };
    for &word in words {
        // A tool that has gone needs no telling.
        let _ = pipes.write(word);
    }
}

fn announced_size(session: &AflSession) -> usize {
    session.map_size().max(MIN_MAP_BYTES)
}

fn begin_new(pipes: &mut Pipes) -> Result<bool> {
    pipes.stage = Stage::Later;
    pipes.write(new::HELLO)?;
    let understood = pipes.read()? == !new::HELLO;
    if understood {
        pipes.stage = Stage::Options;
    }
    Ok(understood)
}

fn finish_new(pipes: &mut Pipes, mut session: AflSession) -> Result<(AflSession, u32)> {
    session.prepare()?;
    let map_size = u32::try_from(announced_size(&session))?;
    let dictionary = encode_dictionary(&session.dictionary());
    let mut options = new::MAP_SIZE;
    if session.has_shared_input() {
        options |= new::SHARED_INPUT;
    }
    if !dictionary.is_empty() {
        options |= new::DICTIONARY;
    }
    pipes.stage = Stage::Later;
    pipes.write(options)?;
    pipes.write(map_size)?;
    if !dictionary.is_empty() {
        send_dictionary(pipes, &dictionary)?;
    }
    pipes.write(new::HELLO)?;
    Ok((session, pipes.read()?))
}

fn greet_old(pipes: &mut Pipes, mut session: AflSession) -> Result<(AflSession, u32)> {
    let mut hello = old::HELLO | old::DICTIONARY | (announced_size(&session) as u32 - 1) << 1;
    if session.has_shared_input() {
        hello |= old::SHARED_INPUT;
    }
    pipes.stage = Stage::Later;
    pipes.write(hello)?;

    let word = pipes.read()?;
    let reply = if word & old::IS_REPLY == 0 { 0 } else { word };
    if reply & old::SHARED_INPUT == 0 {
        session.forgo_shared_input();
    }
    if reply & old::DICTIONARY != 0 {
        session.prepare()?;
        let dictionary = encode_dictionary(&session.dictionary());
        let is_empty = dictionary.is_empty();
        send_dictionary(pipes, if is_empty { &NO_TOKENS } else { &dictionary })?;
    }
    let request = if reply == 0 { word } else { pipes.read()? };
    // A tool that took no dictionary has not waited for us. Preparing only now, when it does,
    // keeps a CmpLog instance from compiling on the core where another's seeds are being timed.
    session.prepare()?;
    Ok((session, request))
}

fn send_dictionary(pipes: &mut Pipes, encoded: &[u8]) -> Result<()> {
    pipes.write(encoded.len() as u32)?;
    pipes.write_bytes(encoded)
}

fn encode_dictionary(tokens: &[Vec<u8>]) -> Vec<u8> {
    let fitting = tokens.iter().filter(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len()));
    let mut encoded = Vec::new();
    for token in fitting.take(MAX_TOKENS) {
        encoded.push(token.len() as u8);
        encoded.extend_from_slice(token);
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_that_afl_cannot_take_are_left_out() {
        let tokens = [b"ab".to_vec(), vec![], vec![1; 129], b"c".to_vec()];
        assert_eq!(encode_dictionary(&tokens), b"\x02ab\x01c");
        assert_eq!(encode_dictionary(&vec![vec![1]; 9000]).len(), 2 * 4096);
    }
}
