//! The process that AFL++ kills on a timeout, in our place.
//!
//! It is this binary again, asleep on one end of a socket pair. It exits when our end closes, so it
//! cannot outlive us, and our end reads as closed once it has been killed.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use shim_target::Interrupter;

use crate::system;

const ARGUMENT: &str = "--be-killed-on-afl-timeouts";
const INTERRUPT_AGAIN_AFTER: Duration = Duration::from_millis(2);

/// Never returns if this process was started as a decoy. Call it first thing in `main`.
pub fn act_as_decoy_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|first| first == ARGUMENT) {
        system::restore_default_signals();
        let mut output = io::stdout();
        // Any failure here means that the shim has gone.
        let _ = output
            .write_all(b"\n")
            .and_then(|()| output.flush())
            .and_then(|()| io::copy(&mut io::stdin(), &mut io::sink()));
        process::exit(0);
    }
}

pub struct Decoy {
    child: Child,
    link: Arc<Link>,
    watcher: Option<JoinHandle<()>>,
}

struct Link {
    socket: UnixStream,
    killed: AtomicBool,
    retired: AtomicBool,
}

impl Decoy {
    /// From the decoy's death until this value is dropped, any run is interrupted.
    pub fn start(interrupt: Interrupter) -> Result<Self> {
        Self::spawn(interrupt).context("cannot start the process that AFL++ kills on a timeout")
    }

    fn spawn(interrupt: Interrupter) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // This path still works when the binary has been replaced by a new build.
        let child = Command::new("/proc/self/exe")
            .arg0("afl-shim")
            .arg(ARGUMENT)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        let link = Arc::new(Link { socket, killed: AtomicBool::new(false), retired: AtomicBool::new(false) });
        let mut decoy = Self { child, link: Arc::clone(&link), watcher: None };
        // Its start-up must not take time from a timed run.
        (&link.socket).read_exact(&mut [0])?;
        let watcher = thread::Builder::new().name("decoy-watcher".into());
        decoy.watcher = Some(watcher.spawn(move || link.watch(&interrupt))?);
        Ok(decoy)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn was_killed(&self) -> bool {
        self.link.killed.load(Ordering::Acquire)
    }

    /// Ends the decoy, if it still lives. No run that starts later is interrupted on its account.
    pub fn stop_interrupting(&mut self) {
        self.link.retired.store(true, Ordering::Release);
        let _ = self.child.kill();
        if let Some(watcher) = self.watcher.take() {
            watcher.thread().unpark();
            let _ = watcher.join();
        }
    }

    /// Also returns when `requests` becomes readable, as it does when the tool has gone.
    pub fn wait_until_killed(&self, requests: BorrowedFd<'_>) -> Result<()> {
        let mut watched = [self.link.socket.as_fd(), requests].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        loop {
            match poll(&mut watched, PollTimeout::NONE) {
                Err(Errno::EINTR) => {}
                result => return result.map(drop).context("cannot wait for AFL++'s timeout"),
            }
        }
    }
}

impl Link {
    fn watch(&self, interrupt: &Interrupter) {
        // Nothing more is ever sent, so however this ends, the decoy is gone.
        let _ = (&self.socket).read_exact(&mut [0]);
        self.killed.store(true, Ordering::Release);
        // Repeated, since an interrupt that comes just before its run has begun does nothing.
        while !self.retired.load(Ordering::Acquire) {
            interrupt();
            thread::park_timeout(INTERRUPT_AGAIN_AFTER);
        }
    }
}

impl Drop for Decoy {
    /// Reaps only now: until then no other process can get the pid that the tool may signal.
    fn drop(&mut self) {
        self.stop_interrupting();
        let _ = self.child.wait();
    }
}
