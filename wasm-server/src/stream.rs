//! A connected socket of either kind.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::address::{Address, Place};

/// A peer that takes no data for this long has stopped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Stream {
    Unix(UnixStream),
    Tcp(TcpStream),
}

macro_rules! either {
    ($stream:expr, $socket:ident => $action:expr) => {
        match $stream {
            Stream::Unix($socket) => $action,
            Stream::Tcp($socket) => $action,
        }
    };
}

impl Stream {
    pub fn connect(address: &Address) -> io::Result<Self> {
        match &address.0 {
            Place::Unix(path) => UnixStream::connect(path).map(Self::Unix),
            Place::Tcp(address) => TcpStream::connect(address).map(Self::Tcp),
        }
    }

    /// A second handle, for writing small frames without delay.
    pub fn writer(&self) -> io::Result<Self> {
        either!(self, socket => socket.set_write_timeout(Some(WRITE_TIMEOUT)))?;
        match self {
            Self::Unix(socket) => socket.try_clone().map(Self::Unix),
            Self::Tcp(socket) => socket.set_nodelay(true).and(socket.try_clone()).map(Self::Tcp),
        }
    }

    pub fn set_read_timeout(&self, limit: Duration) -> io::Result<()> {
        either!(self, socket => socket.set_read_timeout(Some(limit)))
    }

    pub fn finish_writing(&self) -> io::Result<()> {
        either!(self, socket => socket.shutdown(Shutdown::Write))
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        either!(self, socket => socket.read(buffer))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        either!(self, socket => socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
