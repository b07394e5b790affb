//! The two pipes to the tool, which carry 4-byte words in host order.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::Result;

use crate::system;

const FROM_TOOL: i32 = 198;
const TO_TOOL: i32 = 199;

/// The tool has gone, which is how every session ends.
#[derive(Debug)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("AFL++ closed its pipes")
    }
}

impl std::error::Error for Closed {}

/// What the tool expects next, which decides how to tell it of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Hello,
    Options,
    Later,
}

pub struct Pipes {
    from_tool: File,
    to_tool: File,
    held: Option<u32>,
    pub stage: Stage,
}

impl Pipes {
    pub fn are_open() -> bool {
        [FROM_TOOL, TO_TOOL].iter().all(|fd| Path::new(&format!("/proc/self/fd/{fd}")).exists())
    }

    pub fn inherited() -> Option<Self> {
        Some(Self {
            from_tool: system::take_inherited(FROM_TOOL)?,
            to_tool: system::take_inherited(TO_TOOL)?,
            held: None,
            stage: Stage::Hello,
        })
    }

    pub fn read(&mut self) -> Result<u32> {
        let mut word = [0; 4];
        self.from_tool.read_exact(&mut word).map_err(explain)?;
        Ok(u32::from_ne_bytes(word))
    }

    pub fn write(&mut self, word: u32) -> Result<()> {
        match self.held.take() {
            Some(held) => self.write_bytes([held, word].map(u32::to_ne_bytes).as_flattened()),
            None => self.write_bytes(&word.to_ne_bytes()),
        }
    }

    /// Keeps a word back until the next [`Pipes::write`] or [`Pipes::flush`], so that the tool wakes once for both.
    pub fn hold(&mut self, word: u32) {
        self.held = Some(word);
    }

    pub fn flush(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |word| self.write(word))
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.to_tool.write_all(bytes).map_err(explain)
    }

    pub fn requests(&self) -> BorrowedFd<'_> {
        self.from_tool.as_fd()
    }
}

#[cold]
fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot use the pipes to AFL++"),
    }
}
