//! The process-level calls that have no safe wrapper.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use nix::errno::Errno;
use nix::unistd::Pid;

/// Takes over an inherited descriptor and keeps it from our children. Gives `None` if it is not
/// open, or was taken or opened by this process.
pub fn take_inherited(fd: RawFd) -> Option<File> {
    // SAFETY: these calls touch only the descriptor's flags, and fail if it is closed. Whatever
    // Rust opens is close-on-exec, so a descriptor without that flag has no owner yet.
    unsafe {
        let unowned = libc::fcntl(fd, libc::F_GETFD) == 0 && libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0;
        unowned.then(|| File::from_raw_fd(fd))
    }
}

/// Duplicates another process's descriptor, which takes the right to trace that process.
pub fn copy_descriptor(process: Pid, fd: RawFd) -> io::Result<File> {
    // SAFETY: neither call takes a pointer, and each gives a new descriptor that has no other owner.
    unsafe {
        let process =
            File::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0))? as RawFd);
        let copy = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0))?;
        Ok(File::from_raw_fd(copy as RawFd))
    }
}

/// Gives every standard signal its default action, and unblocks it.
pub fn restore_default_signals() {
    for signal in 1..32 {
        // SAFETY: the default action runs none of our code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // Unblocking fails only for an invalid `how`.
    let _ = nix::sys::signal::SigSet::all().thread_unblock();
}
