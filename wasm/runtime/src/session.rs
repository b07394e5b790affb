//! One instance, set up and ready for input after input.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use shim_target::{ComparisonSink, Crash, Outcome, RAN_BYTE, SeenCoverage};
use wasm_harness::{Options, Value};
use wasm_instrument::comparison_log;
use wasm_instrument::layout::{ENDLESS_WAIT, GROWTH_REFUSED};

use crate::clock::{Clock, TimedInstance};
use crate::engine::compiled::CompiledModule;
use crate::guest::Guest;
use crate::import_state::UndefinedBehavior;
use crate::snapshot::Snapshot;
use crate::state::{counters, coverage};
use crate::steps::program::Program;
use crate::steps::run::{Ending, Interpreter};
use crate::stop::{Cause, Stop};
use crate::verdict::judge::judge;
use crate::{crashes, failed_check};

/// Set-up may take this long, or ten times an input's limit if that is more.
const SETUP_LIMIT: Duration = Duration::from_secs(10);

pub struct PreparedInstance {
    pub compiled: Arc<CompiledModule>,
    instance: TimedInstance,
    interpreter: Interpreter,
    snapshot: Snapshot,
    /// The functions in which a thread may be paused at the snapshot.
    paused_in: Vec<usize>,
    /// Whether an input has run since the state was that of the snapshot.
    is_used: bool,
    /// Of the latest run. Kept here, since a reset clears the instance's own.
    pub output: Vec<u8>,
    /// Of the latest run that passed the time limit.
    pub stopped: Stopped,
}

/// How a run ended before its last step was done.
pub struct EarlyEnd {
    /// A place in [`Program::call`].
    step: usize,
    pub ending: Box<Ending>,
}

/// How far a run had got when it was stopped.
#[derive(Clone, Debug, Default)]
pub struct Stopped {
    /// The offsets of the calls in progress, innermost first.
    pub stack: Vec<u32>,
    /// How often each edge was taken.
    pub counts: Vec<u32>,
    /// Whether it had begun a wait that nothing can end, and so was stopped at once.
    pub is_waiting: bool,
}

impl Stopped {
    pub const WAITING: &str = "it waits with no time limit, and no thread is left running that could wake it";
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
            .and_then(|frame| frame.function.zip(frame.offset))
            .map_or(Ok(()), |(function, offset)| write!(f, ", in function {function} at offset {offset:#x}"))
    }
}

impl std::error::Error for SetupFault {}

impl PreparedInstance {
    pub fn start(
        compiled: Arc<CompiledModule>,
        program: &Program,
        options: &Options,
        clock: &mut Clock,
        warm_up: &[Vec<u8>],
    ) -> Result<Self> {
        let mut instance =
            TimedInstance::new(compiled.instantiate(clock.stop_flag()).context("cannot instantiate the module")?);
        failed_check::prepare_shadow(instance.guest());
        let mut interpreter = Interpreter::new(program);
        let setup_limit = SETUP_LIMIT.max(Duration::from_millis(options.timeout_ms).saturating_mul(10));
        let limit = clock.set_limit(setup_limit);
        let ending = clock.time(&mut instance, |guest| interpreter.set_up(program, guest));
        clock.set_limit(limit);
        if let Err((step, ending)) = ending {
            let ending = failed_check::explain(instance.guest(), ending);
            if matches!(&ending, Ending::Stopped(Stop { cause: Cause::Fault(fault), .. }) if crashes::is_from_check(fault.kind))
            {
                let Outcome::Crash(crash) = judge(instance.guest(), &program.reject_messages, options, step, ending)?
                else {
                    bail!("set-up failed at {step}");
                };
                return Err(anyhow!(SetupFault(crash)).context(format!("set-up failed at {step}")));
            }
            return Err(explain_failed_setup(instance.guest(), step, ending, setup_limit));
        }

        for input in warm_up {
            instance.guest().host().imports.begin_run(input);
            let end = clock.time(&mut instance, |guest| interpreter.feed(program, guest, input));
            ensure!(end.is_ok(), "an input of the warm-up did not get through its steps");
        }
        if !warm_up.is_empty() {
            let reserved = clock.time(&mut instance, |guest| interpreter.reserve_block(program, guest));
            ensure!(reserved, "the allocator fails after the warm-up");
        }

        let has_workers = instance.guest().host().threads.as_ref().is_some_and(|it| it.scheduler.has_workers());
        let edges = &compiled.build.instrumented.layout.edges;
        let paused_in = if has_workers { counters::entered(instance.counters(), edges) } else { Vec::new() };
        instance.counters().fill(0);
        instance.guest().host().scratch.take_log(|_| {});
        let snapshot = Snapshot::take(instance.guest())?;
        Ok(Self {
            compiled,
            instance,
            interpreter,
            snapshot,
            paused_in,
            is_used: false,
            output: Vec::new(),
            stopped: Stopped::default(),
        })
    }

