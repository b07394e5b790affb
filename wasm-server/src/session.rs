//! One instance, set up and ready for input after input.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use shim_target::{ComparisonSink, Crash, Outcome, RAN_BYTE, Seen};

use crate::engine::{Build, Cause, Guest, Stop};
use crate::harness::{Ending, Interpreter, Program, Value};
use crate::instrument::comparisons;
use crate::instrument::layout::GROWTH_REFUSED;
use crate::state::{Clock, Snapshot, counters, coverage};
use crate::verdict::judge;
use crate::{Options, sanitizer};

/// Set-up may take this long, or ten times an input's limit if that is more.
const SETUP_LIMIT: Duration = Duration::from_secs(10);

pub struct Session {
    pub build: Arc<Build>,
    guest: Box<dyn Guest + Send>,
    interpreter: Interpreter,
    snapshot: Snapshot,
    /// Whether an input has run since the state was that of the snapshot.
    is_used: bool,
    /// Of the latest run. Kept here, since a reset clears the instance's own.
    pub output: Vec<u8>,
    /// Of the latest run that passed the time limit.
    pub stopped: Stopped,
}

/// How far a run had got when it was stopped.
#[derive(Clone, Debug, Default)]
pub struct Stopped {
    /// The offsets of the calls in progress, innermost first.
    pub stack: Vec<u32>,
    /// How often each edge was taken.
    pub counts: Vec<u32>,
}

/// A memory check failed before the first input.
#[derive(Debug)]
pub struct SetupFault(pub Box<Crash>);

impl std::fmt::Display for SetupFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Crash { kind, message, stack, .. } = &*self.0;
        write!(f, "{}: {message}", kind.name())?;
        stack
            .first()
            .map_or(Ok(()), |frame| write!(f, ", in function {} at offset {:#x}", frame.function, frame.offset))
    }
}

impl std::error::Error for SetupFault {}

impl Session {
    pub fn start(build: Arc<Build>, program: &Program, options: &Options, clock: &Clock) -> Result<Self> {
        let mut guest = build.instantiate(clock.handle()).context("cannot instantiate the module")?;
        sanitizer::shadow::prepare(&mut *guest);
        let mut interpreter = Interpreter::new(program);
        let setup_limit = SETUP_LIMIT.max(Duration::from_millis(options.timeout_ms).saturating_mul(10));
        clock.watch(&mut *guest);
        let limit = clock.set_limit(setup_limit);
        let ending = clock.time(&mut *guest, |guest| interpreter.set_up(program, guest));
        clock.set_limit(limit);
        if let Err((step, ending)) = ending {
            let ending = sanitizer::explain(&mut *guest, ending);
            if matches!(&ending, Ending::Stopped(Stop { cause: Cause::Fault(fault), .. }) if fault.kind.is_sanitizers())
            {
                let Outcome::Crash(crash) = judge(&mut *guest, program, options, step, ending)? else {
                    bail!("set-up failed at {step}");
                };
                return Err(anyhow!(SetupFault(crash)).context(format!("set-up failed at {step}")));
            }
            return Err(explain_failed_setup(&mut *guest, step, ending, setup_limit));
        }

        let scratch = &mut guest.host().scratch;
        scratch.counters().fill(0);
        scratch.take_log(|_| {});
        let snapshot = Snapshot::take(&mut *guest)?;
        Ok(Self {
            build,
            guest,
            interpreter,
            snapshot,
            is_used: false,
            output: Vec::new(),
            stopped: Stopped::default(),
        })
    }

    pub fn largest_memory(&self) -> usize {
        self.snapshot.largest_memory()
    }

    pub fn results(&self) -> &[Value] {
        &self.interpreter.results
    }

    pub fn distances(&self) -> &[f64] {
        &self.interpreter.distances
    }

    pub fn guest(&mut self) -> &mut dyn Guest {
        &mut *self.guest
    }

    /// Goes back to the state that set-up left. False if only a fresh instance can.
    pub fn reset(&mut self) -> Result<bool> {
        if self.is_used {
            if self.build.instrumented.plan.untouched || !self.snapshot.can_restore(&mut *self.guest) {
                return Ok(false);
            }
            self.snapshot.restore(&mut *self.guest)?;
            self.is_used = false;
        }
        Ok(true)
    }

