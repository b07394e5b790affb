//! What all the stores of one target share.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

use anyhow::{Result, ensure};
use shim_target::{ActiveChecks, Interrupter};
use wasm_harness::{Checks, Options};
use wasm_module::{Engine, Module, features_of};
use wasmparser::Validator;

use crate::clock::Clock;
use crate::linked::build::{Compiler, Excuses, Purpose};
use crate::linked::items::Refusal;
use crate::linked::loaded::LoadedModule;
use crate::linked::placement::{MapPart, Placement};

/// AFL++ takes up to this many tokens from a target.
const MOST_TOKENS: usize = 4096;

/// A clone is the same one.
#[derive(Clone)]
pub struct Modules(Arc<Shared>);

struct Shared {
    options: Options,
    clock: Clock,
    catalog: Mutex<Catalog>,
    placement: OnceLock<Placement>,
}

#[derive(Default)]
struct Catalog {
    compilers: Vec<Arc<Compiler>>,
    /// The modules of set-up, which a new store would otherwise compile again.
    lasting: Vec<(Purpose, Arc<LoadedModule>)>,
    /// The modules that inputs have made, which go with their store.
    passing: Vec<Weak<LoadedModule>>,
    /// Why no module is to have the null check by default.
    null_gap: Option<String>,
    /// Why a NUL that the host has put just past a block is to count as a part of it.
    terminator_gap: Option<String>,
}

impl Modules {
    pub fn new(options: &Options) -> Result<Self> {
        ensure!(
            options.engine == Engine::Wasmtime,
            "a JavaScript harness runs only on Wasmtime; leave out --engine {}",
            options.engine
        );
        ensure!(options.timeout_ms > 0, "the timeout must be at least 1 ms");
        let clock = Clock::start(Duration::from_millis(options.timeout_ms))?;
        let (catalog, placement) = Default::default();
        Ok(Self(Arc::new(Shared { options: options.clone(), clock, catalog, placement })))
    }

    /// Gives the module, if it is one that we can run.
    pub fn validate(&self, bytes: &[u8]) -> Option<Module> {
        let engine = self.0.options.engine;
        let module = Module::parse(bytes.to_vec(), engine).ok()?;
        Validator::new_with_features(features_of(engine)).validate_all(&module.bytes).is_ok().then_some(module)
    }

    /// The first call of this, or the first snapshot, settles which modules get a part of their own.
    pub fn map_size(&self) -> usize {
        self.placement().map_size()
    }

    /// The modules that have code, each once and with its part of the map. Those of set-up come first.
    pub fn loaded(&self) -> Vec<(Arc<LoadedModule>, MapPart)> {
        let mut modules = self.of_setup();
        let mut seen: HashSet<_> = modules.iter().map(|module| module.hash).collect();
        let passing: Vec<_> = self.catalog().passing.iter().filter_map(Weak::upgrade).collect();
        modules.extend(passing.into_iter().filter(|module| module.has_code() && seen.insert(module.hash)));
        modules.into_iter().map(|module| (module.clone(), self.part(&module))).collect()
    }

    /// Takes from each module of set-up in turn.
    pub fn dictionary(&self) -> Vec<Vec<u8>> {
        let modules = self.of_setup();
        let tokens = modules.iter().flat_map(|module| wasm_analysis::tokens(module.module()).into_iter().enumerate());
        let mut ranked: Vec<_> = tokens.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        let mut seen = HashSet::new();
        ranked
            .into_iter()
            .map(|(_, token)| token)
            .filter(|token| seen.insert(token.clone()))
            .take(MOST_TOKENS)
            .collect()
    }

    /// Whether a store for [`Purpose::Checked`] may see faults that a plain one does not.
    pub fn adds_checks(&self) -> bool {
        let options = &self.0.options;
        options.default_checks && !options.sanitize.any() && self.checks().0.any()
    }

    pub fn active_checks(&self) -> ActiveChecks {
        let (checks, gaps) = self.checks();
        ActiveChecks { names: checks.names(), gaps, are_requested: self.0.options.sanitize.any() }
    }

