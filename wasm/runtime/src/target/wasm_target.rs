//! A module and its harness as a [`Target`].

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use shim_target::{
    Checked, ComparisonSink, Crash, InputShape, Interrupter, MAX_REPLAY_BYTES, Outcome, Screened, SeenCoverage, Target,
};
use wasm_analysis::AnalysedModule;
use wasm_harness::{Harness, Options};
use wasm_instrument::layout::{Edges, TOO_MANY_TURNS};
use wasm_module::Module;

use crate::bindings::Bindings;
use crate::clock::Clock;
use crate::crashes;
use crate::large_stack::with_large_stack;
use crate::session::{EarlyEnd, PreparedInstance, Stopped};
use crate::state::coverage;
use crate::steps::program::Program;
use crate::target::known_crashes::KnownCrashes;
use crate::target::loaded::{COMPARING, Loaded, PLAIN};

/// The map that AFL++ allocates without being told.
const MAX_MAP_BYTES: usize = 8 << 20;

pub struct WasmTarget {
    pub loaded: Arc<Loaded>,
    pub clock: Clock,
    /// Started on demand. The second is of a build that logs comparisons.
    pub sessions: [Option<PreparedInstance>; 2],
    /// The session that ran last.
    pub current: usize,
    /// The same module under its default checks, once an input has been checked.
    pub checked: Option<Box<WasmTarget>>,
    /// The inputs that each new instance runs before its snapshot.
    pub(super) warm_up: Vec<Vec<u8>>,
    known_crashes: KnownCrashes,
}

impl WasmTarget {
    /// Quick: nothing is compiled or run until [`Target::prepare`].
    pub fn open(harness: &Harness, options: &Options) -> Result<Self> {
        Self::of_module(Module::load(&harness.module, options.engine)?, harness, options)
    }

    /// As [`WasmTarget::open`], for a module that is at hand.
    pub fn of_module(module: impl Into<Arc<Module>>, harness: &Harness, options: &Options) -> Result<Self> {
        Self::of_analysed(AnalysedModule::new(module), harness, options)
    }

    /// As [`WasmTarget::of_module`], keeping what is already known of the module.
    pub fn of_analysed(mut module: AnalysedModule, harness: &Harness, options: &Options) -> Result<Self> {
        ensure!(options.timeout_ms > 0, "the timeout must be at least 1 ms");
        let needed_mib = module.memories.iter().map(|memory| memory.initial.div_ceil(16)).max().unwrap_or(0);
        ensure!(
            needed_mib <= options.max_memory_mib,
            "the module starts with {needed_mib} MiB of memory, more than the {} MiB of --max-memory",
            options.max_memory_mib
        );
        let edges = Edges::new(&module, options.skip_libc);
        let map_size = coverage::map_size(&edges);
        ensure!(map_size <= MAX_MAP_BYTES, "the module has {} edges, more than fit AFL++'s map of 8 MiB", edges.count);
        if options.skip_libc && edges.functions.len() == module.bodies.len() {
            tracing::warn!("no function has the name of one in the C library, so none is left out of coverage");
        }
        wasm_analysis::toolchain::recognise::recognise(&mut module, harness)?;
        let program = Program::new(&mut module, harness)?;
        let bindings = Arc::new(Bindings::new(&module, harness)?);
        let roles: Vec<_> = bindings.functions.iter().map(|binding| binding.role).collect();
        wasm_analysis::sanitizer::fit::fit(
            &mut module,
            harness,
            &roles,
            options.sanitize,
            crate::heap_trial::find_allocator,
        )?;
        let (module, options) = (Arc::new(module), options.clone());
        Self::sharing(Arc::new(Loaded {
            module,
            bindings,
            program,
            harness: harness.clone(),
            options,
            edge_count: edges.count,
            map_size,
            builds: Default::default(),
            default_checks: OnceLock::new(),
        }))
    }

    pub fn sharing(loaded: Arc<Loaded>) -> Result<Self> {
        let timeout = Duration::from_millis(loaded.options.timeout_ms);
        Ok(Self {
            known_crashes: KnownCrashes::default(),
            loaded,
            clock: Clock::start(timeout)?,
            sessions: Default::default(),
            current: PLAIN,
            checked: None,
            warm_up: Vec::new(),
        })
    }

