//! Frames: a little-endian `u32` length, then a message in postcard's format, then raw bytes.
//!
//! The two ends take turns. Once they share memory, only the length goes through a socket.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::mem;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::shared_memory::{SharedMemory, receive_descriptors, send_descriptors};
use crate::stream::Stream;

/// The largest input, and room for the message before it.
pub const MAX_FRAME_BYTES: usize = shim_target::MAX_REPLAY_BYTES + 64;
const LENGTH_BYTES: usize = size_of::<u32>();

pub struct Channel {
    reader: BufReader<Stream>,
    writer: Stream,
    memory: Option<SharedMemory>,
    patience: Duration,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

/// Shared memory, and a socket for the server's replies. With one socket for both directions, a
/// peer's reading would wake us while we wait for its answer, at two context switches a time.
pub struct Upgrade {
    memory: SharedMemory,
    replies: Stream,
}

/// The peer closed the connection between two frames.
#[derive(Debug)]
pub struct HungUp;

impl std::fmt::Display for HungUp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the connection was closed")
    }
}

impl std::error::Error for HungUp {}

impl Channel {
    pub fn new(stream: Stream, patience: Duration) -> Result<Self> {
        stream.set_read_timeout(patience)?;
        Ok(Self {
            writer: stream.writer()?,
            reader: BufReader::new(stream),
            memory: None,
            patience,
            outgoing: Vec::new(),
            incoming: Vec::new(),
        })
    }

    /// How long a frame may take to begin, and again to end.
    pub fn set_patience(&mut self, patience: Duration) -> Result<()> {
        self.patience = patience;
        Ok(self.reader.get_ref().set_read_timeout(patience)?)
    }

    pub fn send(&mut self, message: &impl Serialize, tail: &[u8]) -> Result<()> {
        self.outgoing.resize(LENGTH_BYTES, 0);
        self.outgoing = postcard::to_extend(message, mem::take(&mut self.outgoing))?;
        self.outgoing.extend_from_slice(tail);
        let length = self.outgoing.len() - LENGTH_BYTES;
        check_length(length, MAX_FRAME_BYTES)?;
        self.outgoing[..LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
        if let Some(memory) = &mut self.memory {
            memory.write(&self.outgoing[LENGTH_BYTES..])?;
            self.outgoing.truncate(LENGTH_BYTES);
        }
        Ok(self.writer.write_all(&self.outgoing)?)
    }

    /// Gives the message and its tail. A frame over `limit` is refused before it is read.
    pub fn receive<T: DeserializeOwned>(&mut self, limit: usize) -> Result<(T, &[u8])> {
        let (mut length, mut begun) = ([0; LENGTH_BYTES], None);
        if fill(&mut self.reader, self.patience)?.is_empty() {
            bail!(HungUp);
        }
        read_in_time(&mut self.reader, &mut length, self.patience, &mut begun)?;
        let length = u32::from_le_bytes(length) as usize;
        check_length(length, limit)?;
        self.incoming.resize(length, 0);
        match &self.memory {
            Some(memory) => memory.read(&mut self.incoming)?,
            None => read_in_time(&mut self.reader, &mut self.incoming, self.patience, &mut begun)?,
        }
        postcard::take_from_bytes(&self.incoming).context("a frame is malformed")
    }

    /// Sends a last message. Closing with data unread would reset the connection and might lose
    /// it, so this reads on for a moment.
    pub fn close_with(mut self, message: &impl Serialize) -> Result<()> {
        const MOMENT: Duration = Duration::from_millis(200);
        self.send(message, &[])?;
        self.hang_up();
        self.set_patience(MOMENT)?;
        let start = Instant::now();
        while start.elapsed() < MOMENT && self.reader.read(&mut [0; 4096])? > 0 {}
        Ok(())
    }

    pub fn hang_up(&self) {
        // It fails only if the connection has ended already.
        let _ = self.writer.finish_writing();
    }

    pub fn can_upgrade(&self) -> bool {
        self.unix_socket().is_ok()
    }

    fn unix_socket(&self) -> Result<&UnixStream> {
        match self.reader.get_ref() {
            Stream::Unix(socket) if self.memory.is_none() => Ok(socket),
            _ => bail!("memory can be shared only once, and only over a Unix socket"),
        }
    }

    pub fn offer_upgrade(&mut self) -> Result<Upgrade> {
        let socket = self.unix_socket()?;
        let (memory, descriptor) = SharedMemory::create(MAX_FRAME_BYTES)?;
        let (ours, theirs) = UnixStream::pair()?;
        send_descriptors(socket, [descriptor, theirs.into()])?;
        Ok(Upgrade { memory, replies: Stream::Unix(ours).writer()? })
    }

    pub fn receive_upgrade(&mut self) -> Result<Option<Upgrade>> {
        let Some([memory, replies]) = receive_descriptors(self.unix_socket()?)? else {
            return Ok(None);
        };
        Ok(Some(Upgrade { memory: SharedMemory::open(&memory)?, replies: Stream::Unix(replies.into()) }))
    }

    pub fn upgrade_as_server(&mut self, upgrade: Upgrade) {
        self.memory = Some(upgrade.memory);
        self.writer = upgrade.replies;
    }

    pub fn upgrade_as_client(&mut self, upgrade: Upgrade) -> Result<()> {
        self.memory = Some(upgrade.memory);
        self.reader = BufReader::new(upgrade.replies);
        self.set_patience(self.patience)
    }
}

fn check_length(length: usize, limit: usize) -> Result<()> {
    ensure!(length <= limit, "a frame of {length} bytes is over the limit of {limit}");
    Ok(())
}

/// Gives what has come so far, waiting if there is nothing. At the stream's end that is empty.
fn fill(reader: &mut BufReader<Stream>, patience: Duration) -> Result<&[u8]> {
    loop {
        match reader.fill_buf().map(drop) {
            Ok(()) => return Ok(reader.buffer()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => bail!("nothing came for {patience:?}"),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Reads the clock only for a frame that comes in pieces.
fn read_in_time(
    reader: &mut BufReader<Stream>,
    mut wanted: &mut [u8],
    patience: Duration,
    begun: &mut Option<Instant>,
) -> Result<()> {
    while !wanted.is_empty() {
        if reader.buffer().is_empty() {
            let taken = begun.get_or_insert_with(Instant::now).elapsed();
            ensure!(taken <= patience, "a frame took over {patience:?} to come");
        }
        let count = wanted.write(fill(reader, patience)?)?;
        ensure!(count > 0, "the connection was closed in the middle of a frame");
        reader.consume(count);
    }
    Ok(())
}
