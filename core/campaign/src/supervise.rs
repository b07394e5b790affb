//! Keeping a campaign's afl-fuzz instances running.

use std::collections::HashSet;
use std::fs::File;
use std::ops::ControlFlow;
use std::process::{ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use findings::{Folder, Instance, queue};
use tracing::{debug, warn};

use crate::afl::{InstanceSpec, LaunchPlan};
use crate::aliases::Aliases;
use crate::cores::Cores;
use crate::live::StatsListener;
use crate::log::Log;
use crate::process::Process;

const TICK: Duration = Duration::from_millis(50);

/// An instance that fails this often, each time sooner than [`HEALTHY_AFTER`], will not get better.
const MOST_FAILURES: u32 = 3;
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

/// The instances of a killed `afl-shim fuzz` take a moment to notice and stop.
const WAIT_FOR_PREDECESSOR: Duration = Duration::from_secs(5);

/// Runs the plan until every instance has finished or `watch`, called many times a second, breaks.
///
/// Instances that die are restarted. None is left running on return. The plan's seconds count for
/// each instance from when it has started and tried its seeds.
pub fn supervise(folder: &Folder, plan: &LaunchPlan, mut watch: impl FnMut() -> Result<ControlFlow<()>>) -> Result<()> {
    let mut workers =
        (plan.members.iter()).map(|member| Worker::claim_instance(folder, plan, member)).collect::<Result<Vec<_>>>()?;
    let cores = (plan.chooses_cores()).then(|| Cores::choose(folder, workers.len())).transpose()?;
    for (index, worker) in workers.iter_mut().enumerate() {
        worker.core = cores.as_ref().map(|cores| cores.numbers[index]);
        worker.start()?;
    }
    let mut warnings = HashSet::new();
    while workers.iter().any(|worker| worker.session.is_some()) && watch()?.is_continue() {
        sleep(TICK);
        for worker in &mut workers {
            for warning in worker.instance.shim_warnings() {
                if warnings.insert(warning.clone()) {
                    warn!("{warning}");
                }
            }
            worker.restart_if_dead()?;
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
    session: Option<RunningFuzzer>,
    folder: &'a Folder,
    plan: &'a LaunchPlan,
    member: &'a InstanceSpec,
    instance: Instance,
    log: Log,
    core: Option<usize>,
    failures: u32,
    /// When it first got past its start-up.
    fuzzing_since: Option<Instant>,
    _lock: File,
}

/// One life of its afl-fuzz.
struct RunningFuzzer {
    process: Process,
    listener: Option<StatsListener>,
    started: Instant,
    /// afl-fuzz first rewrites its figures when it begins to fuzz.
    old_stats_written: Option<SystemTime>,
    _aliases: Aliases,
}

impl<'a> Worker<'a> {
    fn claim_instance(folder: &'a Folder, plan: &'a LaunchPlan, member: &'a InstanceSpec) -> Result<Self> {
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
            fuzzing_since: None,
            _lock: lock,
        })
    }

    /// afl-fuzz's own `-V` is not enough. It looks at the clock only every so many runs, which is
    /// seconds apart once runs slow down, and newer versions do not count the time for syncing.
    fn time_left(&self) -> Option<Duration> {
        let spent = self.fuzzing_since.map_or(Duration::ZERO, |since| since.elapsed());
        self.plan.seconds.map(|seconds| Duration::from_secs(seconds).saturating_sub(spent))
    }

    fn is_out_of_time(&self) -> bool {
        self.fuzzing_since.is_some() && self.time_left() == Some(Duration::ZERO)
    }

    fn start(&mut self) -> Result<()> {
        let resuming = self.instance.make_ready(&self.folder.seeds_path())?;
        // afl-fuzz reads the others' queues too, whether or not they are at work.
        for other in self.folder.instances()? {
            queue::set_aside_all_but_files(other.path())?;
        }
        let seconds = self.time_left().map(|left| left.as_secs_f64().ceil() as u64);
        let mut aliases = Aliases::default();
        let mut command = self.plan.command(self.folder, self.member, resuming, seconds, &mut aliases)?;
        let old_stats_written = self.instance.stats_written();
        let listener = StatsListener::attach(&mut command);
        let log = self.log.begin()?;
        command.stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log);
        debug!("starting on core {:?}: {command:?}", self.core);
        let process = Process::spawn(&mut command, self.core)
            .with_context(|| format!("cannot start {}", self.plan.afl_fuzz.display()))?;
        self.session =
            Some(RunningFuzzer { process, listener, started: Instant::now(), old_stats_written, _aliases: aliases });
        Ok(())
    }

    fn restart_if_dead(&mut self) -> Result<()> {
        let is_out_of_time = self.is_out_of_time();
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        if self.fuzzing_since.is_none() && self.instance.stats_written() != session.old_stats_written {
            self.fuzzing_since = Some(Instant::now());
        }
        let Some(status) = session.process.exit_status()? else {
            if is_out_of_time {
                session.process.ask_to_stop();
            }
            if let Some(listener) = &session.listener {
                listener.save_latest(&self.instance)?;
            }
            return self.log.rotate_if_large();
        };
        if session.started.elapsed() > HEALTHY_AFTER {
            self.failures = 0;
        }
        let was_asked_to_stop = session.process.was_asked_to_stop();
        self.session = None;
        if status.success() {
            return Ok(());
        }
        if let Some(error) = self.instance.shim_error() {
            // The target is broken, which no restart mends.
            bail!("{error}");
        }
        if was_asked_to_stop { Ok(()) } else { self.restart(status) }
    }

    fn restart(&mut self, status: ExitStatus) -> Result<()> {
        let complaint = self.log.last_complaint();
        // Only failures of its own count: being killed says nothing about its next life.
        self.failures += u32::from(!was_killed(status));
        let reason = complaint.unwrap_or_else(|| status.to_string());
        let (name, log) = (&self.member.name, self.log.path().display());
        if self.failures >= MOST_FAILURES || (self.failures > 0 && self.is_out_of_time()) {
            bail!("afl-fuzz stopped: {reason} (see {log})");
        }
        if self.is_out_of_time() {
            return Ok(());
        }
        if was_killed(status) || self.instance.stats_written().is_some() {
            warn!("restarting instance {name}, which stopped: {reason} (see {log})");
        }
        self.start()
    }
}

fn was_killed(status: ExitStatus) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL)
}
