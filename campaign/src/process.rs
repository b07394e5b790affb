//! An afl-fuzz process that leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Within the ten seconds that `docker stop` allows.
const TIME_TO_STOP: Duration = Duration::from_secs(6);

/// Dropping it stops the process.
pub(crate) struct Process {
    child: Child,
    asked_to_stop: Option<Instant>,
}

impl Process {
    /// The process also stops when the calling thread ends, if only by SIGKILL.
    pub fn spawn(command: &mut Command, core: Option<usize>) -> io::Result<Self> {
        let mut cores = CpuSet::new();
        if let Some(core) = core {
            cores.set(core)?;
        }
        let in_child = move || {
            if core.is_some() {
                sched_setaffinity(Pid::from_raw(0), &cores)?;
            }
            Ok(set_pdeathsig(Signal::SIGTERM)?)
        };
        // SAFETY: the closure only makes two system calls; it takes no lock and allocates nothing.
        unsafe { command.pre_exec(in_child) };
        Ok(Self {
            // A group of its own, so that Ctrl-C reaches only us and an exit is never a surprise.
            child: command.process_group(0).spawn()?,
            asked_to_stop: None,
        })
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    pub fn ask_to_stop(&mut self) {
        if self.asked_to_stop.is_none() && matches!(self.exit_status(), Ok(None)) {
            _ = kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
            self.asked_to_stop = Some(Instant::now());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.ask_to_stop();
        while matches!(self.exit_status(), Ok(None))
            && (self.asked_to_stop).is_some_and(|asked| asked.elapsed() < TIME_TO_STOP)
        {
            thread::sleep(Duration::from_millis(5));
        }
        _ = self.child.kill();
        if self.child.wait().is_ok_and(|status| !status.success()) {
            remove_shared_memory_of(self.child.id());
        }
    }
}

/// System V segments outlive a process that is killed.
fn remove_shared_memory_of(creator: u32) {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    for line in table.lines() {
        let columns: Vec<_> = line.split_whitespace().collect();
        // AFL++'s segments are private, which shows as key 0.
        if let ["0", id, _permissions, _size, pid, ..] = columns[..]
            && pid.parse() == Ok(creator)
            && let Ok(id) = id.parse()
        {
            // SAFETY: IPC_RMID does not use the pointer.
            unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        }
    }
}