    /// Another prepared target with a state of its own. They share the compiled code.
    pub fn duplicate(&self) -> Result<Self> {
        let mut twin = Self::sharing(self.loaded.clone())?;
        twin.prepare()?;
        Ok(twin)
    }

    pub fn module(&self) -> &Arc<AnalysedModule> {
        &self.loaded.module
    }

    pub fn options(&self) -> &Options {
        &self.loaded.options
    }

    /// After a hang: how far the run had got.
    pub fn stopped(&self) -> Stopped {
        self.sessions[self.current].as_ref().map(|session| session.stopped.clone()).unwrap_or_default()
    }

    /// The imports that the latest run called and that only return 0.
    pub fn stubs_called(&mut self) -> Vec<String> {
        self.guest().map(|guest| guest.host().imports.stubs_called()).unwrap_or_default()
    }

    pub fn edge_count(&self) -> usize {
        self.loaded.edge_count
    }

    pub fn edges_hit(&self, map: &[u8]) -> usize {
        coverage::edges_hit(map)
    }

    /// Of the last call in the latest run.
    pub fn results(&self) -> Vec<String> {
        self.sessions[self.current].iter().flat_map(PreparedInstance::results).map(ToString::to_string).collect()
    }

    /// The end of what the module printed in the latest run.
    pub fn output(&self) -> &[u8] {
        self.sessions[self.current].as_ref().map_or(&[], |session| &session.output)
    }

    /// A memory as the latest run left it.
    pub fn memory(&mut self, index: usize) -> &[u8] {
        self.sessions[self.current].as_mut().map_or(&[], |session| session.guest().raw_memory(index).0)
    }

    /// Makes a session the current one, in the state that set-up left.
    fn ready(&mut self, which: usize) -> Result<()> {
        if let Some(session) = &mut self.sessions[which]
            && session.reset()?
        {
            self.current = which;
            return Ok(());
        }
        // The old one goes first, so that two large memories are never held at once.
        self.sessions[which] = None;
        self.current = which;
        self.sessions[which] = Some(self.loaded.start_session(which, &mut self.clock, &self.warm_up)?);
        Ok(())
    }

    fn run_in(&mut self, which: usize, input: &[u8], map: &mut [u8]) -> Result<(Outcome, &mut PreparedInstance)> {
        let (outcome, session) = self.feed(which, input)?;
        session.publish(&outcome, map);
        Ok((outcome, session))
    }

    pub fn feed(&mut self, which: usize, input: &[u8]) -> Result<(Outcome, &mut PreparedInstance)> {
        let end = self.run_steps(which, input, 0)?;
        self.judge(which, input, end)
    }

    /// `most_turns` is as in [`SeenCoverage`].
    #[inline(always)]
    fn run_steps(&mut self, which: usize, input: &[u8], most_turns: u32) -> Result<Option<EarlyEnd>> {
        ensure!(input.len() <= MAX_REPLAY_BYTES, "the input has {} bytes, and the limit is 64 MiB", input.len());
        self.ready(which)?;
        let session = self.sessions[which].as_mut().context("there is no instance")?;
        session.guest().host().scratch.limit_turns(most_turns);
        Ok(session.run_steps(&self.loaded.program, &mut self.clock, input))
    }

    #[inline(always)]
    fn judge(&mut self, which: usize, input: &[u8], end: Option<EarlyEnd>) -> Result<(Outcome, &mut PreparedInstance)> {
        let session = self.sessions[which].as_mut().context("there is no instance")?;
        let mut outcome = session.judge(&self.loaded.program, &self.loaded.options, end)?;
        if self.loaded.bindings.is_from_cc && !outcome.is_finding() && session.undefined().first.is_some() {
            outcome = self.stop_at_undefined_behavior(which, input)?;
        }
        Ok((outcome, self.sessions[which].as_mut().context("there is no instance")?))
    }

