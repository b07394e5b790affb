//! A component as a [`Target`].

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use shim_target::{Checked, ComparisonSink, Frame, InputShape, Interrupter, Outcome, Screened, SeenCoverage, Target};
use wasm_harness::{Harness, Options};
use wasm_module::{Engine, MissingFeature};
use wasm_runtime::linked::{Modules, Purpose, Verdict};
use wasm_runtime::{TraceEvent, crashes, with_large_stack};
use wasm_wasi::state::Wasi;

use crate::arguments::Call;
use crate::component::Component;
use crate::invoke::invoke;
use crate::stop::Stop;
use crate::store::Store;
use crate::trace::Trace;
use crate::value::Value;

/// A start function may set up a whole interpreter.
const LEAST_SETUP_LIMIT: Duration = Duration::from_secs(30);

pub struct ComponentTarget {
    call: Call,
    options: Options,
    modules: Modules,
    /// As it is before set-up.
    wasi: Wasi,
    /// By purpose, and started on demand. The flag says whether an input has run since the reset.
    stores: [Option<(Rc<Store>, bool)>; 3],
    /// Why set-up fails under the checks, if it does.
    unchecked: Option<String>,
    latest: LatestRun,
    /// Of the plain store.
    trace: Rc<Trace>,
}

/// Of the latest run that gave coverage.
#[derive(Default)]
struct LatestRun {
    result: Option<Value>,
    hang_stack: Vec<Frame>,
    hang_counts: Vec<u32>,
    is_waiting: bool,
}

impl Call {
    /// Checks the harness against its component, whose file holds `bytes`. Nothing is compiled.
    pub fn of_harness(harness: &Harness, bytes: Vec<u8>) -> Result<Self> {
        let Harness { module, function, wasi, .. } = harness.clone();
        ensure!(
            *harness == Harness { module, function, wasi, ..Harness::default() },
            "{} is a component, whose types say how to call it, so its harness has only `function` and `[wasi]`",
            harness.module.display()
        );
        let component = Rc::new(Component::of_file(&harness.module, bytes)?);
        Self::new(component, harness.function.as_deref())
            .with_context(|| format!("cannot run {}", harness.module.display()))
    }
}

impl ComponentTarget {
    /// Compiles the modules and runs the set-up, since only that settles the size of the map.
    pub fn open(call: Call, harness: &Harness, options: &Options) -> Result<Self> {
        ensure!(
            options.engine == Engine::Wasmtime,
            MissingFeature { name: "the component model", runs_on_wasmtime: true }
        );
        let mut target = Self {
            call,
            options: options.clone(),
            modules: Modules::new(options)?,
            wasi: Wasi::new(&harness.wasi, &harness.module)?,
            stores: Default::default(),
            unchecked: None,
            latest: LatestRun::default(),
            trace: Rc::default(),
        };
        target.prepare().with_context(|| format!("cannot start {}", harness.module.display()))?;
        Ok(target)
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn modules(&self) -> &Modules {
        &self.modules
    }

    /// Why no memory check is made, if set-up fails under them.
    pub fn why_unchecked(&self) -> Option<&str> {
        self.unchecked.as_deref()
    }

    /// What the latest run returned, in WAVE. A command has only its exit status.
    pub fn results(&self) -> Vec<String> {
        let export = self.call.export();
        if let Some(Value::Bits(status)) = self.latest.result.as_ref().filter(|_| export.is_handler()) {
            return vec![format!("status {status}")];
        }
        let result = export.ty.result.as_ref().zip(self.latest.result.as_ref()).filter(|_| !export.is_command());
        Vec::from_iter(result.map(|(ty, value)| self.call.component.wave(ty, value)))
    }

    /// The end of what the latest plain run printed.
    pub fn output(&self) -> Vec<u8> {
        self.plain_store().map(|store| store.system.borrow().wasi.output.bytes().to_vec()).unwrap_or_default()
    }

    /// After a hang: the calls in progress, innermost first.
    pub fn hang_stack(&self) -> &[Frame] {
        &self.latest.hang_stack
    }

    /// After a hang: how often each edge of the innermost module was taken.
    pub fn hang_counts(&self) -> &[u32] {
        &self.latest.hang_counts
    }

    /// After a hang: whether it was a wait that nothing can end.
    pub fn is_waiting(&self) -> bool {
        self.latest.is_waiting
    }

    /// Records the calls of exports and imports in each [`Target::run`] from now on.
    pub fn start_tracing(&self) {
        self.trace.start();
    }

    /// What has happened since this was last called.
    pub fn take_trace(&self) -> Vec<TraceEvent> {
        self.trace.take()
    }

    pub fn memory_bytes(&self) -> usize {
        self.plain_store().map_or(0, |store| store.linker.with(|linked| linked.memory_bytes()))
    }

    pub fn run_without_reset(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        self.stores.iter_mut().take(1).flatten().for_each(|(_, has_run)| *has_run = false);
        self.run(input, map)
    }

    fn plain_store(&self) -> Option<&Store> {
        self.stores[Purpose::Plain as usize].as_ref().map(|(store, _)| &**store)
    }

    /// A store in the state of its snapshot, and its flag.
    fn ready(&mut self, purpose: Purpose) -> Result<&mut (Rc<Store>, bool)> {
        let store = match self.stores[purpose as usize].take() {
            Some((store, has_run)) if !has_run || store.reset()? => store,
            spoiled => {
                // The old one goes first, so that two large memories are never held at once.
                drop(spoiled);
                with_large_stack(|| self.start(purpose))?
            }
        };
        Ok(self.stores[purpose as usize].insert((store, false)))
    }

    fn start(&self, purpose: Purpose) -> Result<Rc<Store>> {
        let budget = (self.options.max_memory_mib as usize) << 20;
        let trace = if purpose == Purpose::Plain { self.trace.clone() } else { Rc::default() };
        let store = Store::new(&self.call.component, &self.modules, purpose, self.wasi.clone(), budget, trace)?;
        let limit = self.modules.set_timeout(LEAST_SETUP_LIMIT.max(Duration::from_millis(self.options.timeout_ms)));
        let ending = store.run(Store::instantiate);
        self.modules.set_timeout(limit);
        if let Err(stop) = ending {
            let outcome = judge(&store, stop)?.outcome;
            bail!("its set-up did not finish: {}", outcome.message().unwrap_or("it exited, or ran out of time"));
        }
        store.snapshot()?;
        Ok(store)
    }

    fn feed(&mut self, purpose: Purpose, input: &[u8]) -> Result<(Rc<Store>, Outcome)> {
        let (store, has_run) = self.ready(purpose)?;
        *has_run = true;
        let (store, call) = (store.clone(), &self.call);
        // Where the input is the arguments, it is not the standard input too.
        if call.export().ty.params.fields().is_empty() {
            store.system.borrow_mut().wasi.set_input(input);
        }
        let arguments = match call.export().is_handler() {
            true => store.system.borrow_mut().receive(input),
            false => call.arguments(input),
        };
        let mut latest = LatestRun::default();
        let ending = with_large_stack(|| store.run(|store| invoke(store, &call.component, call.export(), arguments)));
        let outcome = match ending {
            Ok(result) => {
                latest.result = Some(result);
                Outcome::Ok
            }
            Err(stop) => {
                let Verdict { outcome, stack, is_waiting } = judge(&store, stop)?;
                let spinner = stack.first().and_then(|frame| frame.file.as_deref());
                if let Some(module) = spinner.filter(|_| outcome == Outcome::Hang && purpose != Purpose::Checked) {
                    latest.hang_counts = store.linker.with(|linked| linked.edge_counts(module));
                    (latest.hang_stack, latest.is_waiting) = (stack, is_waiting);
                }
                outcome
            }
        };
        if purpose != Purpose::Checked {
            self.latest = latest;
        }
        Ok((store, outcome))
    }
}

fn judge(store: &Store, stop: Stop) -> Result<Verdict> {
    let outcome = match stop {
        Stop::Trapped(trapped) => {
            let output = &store.system.borrow().wasi.output;
            // The judge takes output for standard error, where a program says why it stops.
            let last_words = if output.ends_on_stdout() { &[] } else { output.bytes() };
            return store.linker.with(|linked| linked.judge(*trapped, last_words));
        }
        Stop::Exit(0) => Outcome::Ok,
        Stop::Rejected(rejection) => Outcome::Rejected(rejection),
        Stop::Broken(error) => return Err(error),
        Stop::Exit(_) | Stop::Violation(_) => bail!("a run ended with no stack"),
    };
    Ok(Verdict { outcome, stack: Vec::new(), is_waiting: false })
}

impl Target for ComponentTarget {
    shim_target::without!(warming, distances);

