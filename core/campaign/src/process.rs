//! An afl-fuzz process that leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use findings::files;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Told to stop, afl-fuzz ends its main shim, but goes on waiting for a CmpLog shim or a screener
/// that is compiling or in a long run. After this long we end those.
const TIME_FOR_CHILDREN: Duration = Duration::from_millis(200);

/// All that is left to afl-fuzz by then is to write its figures.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

/// Dropping it stops the process.
pub struct Process {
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

    /// Never waits. Call it again and again: it gets more forceful with time.
    pub fn ask_to_stop(&mut self) {
        if !matches!(self.exit_status(), Ok(None)) {
            return;
        }
        match self.asked_to_stop.map(|asked| asked.elapsed()) {
            None => {
                _ = kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
                self.asked_to_stop = Some(Instant::now());
            }
            Some(waited) if waited > TIME_TO_STOP => _ = self.child.kill(),
            Some(waited) if waited > TIME_FOR_CHILDREN => kill_shims_of(self.child.id()),
            Some(_) => {}
        }
    }

    pub fn was_asked_to_stop(&self) -> bool {
        self.asked_to_stop.is_some()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        while matches!(self.exit_status(), Ok(None)) {
            self.ask_to_stop();
            thread::sleep(Duration::from_millis(10));
        }
        _ = self.child.kill();
        if self.child.wait().is_ok_and(|status| !status.success()) {
            remove_shared_memory_of(self.child.id());
        }
    }
}

/// Only its children that run our own program: a script that wraps afl-fuzz has afl-fuzz for a child.
fn kill_shims_of(parent: u32) {
    let program = |process: &Path| fs::read_link(process.join("exe")).ok();
    let Some(shim) = program(Path::new("/proc/self")) else { return };
    let parent_line = format!("\nPPid:\t{parent}\n");
    for process in files::entries(Path::new("/proc")).unwrap_or_default() {
        if let Ok(pid) = files::name_of(&process).parse()
            && program(&process).as_ref() == Some(&shim)
            && fs::read_to_string(process.join("status")).is_ok_and(|status| status.contains(&parent_line))
        {
            _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

/// The System V segments of an afl-fuzz that is killed before its first shim starts would stay for good.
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
