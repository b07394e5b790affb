//! Keeps a client's thread on that client's core. They take turns, and waking another core costs
//! more than most runs.

use std::fs;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Serialize, Deserialize)]
pub struct Placement {
    machine: String,
    core: usize,
}

impl Placement {
    /// Gives `None` unless this thread is bound to one core, as afl-fuzz's children are.
    pub fn of_this_thread() -> Option<Self> {
        let allowed = sched_getaffinity(THIS_THREAD).ok()?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let core = cores.next().filter(|_| cores.next().is_none())?;
        Some(Self { machine: machine()?, core })
    }

    /// Binds this thread to the same core, if it is on this machine and we may use it.
    pub fn follow(&self) {
        let mut cores = CpuSet::new();
        if machine().as_ref() == Some(&self.machine)
            && let Err(error) = cores.set(self.core).and_then(|()| sched_setaffinity(THIS_THREAD, &cores))
        {
            tracing::warn!("cannot join a client on core {}, so it will run slowly: {error}", self.core);
        }
    }
}

/// Keeps this thread from taking the core the moment it is woken. The waker is about to sleep, and
/// would need another turn only to get that far.
pub fn wait_for_turns() {
    // SAFETY: the call only reads the parameters. If it fails, we are merely slower.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
}

/// Containers share this with their host, as they do the numbers of the cores.
fn machine() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}