    /// Runs an input in whatever state the instance is in. Follow it with [`Session::publish`] or
    /// [`Session::has_news`], which clear the counters.
    pub fn feed(&mut self, program: &Program, options: &Options, clock: &Clock, input: &[u8]) -> Result<Outcome> {
        self.is_used = true;
        let guest = &mut *self.guest;
        guest.host().imports.begin_run(input);
        let outcome = match clock.time(guest, |guest| self.interpreter.feed(program, guest, input)) {
            Ok(()) => Outcome::Ok,
            Err((action, ending)) => match sanitizer::explain(guest, *ending) {
                Ending::Stopped(Stop { cause: Cause::Interrupted, stack }) => {
                    self.stopped = Stopped { stack, counts: guest.host().scratch.counters().to_vec() };
                    Outcome::Hang
                }
                ending => judge(guest, program, options, &action.text, ending)?,
            },
        };
        Ok(if self.interpreter.reached_goal && !outcome.is_finding() { Outcome::Goal } else { outcome })
    }

    pub fn publish(&mut self, outcome: &Outcome, map: &mut [u8]) {
        let host = self.guest.host();
        host.imports.wasi.output.bytes().clone_into(&mut self.output);
        counters::publish(host.scratch.counters(), &self.build.instrumented.layout.edges, map);
        map[RAN_BYTE] = 1;
        self.interpreter.feedback.iter().for_each(|&byte| map[byte] = 1);
        if let Outcome::Crash(crash) = outcome {
            map[coverage::crash_byte(crash.site)] = 1;
        }
    }

    /// Throws the coverage away, and says whether it was new.
    pub fn has_news(&mut self, seen: &Seen) -> bool {
        counters::clear_and_compare(self.guest.host().scratch.counters(), &self.build.instrumented.layout.edges, seen)
            || self.interpreter.feedback.iter().chain([&RAN_BYTE]).any(|&byte| seen.is_new_count(byte, 1))
    }

    /// Reports the comparisons of the latest run, in a build that logs them.
    pub fn report_comparisons(&mut self, sink: &mut dyn ComparisonSink) {
        self.guest.host().scratch.take_log(|log| comparisons::replay(log, &self.build.instrumented.switches, sink));
    }
}

fn explain_failed_setup(guest: &mut dyn Guest, step: &str, ending: Ending, limit: Duration) -> anyhow::Error {
    let host = guest.host();
    let mut message = match ending {
        Ending::Unmet => "the requirement is not met".to_owned(),
        Ending::Fault(fault) => fault.to_string(),
        Ending::Stopped(Stop { cause, stack }) | Ending::InAllocator { stop: Stop { cause, stack }, .. } => {
            let what = match cause {
                Cause::Broken(error) => return error,
                Cause::Trap(trap) => format!("the module trapped: {}", trap.describe().1),
                Cause::Interrupted => format!("it was still running after {} s", limit.as_secs()),
                Cause::UnknownImport(key) => format!("{key} was called, which never returns (see --import)"),
                Cause::Exit(status) => format!("the module exited with status {status}"),
                Cause::Reject(message) | Cause::Refuse(message) | Cause::Abort(message) | Cause::Thrown(message) => {
                    message
                }
                Cause::Fault(fault) => format!("{}: {}", fault.kind.name(), fault.message),
            };
            match stack.first().map(|&offset| host.build.module.frame_at(offset)) {
                Some(frame) => {
                    let function = frame.name.unwrap_or_else(|| format!("function {}", frame.function));
                    format!("{what}, in {} at offset {:#x}", function.escape_debug(), frame.offset)
                }
                None => what,
            }
        }
    };
    if host.scratch.flag(GROWTH_REFUSED) {
        message += "; it wanted more memory than --max-memory allows";
    }
    if let stubs @ [_, ..] = host.imports.stubs_called().as_slice() {
        message += &format!("; these imports were called and only returned 0 (see --import): {}", stubs.join(", "));
    }
    let output = String::from_utf8_lossy(host.imports.wasi.output.bytes());
    if let Some(line) = output.lines().rfind(|line| !line.trim().is_empty()) {
        message += &format!("; it last printed {line:?}");
    }
    anyhow!("set-up failed at {step}: {message}")
}
