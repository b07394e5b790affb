//! A JavaScript harness as a [`Target`].
//!
//! An input's outcome is what it gives as the first call of `fuzz`, which is what a reproducer makes. But a first call
//! can cost a hundred times as much as a later one. So inputs run in a realm that was warmed up on fixed inputs, and a
//! cold realm has the last word: it confirms each new crash, and it runs every input that is checked or explained.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use shim_target::{Checked, ComparisonSink, Crash, Frame, Interrupter, Outcome, Screened, SeenCoverage, Target};
use wasm_harness::Options;
use wasm_runtime::{TraceEvent, crashes, with_large_stack};

use crate::files::FileView;
use crate::realm::Realm;
use crate::verdict::{Judge, Verdict};
use crate::webassembly::{self, Build, Modules};

/// They are no seeds, so that every replay of a campaign starts from the same state.
/// The long one shows a package that carries part of one input over to the next, as a stream does.
const WARM_UP_INPUTS: [&[u8]; 3] = [LONG_WARM_UP_INPUT, b"", b"a"];
const LONG_WARM_UP_INPUT: &[u8] =
    b"the quick brown fox jumps over the lazy dog while five boxing wizards jump quickly \
    and pack my box with five dozen liquor jugs so that a sphinx of black quartz may judge my vow";
const WARM_UP_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Comparing,
    /// The plain build with no warm-up.
    Cold,
    /// It has no warm-up either.
    Checked,
}

pub struct JavaScriptTarget {
    /// By role, and started on demand.
    realms: [Option<Realm>; 4],
    modules: Modules,
    judge: Judge,
    timeout: Duration,
    /// False if the harness does not behave after the warm-up as it did before.
    is_warm: bool,
    /// The role of the latest run that gave coverage, and what it came to.
    latest: (Role, Verdict),
    /// The sites of the crashes that the cold realm has shown too.
    confirmed: HashSet<u64>,
    /// Why the top level fails under the checks, if it does.
    unchecked: Option<String>,
    has_tried_checks: bool,
    hang_counts: Vec<u32>,
}

impl JavaScriptTarget {
    /// Loads the harness, since only that shows which modules there are.
    pub fn open(files: FileView, options: &Options) -> Result<Self> {
        let mut target = Self {
            realms: Default::default(),
            modules: Modules::new(options)?,
            judge: Judge { files, options: options.clone(), rejects_by_exception: false },
            timeout: Duration::from_millis(options.timeout_ms),
            is_warm: true,
            latest: (Role::Plain, Outcome::Ok.into()),
            confirmed: HashSet::new(),
            unchecked: None,
            has_tried_checks: false,
            hang_counts: Vec::new(),
        };
        with_large_stack(|| {
            target.ready(Role::Plain)?;
            if !target.is_warm && !options.throw_is_crash && target.throws_for_any_junk() {
                (target.judge.rejects_by_exception, target.is_warm, target.realms) = (true, true, Default::default());
            }
            target.ready(Role::Plain).map(drop)
        })?;
        Ok(target)
    }

    /// Whether a module's exception leaves `fuzz` for each warm-up input. That is then how the package reports errors.
    fn throws_for_any_junk(&mut self) -> bool {
        WARM_UP_INPUTS.iter().all(|input| {
            let verdict = self.ready(Role::Plain).and_then(|realm| realm.feed(input));
            verdict.is_ok_and(|it| matches!(it.outcome, Outcome::Crash(crash) if crash.kind == crashes::EXCEPTION))
        })
    }

    pub fn files(&self) -> &FileView {
        &self.judge.files
    }

    pub fn options(&self) -> &Options {
        &self.judge.options
    }

    pub fn modules(&self) -> &Modules {
        &self.modules
    }

    /// The instances of the latest run.
    pub fn instances(&self) -> Option<&webassembly::Host> {
        self.latest_realm().map(Realm::webassembly)
    }