    /// The checks that any module has, and a sentence on each that one of them lacks.
    pub fn checks(&self) -> (Checks, Vec<String>) {
        let options = &self.0.options;
        let modules = self.of_setup();
        if !options.default_checks && !options.sanitize.any() {
            return Default::default();
        }
        // Where only inputs make modules, each gets what suits it then.
        let mut all = if modules.is_empty() { Checks::ALL } else { Checks::default() };
        let mut all_gaps = Vec::new();
        for loaded in &modules {
            let (checks, gaps) = match &loaded.module().sanitizer {
                Some(sanitizer) => (sanitizer.checks(), sanitizer.gaps.clone()),
                None => loaded.default_checks().clone(),
            };
            all = all.or(checks);
            let prefix = if modules.len() > 1 { format!("in {}, ", loaded.name) } else { String::new() };
            all_gaps.extend(gaps.iter().map(|gap| format!("{prefix}{gap}")));
        }
        if let Some(reason) = &self.catalog().null_gap {
            all.null = false;
            all_gaps.push(format!("the null page is not checked: {reason}"));
        }
        if let Some(reason) = &self.catalog().terminator_gap {
            all_gaps.push(format!("a NUL that JavaScript puts just past a heap block is not reported: {reason}"));
        }
        (all, all_gaps)
    }

    /// Leaves the null check out of each store for [`Purpose::Checked`] that is made from now on.
    pub fn forgo_null_check(&self, reason: String) {
        self.catalog().null_gap = Some(reason);
        self.forget_checked();
    }

    /// With a reason, each such store lets a string's NUL lie just past its block.
    pub fn excuse_terminators(&self, reason: Option<String>) {
        self.catalog().terminator_gap = reason;
        self.forget_checked();
    }

    fn forget_checked(&self) {
        let mut catalog = self.catalog();
        catalog.compilers.retain(|compiler| compiler.purpose != Purpose::Checked);
        catalog.lasting.retain(|(purpose, _)| *purpose != Purpose::Checked);
    }

    /// As `Target::code_loads`.
    pub fn code_loads(&self) -> Option<u64> {
        let catalog = self.catalog();
        catalog.lasting.iter().filter_map(|(_, module)| module.build.part_loads()).reduce(u64::wrapping_add)
    }

    /// Gives the limit before.
    pub fn set_timeout(&self, timeout: Duration) -> Duration {
        self.0.clock.set_limit(timeout)
    }

    pub fn interrupter(&self) -> Interrupter {
        self.0.clock.interrupter()
    }

    /// Set from when the time is up until that run ends.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.0.clock.stop_flag().into_shared()
    }

    pub(super) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(super) fn part(&self, module: &LoadedModule) -> MapPart {
        self.placement().part(module.hash, module.edges().count)
    }

    pub(super) fn compiler(&self, purpose: Purpose) -> Result<Arc<Compiler>> {
        let Catalog { compilers, null_gap, terminator_gap, .. } = &mut *self.catalog();
        if let Some(known) = compilers.iter().find(|compiler| compiler.purpose == purpose) {
            return Ok(known.clone());
        }
        let excuses = Excuses { null: null_gap.is_some(), terminators: terminator_gap.is_some() };
        let compiler = Arc::new(Compiler::new(&self.0.options, purpose, excuses)?);
        compilers.push(compiler.clone());
        Ok(compiler)
    }

    pub(super) fn load(&self, compiler: &Compiler, bytes: &[u8], is_setup: bool) -> Result<Arc<LoadedModule>, Refusal> {
        let mut catalog = self.catalog();
        let builds = Vec::from_iter(catalog.lasting.iter().filter(|(_, known)| known.bytes() == bytes));
        if let Some((_, known)) = builds.iter().find(|(purpose, _)| *purpose == compiler.purpose) {
            return Ok(known.clone());
        }
        let other_build = builds.first().map(|(_, known)| &**known);
        let module = Arc::new(self.0.clock.stop_flag().paused(|| compiler.load(bytes, other_build))?);
        if is_setup {
            catalog.lasting.push((compiler.purpose, module.clone()));
        } else {
            catalog.passing.retain(|known| known.strong_count() > 0);
            catalog.passing.push(Arc::downgrade(&module));
        }
        Ok(module)
    }

    fn placement(&self) -> &Placement {
        let sizes = || self.of_setup().into_iter().map(|module| (module.hash, module.edges().count));
        self.0.placement.get_or_init(|| Placement::new(sizes()))
    }

    fn of_setup(&self) -> Vec<Arc<LoadedModule>> {
        let catalog = self.catalog();
        let plain = catalog.lasting.iter().filter(|(purpose, module)| *purpose == Purpose::Plain && module.has_code());
        plain.map(|(_, module)| module.clone()).collect()
    }

    fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.0.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
