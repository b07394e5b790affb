//! Memory that the server shares with one client, and passing it over a Unix socket.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::ptr;

use anyhow::{Result, ensure};
use memmap2::MmapRaw;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// Bytes are only copied in and out, so a peer that writes out of turn can garble nothing but
/// its own frames.
pub struct SharedMemory(MmapRaw);

impl SharedMemory {
    /// Gives the memory, and the descriptor for the peer.
    pub fn create(bytes: usize) -> Result<(Self, OwnedFd)> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let file = File::from(memfd_create("wasm-server", flags)?);
        file.set_len(bytes as u64)?;
        // A client that shrank it would kill the whole server by SIGBUS.
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
        fcntl(&file, FcntlArg::F_ADD_SEALS(seals))?;
        Ok((Self(MmapRaw::map_raw(&file)?), file.into()))
    }

    pub fn open(descriptor: &OwnedFd) -> Result<Self> {
        Ok(Self(MmapRaw::map_raw(descriptor)?))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(bytes.len() <= self.0.len(), "a frame does not fit the shared memory");
        // SAFETY: the mapping is long enough, and no reference points into it.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        ensure!(bytes.len() <= self.0.len(), "a frame does not fit the shared memory");
        // SAFETY: as in `write`, and any bytes are valid.
        unsafe { ptr::copy_nonoverlapping(self.0.as_ptr(), bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }
}

/// Sends one byte that carries the descriptors.
pub fn send_descriptors(socket: &UnixStream, descriptors: [OwnedFd; 2]) -> Result<()> {
    let raw = descriptors.each_ref().map(AsRawFd::as_raw_fd);
    let rights = [ControlMessage::ScmRights(&raw)];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

/// Gives `None` if only the byte came, as it does through a forwarder such as ssh.
pub fn receive_descriptors(socket: &UnixStream) -> Result<Option<[OwnedFd; 2]>> {
    let (mut byte, mut control) = ([0], nix::cmsg_space!([RawFd; 2]));
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut control), flags)?;
    let mut descriptors = Vec::new();
    for control in message.cmsgs().into_iter().flatten() {
        if let ControlMessageOwned::ScmRights(raw) = control {
            // SAFETY: the kernel has just opened these for us, so nothing else owns them.
            descriptors.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok(descriptors.try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_sees_the_memory_and_cannot_shrink_it() {
        let (mut ours, descriptor) = SharedMemory::create(4).unwrap();
        ours.write(b"abcd").unwrap();
        let mut seen = [0; 4];
        SharedMemory::open(&descriptor).unwrap().read(&mut seen).unwrap();
        assert_eq!(&seen, b"abcd");
        assert!(ours.write(b"abcde").is_err());
        assert!(File::from(descriptor).set_len(0).is_err());
    }
}