    /// What `fuzz` returned in the latest run, unless that was `undefined`.
    pub fn results(&mut self) -> Vec<String> {
        with_large_stack(|| self.realms[self.latest.0 as usize].as_mut().and_then(Realm::result)).into_iter().collect()
    }

    /// The end of what the latest run printed.
    pub fn output(&self) -> Vec<u8> {
        self.latest_realm().map(Realm::output).unwrap_or_default()
    }

    /// After a hang: the calls in progress, innermost first. A module's frames have an offset.
    pub fn hang_stack(&self) -> &[Frame] {
        &self.latest.1.hang_stack
    }

    /// After a hang in [`Target::run`]: how often each edge of the innermost module was taken.
    pub fn hang_counts(&self) -> &[u32] {
        &self.hang_counts
    }

    /// Records the calls between the languages in each [`Target::run`] from now on.
    pub fn start_tracing(&mut self) {
        self.host(Role::Plain).iter().for_each(|host| host.start_tracing());
    }

    /// What has happened since this was last called.
    pub fn take_trace(&self) -> Vec<TraceEvent> {
        self.host(Role::Plain).map(webassembly::Host::take_trace).unwrap_or_default()
    }

    /// After a hang: whether it was a promise that nothing can settle.
    pub fn is_stalled(&self) -> bool {
        self.latest.1.is_stalled
    }

    /// After a hang: whether it was a wait in a module that nothing can end.
    pub fn is_waiting(&self) -> bool {
        self.latest.1.is_waiting
    }

    /// Why no memory check is made, if the harness fails to load under them.
    pub fn why_unchecked(&self) -> Option<&str> {
        self.unchecked.as_deref()
    }

    /// Runs an input with no reset before it, and gives no coverage.
    pub fn run_without_reset(&mut self, input: &[u8]) -> Result<Outcome> {
        let realm = self.realms[Role::Plain as usize].as_mut().context("the harness is not loaded")?;
        self.latest = (Role::Plain, with_large_stack(|| realm.feed(input))?);
        Ok(self.latest.1.outcome.clone())
    }

    /// What `input`, which has just ended in `outcome`, gives as the first call. A package may read what the warm-up
    /// left in its memory. Findings are left to [`Target::run`] and [`Target::check`], which confirm them.
    pub fn as_first_call(&mut self, input: &[u8], outcome: Outcome) -> Result<Outcome> {
        if !self.is_warm || outcome.is_finding() {
            return Ok(outcome);
        }
        let cold = with_large_stack(|| self.ready(Role::Cold)?.feed(input))?;
        if !cold.outcome.is_finding() {
            self.latest = (Role::Cold, cold);
        }
        Ok(self.latest.1.outcome.clone())
    }

    fn latest_realm(&self) -> Option<&Realm> {
        self.realms[self.latest.0 as usize].as_ref()
    }

    /// A realm in the state of its snapshot.
    fn ready(&mut self, role: Role) -> Result<&mut Realm> {
        let index = if role == Role::Cold && !self.is_warm { Role::Plain } else { role } as usize;
        if !self.realms[index].as_mut().map_or(Ok(false), Realm::reset)? {
            // The old one goes first, so that two large memories are never held at once.
            self.realms[index] = None;
            let realm = self.start(role);
            self.modules.set_timeout(self.timeout);
            self.realms[index] = Some(realm?);
        }
        self.realms[index].as_mut().context("the harness is not loaded")
    }

    fn start(&mut self, role: Role) -> Result<Realm> {
        let build = match role {
            Role::Plain | Role::Cold => Build::Plain,
            Role::Comparing => Build::Comparing,
            Role::Checked => Build::Checked,
        };
        if self.is_warm && matches!(role, Role::Plain | Role::Comparing) {
            let mut realm = Realm::load(&self.judge, &self.modules, build)?;
            self.modules.set_timeout(WARM_UP_LIMIT);
            if warm_up(&mut realm)? {
                return Ok(realm);
            }
            self.is_warm &= role != Role::Plain;
        }
        let mut realm = Realm::load(&self.judge, &self.modules, build)?;
        realm.snapshot()?;
        Ok(realm)
    }

