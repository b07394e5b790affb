//! Keeping a campaign's afl-fuzz instances running.

use std::fs::File;
use std::ops::ControlFlow;
use std::process::{ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tracing::{debug, warn};

use crate::afl::{Member, Plan};
use crate::cores::Cores;
use crate::live::Listener;
use crate::log::Log;
use crate::process::Process;
use crate::{Folder, Instance};

const TICK: Duration = Duration::from_millis(50);

/// An instance that fails this often, each time sooner than [`HEALTHY_AFTER`], will not get better.
const MOST_FAILURES: u32 = 3;
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

/// The instances of a killed `afl-shim fuzz` take a moment to notice and stop.
const WAIT_FOR_PREDECESSOR: Duration = Duration::from_secs(5);

/// Runs the plan until every instance has finished or `watch`, called many times a second, breaks.
///
/// Instances that die are restarted. None is left running on return.
pub fn supervise(folder: &Folder, plan: &Plan, mut watch: impl FnMut() -> Result<ControlFlow<()>>) -> Result<()> {
    let mut workers =
        (plan.members.iter()).map(|member| Worker::hire(folder, plan, member)).collect::<Result<Vec<_>>>()?;
    let cores = (plan.chooses_cores()).then(|| Cores::choose(folder, workers.len())).transpose()?;
    let started = Instant::now();
    for (index, worker) in workers.iter_mut().enumerate() {
        worker.core = cores.as_ref().map(|cores| cores.numbers[index]);
        worker.start(plan.seconds)?;
    }
    while workers.iter().any(|worker| worker.session.is_some()) && watch()?.is_continue() {
        sleep(TICK);
        let elapsed = started.elapsed().as_secs();
        let seconds_left = plan.seconds.map(|all| all.saturating_sub(elapsed));
        for worker in &mut workers {
            worker.tend(seconds_left)?;
        }
    }
    for session in workers.iter_mut().flat_map(|worker| &mut worker.session) {
        session.process.ask_to_stop();
    }
    Ok(())
}

/// One instance, through all its restarts.
struct Worker<'a> {
    /// First, so that the process ends before the lock is given up.
    session: Option<Session>,
    folder: &'a Folder,
    plan: &'a Plan,
    member: &'a Member,
    instance: Instance,
    log: Log,
    core: Option<usize>,
    failures: u32,
    _lock: File,
}

/// One life of its afl-fuzz.
struct Session {
    process: Process,
    listener: Option<Listener>,
    started: Instant,
}

impl<'a> Worker<'a> {
    fn hire(folder: &'a Folder, plan: &'a Plan, member: &'a Member) -> Result<Self> {
        let instance = Instance::at(folder.path().join(&member.name));
        let in_use = || format!("{} is in use by another fuzzer", instance.path().display());
        let lock = folder.try_lock(&format!("instance-{}", member.name))?;
        let lock = lock.with_context(in_use)?;
        let asked = Instant::now();
        while instance.is_busy()? {
            ensure!(asked.elapsed() < WAIT_FOR_PREDECESSOR, in_use());
            sleep(TICK);
        }
        Ok(Self {
            session: None,
            folder,
            plan,
            member,
            instance,
            log: Log::open(folder, &member.name)?,
            core: None,
            failures: 0,
            _lock: lock,
        })
    }

    fn start(&mut self, seconds: Option<u64>) -> Result<()> {
        let resuming = self.instance.make_ready(&self.folder.seeds_path())?;
        let mut command = (self.plan).command(self.folder, self.member, resuming, seconds);
        let listener = Listener::attach(&mut command);
        let log = self.log.begin()?;
        command.stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log);
        debug!("starting on core {:?}: {command:?}", self.core);
        let process = Process::spawn(&mut command, self.core)
            .with_context(|| format!("cannot start {}", self.plan.afl_fuzz.display()))?;
        self.session = Some(Session { process, listener, started: Instant::now() });
        Ok(())
    }

    fn tend(&mut self, seconds_left: Option<u64>) -> Result<()> {
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        let Some(status) = session.process.exit_status()? else {
            if let Some(listener) = &session.listener {
                listener.save_latest(&self.instance)?;
            }
            return self.log.rotate_if_large();
        };
        if session.started.elapsed() > HEALTHY_AFTER {
            self.failures = 0;
        }
        self.session = None;
        if status.success() {
            return Ok(());
        }
        if let Some(error) = self.instance.shim_error() {
            // The target is broken, which no restart mends.
            bail!("{error}");
        }
        self.restart(status, seconds_left)
    }

    fn restart(&mut self, status: ExitStatus, seconds_left: Option<u64>) -> Result<()> {
        let complaint = self.log.last_complaint();
        // Only failures of its own count: being killed says nothing about its next life.
        self.failures += u32::from(!was_killed(status));
        let reason = complaint.unwrap_or_else(|| status.to_string());
        let (name, log) = (&self.member.name, self.log.path().display());
        if self.failures >= MOST_FAILURES || (self.failures > 0 && seconds_left == Some(0)) {
            bail!("afl-fuzz stopped: {reason} (see {log})");
        }
        if seconds_left == Some(0) {
            return Ok(());
        }
        if was_killed(status) || self.instance.path().join("fuzzer_stats").exists() {
            warn!("restarting instance {name}, which stopped: {reason} (see {log})");
        }
        self.start(seconds_left)
    }
}

fn was_killed(status: ExitStatus) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL)
}