    fn screen(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened> {
        let mut end = self.run_steps(PLAIN, input, seen.most_turns)?;
        let mut stop = None;
        if let Some(early) = &end {
            let session = self.sessions[PLAIN].as_mut().context("there is no instance")?;
            if session.guest().host().scratch.stop_reason() == TOO_MANY_TURNS {
                session.publish(&Outcome::Hang, map);
                return Ok(Screened::CutOff);
            }
            stop = KnownCrashes::key_of(&early.ending);
            if let Some(edges) = stop.and_then(|stop| self.known_crashes.edges_if_known(stop)) {
                if !session.has_news(edges) {
                    return Ok(Screened::KnownCrash);
                }
                end = self.run_steps(PLAIN, input, 0)?;
            }
        }
        let (outcome, session) = self.judge(PLAIN, input, end)?;
        if !matches!(outcome, Outcome::Ok | Outcome::Rejected(_)) {
            session.publish(&outcome, map);
            if let (Outcome::Crash(_), Some(stop)) = (&outcome, stop) {
                self.known_crashes.note(stop, map);
            }
            return Ok(Screened::Notable(outcome));
        }
        if session.has_news(seen) {
            // So seldom that a second run costs less than keeping the counts would.
            return self.run(input, map).map(Screened::Notable);
        }
        Ok(Screened::with_no_news(outcome))
    }

    /// Nothing worse came of it, so it is the finding. Only a run that stops there has its stack.
    fn stop_at_undefined_behavior(&mut self, which: usize, input: &[u8]) -> Result<Outcome> {
        self.ready(which)?;
        let session = self.sessions[which].as_mut().context("there is no instance")?;
        session.undefined().stops = true;
        let outcome = session.feed(&self.loaded.program, &self.loaded.options, &mut self.clock, input)?;
        Ok(match session.undefined().first.clone() {
            Some(message) if !outcome.is_finding() => Outcome::Crash(Box::new(Crash {
                kind: crashes::UNDEFINED_BEHAVIOR,
                site: 0,
                message: format!("{message}, during set-up"),
                stack: Vec::new(),
                stubs: Vec::new(),
                related: Vec::new(),
            })),
            _ => outcome,
        })
    }
}

impl Target for WasmTarget {
    fn map_size(&self) -> usize {
        self.loaded.map_size
    }

    fn prepare(&mut self) -> Result<()> {
        with_large_stack(|| self.ready(PLAIN))
    }

    /// The reset, which may take a fresh instance, is not the next input's time.
    fn settle(&mut self, _input: &[u8]) -> Result<()> {
        with_large_stack(|| self.ready(self.current))
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        with_large_stack(|| Ok(self.run_in(PLAIN, input, map)?.0))
    }

    fn run_screened(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened> {
        with_large_stack(|| self.screen(input, seen, map))
    }

    fn warmed_up(&mut self, inputs: &[&[u8]]) -> Result<Option<Box<dyn Target>>> {
        Ok(with_large_stack(|| self.warm_twin(inputs))?.map(|twin| Box::new(twin) as _))
    }

    fn code_loads(&self) -> Option<u64> {
        let builds = self.sessions.iter().flatten().map(|session| &session.compiled.build);
        let checked = self.checked.as_ref().and_then(|checked| checked.code_loads());
        builds.filter_map(|build| build.part_loads()).chain(checked).reduce(u64::wrapping_add)
    }

    fn adds_checks(&self) -> bool {
        self.loaded.default_checks().are_usable()
    }

    fn prepare_checks(&mut self) -> Result<()> {
        self.checked();
        Ok(())
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        with_large_stack(|| self.run_checks(input))
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.clock.set_limit(timeout);
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        with_large_stack(|| self.ready(COMPARING))
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        with_large_stack(|| {
            let (outcome, session) = self.run_in(COMPARING, input, map)?;
            session.report_comparisons(sink);
            Ok(outcome)
        })
    }

    fn interrupter(&self) -> Interrupter {
        self.clock.interrupter()
    }

    fn distances(&self) -> &[f64] {
        self.sessions[self.current].as_ref().map_or(&[], PreparedInstance::distances)
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        wasm_analysis::tokens(&self.loaded.module)
    }

    fn input_shape(&self) -> InputShape {
        self.loaded.program.input_shape.clone()
    }

    fn runs_when_settling(&self) -> bool {
        false
    }
}