    fn feed(&mut self, role: Role, input: &[u8]) -> Result<Outcome> {
        let verdict = self.ready(role)?.feed(input)?;
        self.latest = (role, verdict);
        if let Outcome::Crash(crash) = &self.latest.1.outcome
            && self.is_warm
            && !self.confirmed.contains(&crash.site)
        {
            let site = crash.site;
            let cold = self.ready(Role::Cold)?.feed(input)?;
            match cold.outcome {
                Outcome::Crash(_) => _ = self.confirmed.insert(site),
                // The time ran out, which says nothing against the crash.
                Outcome::Hang => {}
                _ => self.latest = (Role::Cold, cold),
            }
        }
        Ok(self.latest.1.outcome.clone())
    }

    /// The instances that the latest run in this role left.
    fn host(&self, role: Role) -> Result<&webassembly::Host> {
        self.realms[role as usize].as_ref().map(Realm::webassembly).context("the harness is not loaded")
    }

    /// The role in which inputs are checked, prepared.
    fn checking_role(&mut self) -> Role {
        if self.unchecked.is_none() && self.modules.adds_checks() {
            match self.ready_checks() {
                Ok(()) => return Role::Checked,
                Err(error) => self.unchecked = Some(format!("{error:#}")),
            }
        }
        Role::Cold
    }

    /// Glue that keeps a variable at address 0, or has no room for a string's NUL, would fail a check on every input,
    /// and hide all that follows.
    fn ready_checks(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_tried_checks, true) {
            return self.ready(Role::Checked).map(drop);
        }
        let reason = |crash: &Crash| format!("the package's glue leads to a {} for any input", crash.message);
        let mut fault = self.constant_fault()?;
        if let Some(crash) = fault.as_ref().filter(|crash| crash.kind == crashes::NULL_ACCESS) {
            self.modules.forgo_null_check(reason(crash));
            self.realms[Role::Checked as usize] = None;
            fault = self.constant_fault()?;
        }
        if let Some(crash) = fault.filter(|crash| crash.kind == crashes::HEAP_OVERFLOW) {
            self.modules.excuse_terminators(Some(reason(&crash)));
            self.realms[Role::Checked as usize] = None;
            if self.constant_fault()?.is_some_and(|still| still.site == crash.site) {
                self.modules.excuse_terminators(None);
                self.realms[Role::Checked as usize] = None;
            }
        }
        self.ready(Role::Checked).map(drop)
    }

    /// A crash that each warm-up input meets under the checks, in a call that the harness did not make itself.
    fn constant_fault(&mut self) -> Result<Option<Box<Crash>>> {
        let harness = self.files().shown(self.files().harness()).display().to_string();
        let mut found: Option<Box<Crash>> = None;
        for input in WARM_UP_INPUTS {
            let Outcome::Crash(crash) = self.ready(Role::Checked)?.feed(input)?.outcome else {
                return Ok(None);
            };
            let caller = crash.stack.iter().find(|frame| frame.offset.is_none()).and_then(|frame| frame.file.as_ref());
            let is_another = found.is_some_and(|earlier| earlier.site != crash.site);
            if is_another || caller.is_none_or(|file| *file == harness) {
                return Ok(None);
            }
            found = Some(crash);
        }
        Ok(found)
    }

    fn run_checks(&mut self, input: &[u8]) -> Result<Checked> {
        let role = self.checking_role();
        if role == Role::Cold && !self.is_warm {
            return Ok(Checked::Passed);
        }
        let crash = match self.ready(role)?.feed(input)?.outcome {
            Outcome::Crash(crash) => crash,
            Outcome::Hang => return Ok(Checked::TooSlow),
            _ => return Ok(Checked::Passed),
        };
        if role == Role::Checked && crashes::is_from_check(crash.kind) {
            return Ok(Checked::Failed(crash));
        }
        // Any other crash is the ordinary run's to report, unless the warm-up hides it there.
        if !self.is_warm || self.ready(Role::Plain)?.feed(input)?.outcome.is_finding() {
            return Ok(Checked::Passed);
        }
        Ok(match self.ready(Role::Cold)?.feed(input)?.outcome {
            Outcome::Crash(crash) => Checked::Failed(crash),
            _ => Checked::Passed,
        })
    }
}

