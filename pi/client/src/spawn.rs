//! Starts a child that cannot outlive this process, even if AFL++ kills us without warning.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::thread;

pub struct TiedChild {
    pub child: Child,
    /// Linux kills the child when the thread that started it ends, so a thread waits on this.
    _parent_thread: mpsc::Sender<()>,
}

impl TiedChild {
    /// The child inherits `shared_fd`, under the same number.
    pub fn spawn(mut command: Command, shared_fd: RawFd) -> io::Result<Self> {
        let parent = nix::unistd::getpid().as_raw();
        // SAFETY: between fork and exec this makes only system calls, which are async-signal-safe.
        unsafe {
            command.pre_exec(move || {
                let tied = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0
                    && libc::getppid() == parent
                    && libc::fcntl(shared_fd, libc::F_SETFD, 0) == 0;
                tied.then_some(()).ok_or_else(io::Error::last_os_error)
            });
        }
        // Ctrl-C is for us. We may still want the child while we wind up.
        command.process_group(0);
        let (spawned, child) = mpsc::channel();
        let (parent_thread, until_dropped) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let _ = spawned.send(command.spawn());
            drop(command);
            let _ = until_dropped.recv();
        })?;
        Ok(Self { child: child.recv().map_err(io::Error::other)??, _parent_thread: parent_thread })
    }
}

impl Drop for TiedChild {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// serialport's ports give only a raw descriptor.
pub fn borrow(port: &serialport::TTYPort) -> BorrowedFd<'_> {
    // SAFETY: the port keeps its descriptor open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(port.as_raw_fd()) }
}