    fn map_size(&self) -> usize {
        self.modules.map_size()
    }

    fn prepare(&mut self) -> Result<()> {
        self.ready(Purpose::Plain).map(drop)
    }

    /// The reset is not the next input's time.
    fn settle(&mut self, _input: &[u8]) -> Result<()> {
        for purpose in [Purpose::Plain, Purpose::Comparing] {
            if self.stores[purpose as usize].is_some() {
                self.ready(purpose)?;
            }
        }
        Ok(())
    }

    fn runs_when_settling(&self) -> bool {
        false
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        let (store, outcome) = self.feed(Purpose::Plain, input)?;
        store.linker.with(|linked| linked.publish(&outcome, map));
        Ok(outcome)
    }

    fn run_screened(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened> {
        self.ready(Purpose::Plain)?.0.linker.with(|linked| linked.limit_turns(seen.most_turns));
        let (store, outcome) = self.feed(Purpose::Plain, input)?;
        let screened = store.linker.with(|linked| linked.screened(outcome, seen, map));
        drop(store);
        screened.map_or_else(|| self.run(input, map).map(Screened::Notable), Ok)
    }

    fn code_loads(&self) -> Option<u64> {
        self.modules.code_loads()
    }

    fn adds_checks(&self) -> bool {
        self.unchecked.is_none() && self.modules.adds_checks()
    }

    fn prepare_checks(&mut self) -> Result<()> {
        if self.adds_checks() {
            self.unchecked = self.ready(Purpose::Checked).err().map(|error| format!("{error:#}"));
        }
        Ok(())
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        self.prepare_checks()?;
        if !self.adds_checks() {
            return Ok(Checked::Passed);
        }
        Ok(match self.feed(Purpose::Checked, input)?.1 {
            Outcome::Crash(crash) if crashes::is_from_check(crash.kind) => Checked::Failed(crash),
            Outcome::Hang => Checked::TooSlow,
            // Any other crash is the ordinary run's to report.
            _ => Checked::Passed,
        })
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.modules.set_timeout(timeout);
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        self.ready(Purpose::Comparing).map(drop)
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        let (store, outcome) = self.feed(Purpose::Comparing, input)?;
        store.linker.with(|linked| {
            linked.publish(&outcome, map);
            linked.report_comparisons(sink);
        });
        Ok(outcome)
    }

    fn interrupter(&self) -> Interrupter {
        self.modules.interrupter()
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        [self.call.tokens(), self.modules.dictionary()].concat()
    }

    fn input_shape(&self) -> InputShape {
        self.call.shape()
    }
}