/// Takes the realm's snapshot after the warm-up. False if that ends badly, or changes what the same inputs give.
fn warm_up(realm: &mut Realm) -> Result<bool> {
    let observe = |realm: &mut Realm, input| {
        let outcome = realm.feed(input).ok()?.outcome;
        let result = realm.result();
        (!outcome.is_finding() && realm.can_go_on()).then_some((outcome, result))
    };
    let Some(before) = WARM_UP_INPUTS.iter().map(|input| observe(realm, input)).collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    realm.snapshot()?;
    for (input, before) in WARM_UP_INPUTS.iter().zip(before) {
        if observe(realm, input) != Some(before) || !realm.reset()? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Target for JavaScriptTarget {
    shim_target::without!(warming, distances, shape);

    fn map_size(&self) -> usize {
        self.modules.map_size()
    }

    /// The cold realm starts now, since a crash needs it while AFL++'s clock is running.
    fn prepare(&mut self) -> Result<()> {
        with_large_stack(|| [Role::Plain, Role::Cold].into_iter().try_for_each(|role| self.ready(role).map(drop)))
    }

    /// The reset, which may take a new realm, is not the next input's time.
    fn settle(&mut self, _input: &[u8]) -> Result<()> {
        with_large_stack(|| self.ready(self.latest.0).map(drop))
    }

    fn runs_when_settling(&self) -> bool {
        false
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        let outcome = with_large_stack(|| self.feed(Role::Plain, input))?;
        if outcome == Outcome::Hang {
            let module = self.hang_stack().first().and_then(|frame| frame.offset.and(frame.file.as_deref()));
            self.hang_counts = self.host(Role::Plain)?.edge_counts(module.unwrap_or_default());
        }
        self.host(Role::Plain)?.publish(&outcome, map);
        Ok(outcome)
    }

    fn run_screened(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened> {
        let outcome = with_large_stack(|| {
            self.ready(Role::Plain)?.webassembly().limit_turns(seen.most_turns);
            self.feed(Role::Plain, input)
        })?;
        let screened = self.host(Role::Plain)?.screened(outcome, seen, map);
        screened.map_or_else(|| self.run(input, map).map(Screened::Notable), Ok)
    }

    fn code_loads(&self) -> Option<u64> {
        self.modules.code_loads()
    }

    fn adds_checks(&self) -> bool {
        self.is_warm || self.unchecked.is_none() && self.modules.adds_checks()
    }

    fn prepare_checks(&mut self) -> Result<()> {
        with_large_stack(|| {
            let role = self.checking_role();
            self.ready(role).map(drop)
        })
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        with_large_stack(|| self.run_checks(input))
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.modules.set_timeout(timeout);
        self.timeout = timeout;
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        with_large_stack(|| [Role::Comparing, Role::Cold].into_iter().try_for_each(|role| self.ready(role).map(drop)))
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        let outcome = with_large_stack(|| self.feed(Role::Comparing, input))?;
        let host = self.host(Role::Comparing)?;
        host.publish(&outcome, map);
        host.report_comparisons(sink);
        Ok(outcome)
    }

    fn interrupter(&self) -> Interrupter {
        self.modules.interrupter()
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        self.modules.dictionary()
    }
}
