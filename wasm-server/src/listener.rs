//! The listening socket.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::address::{Address, Place};
use crate::stream::Stream;

pub struct Listener {
    socket: Socket,
    address: Address,
}

enum Socket {
    Unix(UnixListener),
    Tcp(TcpListener),
}

impl Listener {
    pub fn bind(address: &Address) -> Result<Self> {
        let bind = || match &address.0 {
            Place::Unix(path) => {
                remove_if_stale(path)?;
                anyhow::Ok((Socket::Unix(UnixListener::bind(path)?), address.clone()))
            }
            Place::Tcp(wanted) => {
                let socket = TcpListener::bind(wanted)?;
                let address = Address(Place::Tcp(socket.local_addr()?));
                Ok((Socket::Tcp(socket), address))
            }
        };
        let (socket, address) = bind().with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { socket, address })
    }

    /// With the port that the system chose, if port 0 was asked for.
    pub fn address(&self) -> &Address {
        &self.address
    }

    pub(super) fn accept(&self) -> io::Result<Stream> {
        Ok(match &self.socket {
            Socket::Unix(socket) => Stream::Unix(socket.accept()?.0),
            Socket::Tcp(socket) => Stream::Tcp(socket.accept()?.0),
        })
    }

    /// Removes a Unix socket's file. One that stays does no harm: the next server replaces it.
    pub fn remove_file(&self) {
        if let Place::Unix(path) = &self.address.0 {
            let _ = fs::remove_file(path);
        }
    }
}

/// A server that was killed leaves its socket behind.
fn remove_if_stale(path: &Path) -> Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    ensure!(metadata.file_type().is_socket(), "that is an existing file, not a socket");
    match UnixStream::connect(path) {
        Ok(_) => anyhow::bail!("another server is listening there"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) => Err(error.into()),
    }
}