    pub fn largest_memory(&self) -> usize {
        self.snapshot.largest_memory()
    }

    pub fn forget_reserved_block(&mut self) {
        self.interpreter.reserved_block = None;
    }

    pub fn results(&self) -> &[Value] {
        &self.interpreter.results
    }

    pub fn distances(&self) -> &[f64] {
        &self.interpreter.distances
    }

    pub fn guest(&mut self) -> &mut dyn Guest {
        self.instance.guest()
    }

    pub fn undefined(&mut self) -> &mut UndefinedBehavior {
        &mut self.guest().host().imports.undefined
    }

    /// Goes back to the state that set-up left. False if only a fresh instance can.
    pub fn reset(&mut self) -> Result<bool> {
        if let Some(threads) = &self.instance.guest().host().threads
            && !(threads.scheduler.can_run_here() && threads.scheduler.reset())
        {
            return Ok(false);
        }
        if self.is_used {
            if self.compiled.build.instrumented.plan.untouched || !self.snapshot.can_restore(self.instance.guest()) {
                return Ok(false);
            }
            self.snapshot.restore(self.instance.guest())?;
            self.is_used = false;
            if self.compiled.build.instrumented.parts.is_some() {
                self.instance.guest().keep_up_parts()?;
            }
        }
        Ok(true)
    }

    /// Runs an input in whatever state the instance is in. Follow it with [`PreparedInstance::publish`] or
    /// [`PreparedInstance::has_news`], which clear the counters.
    pub fn feed(&mut self, program: &Program, options: &Options, clock: &mut Clock, input: &[u8]) -> Result<Outcome> {
        let end = self.run_steps(program, clock, input);
        self.judge(program, options, end)
    }

    /// The first half of [`PreparedInstance::feed`].
    #[inline(always)]
    pub fn run_steps(&mut self, program: &Program, clock: &mut Clock, input: &[u8]) -> Option<EarlyEnd> {
        self.is_used = true;
        self.instance.guest().host().imports.begin_run(input);
        let end = clock.time(&mut self.instance, |guest| self.interpreter.feed(program, guest, input));
        if !self.paused_in.is_empty() {
            let edges = &self.compiled.build.instrumented.layout.edges;
            counters::enter_resumed(self.instance.counters(), edges, &self.paused_in);
        }
        let (step, mut ending) = end.err()?;
        *ending = failed_check::explain(self.instance.guest(), *ending);
        Some(EarlyEnd { step, ending })
    }

    /// The second half of [`PreparedInstance::feed`].
    #[inline(always)]
    pub fn judge(&mut self, program: &Program, options: &Options, end: Option<EarlyEnd>) -> Result<Outcome> {
        let outcome = match end {
            None => Outcome::Ok,
            Some(EarlyEnd { step, ending }) => match *ending {
                Ending::Stopped(Stop { cause: Cause::Interrupted, stack }) => {
                    let is_waiting = self.instance.guest().host().scratch.stop_reason() == ENDLESS_WAIT;
                    self.stopped = Stopped { stack, counts: self.instance.counters().to_vec(), is_waiting };
                    Outcome::Hang
                }
                ending => {
                    judge(self.instance.guest(), &program.reject_messages, options, &program.call[step].text, ending)?
                }
            },
        };
        Ok(if self.interpreter.reached_goal && !outcome.is_finding() { Outcome::Goal } else { outcome })
    }

    pub fn publish(&mut self, outcome: &Outcome, map: &mut [u8]) {
        self.instance.guest().host().imports.wasi.output.bytes().clone_into(&mut self.output);
        counters::publish(self.instance.counters(), &self.compiled.build.instrumented.layout.edges, map);
        map[RAN_BYTE] = 1;
        self.interpreter.feedback.iter().for_each(|&byte| map[byte] = 1);
        if let Outcome::Crash(crash) = outcome {
            map[coverage::crash_byte(crash.site)] = 1;
        }
    }

    /// Throws the coverage away, and says whether it was new.
    pub fn has_news(&mut self, seen: &SeenCoverage) -> bool {
        counters::clear_and_compare(self.instance.counters(), &self.compiled.build.instrumented.layout.edges, seen, 0)
            || self.interpreter.feedback.iter().chain([&RAN_BYTE]).any(|&byte| seen.is_new_count(byte, 1))
    }

    /// Reports the comparisons of the latest run, in a build that logs them.
    pub fn report_comparisons(&mut self, sink: &mut dyn ComparisonSink) {
        self.instance
            .guest()
            .host()
            .scratch
            .take_log(|log| comparison_log::replay(log, &self.compiled.build.instrumented.notes().switches, sink));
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
                Cause::Interrupted if host.scratch.stop_reason() == ENDLESS_WAIT => Stopped::WAITING.to_owned(),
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
