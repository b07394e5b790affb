//! AFL++'s shared memory: System V segments, or POSIX ones in its `USEMMAP` builds.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::{env, io, ptr, slice};

use anyhow::{Context, Result};
use memmap2::MmapRaw;
use nix::fcntl::OFlag;
use nix::sys::mman::shm_open;
use nix::sys::stat::Mode;
use nix::unistd::getppid;

/// One attached segment. The tool touches it only between a status and the next request, and we
/// only between a request and its status, so a slice must not be held past the status.
pub struct Segment {
    start: *mut u8,
    len: usize,
    posix: Option<MmapRaw>,
}

impl Segment {
    /// Attaches the segment that `variable` names, if it is set.
    pub fn named_by(variable: &str) -> Result<Option<Self>> {
        let Some(name) = env::var_os(variable) else {
            return Ok(None);
        };
        Self::attach(&name.to_string_lossy())
            .map(Some)
            .with_context(|| format!("cannot attach AFL++'s shared memory, {variable}={name:?}"))
    }

    fn attach(name: &str) -> Result<Self> {
        if name.starts_with('/') {
            let file = File::from(shm_open(name, OFlag::O_RDWR, Mode::empty())?);
            let mapping = MmapRaw::map_raw(&file)?;
            Ok(Self { start: mapping.as_mut_ptr(), len: mapping.len(), posix: Some(mapping) })
        } else {
            Ok(Self::attach_system_v(name.parse()?)?)
        }
    }

    fn attach_system_v(id: i32) -> io::Result<Self> {
        let mut status = MaybeUninit::<libc::shmid_ds>::uninit();
        // SAFETY: `status` has room for the answer, and is read only after the kernel filled it.
        let len = unsafe {
            if libc::shmctl(id, libc::IPC_STAT, status.as_mut_ptr()) != 0 {
                return Err(io::Error::last_os_error());
            }
            status.assume_init().shm_segsz
        };
        // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
        let start = unsafe { libc::shmat(id, ptr::null(), 0) };
        if start as isize == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start.cast(), len, posix: None })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the range stays mapped while `self` lives, and the tool is waiting for us.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if self.posix.is_none() {
            // SAFETY: `start` came from `shmat`, and no slice of it outlives `self`.
            unsafe { libc::shmdt(self.start.cast()) };
        }
    }
}

/// Has afl-fuzz's System V segments go with the last process that uses them, however that ends.
///
/// Linux lets a segment that is marked for removal be attached for as long as it exists. afl-fuzz
/// stays attached, so the shims that it starts later find theirs too.
pub fn free_with_last_user() {
    // Not only the segments that we are told of: the CmpLog shim starts much later.
    let mappings = fs::read_to_string(format!("/proc/{}/maps", getppid())).unwrap_or_default();
    for line in mappings.lines() {
        // A private segment has the key 0, and its id stands in the place of an inode number.
        if let [_range, _permissions, _offset, _device, id, "/SYSV00000000", ..] =
            line.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(id) = id.parse()
        {
            // SAFETY: IPC_RMID does not use the pointer.
            unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_posix_segment_is_shared_at_its_real_size() {
        let name = format!("/afl-bridge-test-{}", std::process::id());
        let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
        let file = File::from(shm_open(name.as_str(), flags, Mode::S_IRWXU).unwrap());
        file.set_len(300).unwrap();
        let (ours, theirs) = (Segment::attach(&name), Segment::attach(&name));
        nix::sys::mman::shm_unlink(name.as_str()).unwrap();

        ours.unwrap().bytes()[299] = 7;
        assert_eq!(theirs.unwrap().bytes()[298..], [0, 7]);
    }

    #[test]
    fn a_bad_name_is_an_error() {
        for name in ["", "words", "-1", "/afl-bridge-test-absent"] {
            assert!(Segment::attach(name).is_err(), "{name}");
        }
    }
}
