//! The three ways in which a tool hands over an input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use shim_target::MAX_INPUT_BYTES;

use crate::segment::Segment;

pub struct Input {
    /// A length word and then the bytes. Once it is agreed on, the tool writes no file.
    pub segment: Option<Segment>,
    file: Option<PathBuf>,
    buffer: Vec<u8>,
}

impl Input {
    pub fn from_file_or_stdin(file: Option<&Path>) -> Self {
        Self { segment: None, file: file.map(Path::to_owned), buffer: Vec::new() }
    }

    pub fn current(&mut self) -> Result<&[u8]> {
        if let Some(segment) = &mut self.segment {
            let (length, bytes) = segment.bytes().split_first_chunk().context("AFL++'s input segment is too small")?;
            let length = u32::from_ne_bytes(*length) as usize;
            return Ok(&bytes[..length.min(bytes.len())]);
        }
        match &self.file {
            // The tool replaces the file for each input.
            Some(path) => File::open(path)
                .map_err(Into::into)
                .and_then(|file| read_all(file, &mut self.buffer))
                .with_context(|| format!("cannot read the input {}", path.display()))?,
            // The tool rewinds the file behind stdin, and reading to its end leaves nothing buffered.
            None => read_all(io::stdin(), &mut self.buffer).context("cannot read standard input")?,
        }
        Ok(&self.buffer)
    }
}

fn read_all(source: impl Read, buffer: &mut Vec<u8>) -> Result<()> {
    buffer.clear();
    let length = source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(buffer)?;
    ensure!(length <= MAX_INPUT_BYTES, "it is longer than the limit of {MAX_INPUT_BYTES} bytes");
    Ok(())
}
