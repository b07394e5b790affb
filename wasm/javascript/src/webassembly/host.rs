//! The API as a part of a realm.

use anyhow::Result;
use shim_target::{ComparisonSink, Outcome, Screened, SeenCoverage};
use wasm_runtime::linked::{Linker, Modules, Purpose};

use super::calls::call_import;
use super::endings::ending_of;
use super::state::{Host, linked};
use super::{instances, items, script, strings};
use crate::part::Part;
use crate::quickjs::{Context, Js, Value};
use crate::run_state::Ending;

const SCRIPT: &str = include_str!("../../js/webassembly.js");
const STRING_BUILTINS: &str = include_str!("../../js/string_builtins.js");

impl Host {
    pub fn new(modules: &Modules, purpose: Purpose) -> Result<Self> {
        let (buffers, imports, script, tokens, own_exception, trace) = Default::default();
        Ok(Self {
            linker: Linker::new(modules, purpose, call_import)?,
            buffers,
            imports,
            script,
            tokens,
            own_exception,
            trace,
        })
    }

    /// Does `work` as one run of the clock.
    pub fn time<R>(&self, work: impl FnOnce() -> R) -> R {
        self.linker.time(work)
    }

    /// Moves the latest run's coverage into `map`.
    pub fn publish(&self, outcome: &Outcome, map: &mut [u8]) {
        self.linker.with(|linked| linked.publish(outcome, map));
    }

    pub fn limit_turns(&self, most: u32) {
        self.linker.with(|linked| linked.limit_turns(most));
    }

    /// As [`Linked::screened`].
    pub fn screened(&self, outcome: Outcome, seen: &SeenCoverage, map: &mut [u8]) -> Option<Screened> {
        self.linker.with(|linked| linked.screened(outcome, seen, map))
    }

    pub fn report_comparisons(&self, sink: &mut dyn ComparisonSink) {
        self.linker.with(|linked| linked.report_comparisons(sink));
    }

    /// Of all memories together.
    pub fn memory_bytes(&self) -> usize {
        self.linker.with(|linked| linked.memory_bytes())
    }

    /// How often the latest run took each edge of the module with this name. Ask before its coverage is read.
    pub fn edge_counts(&self, name: &str) -> Vec<u32> {
        self.linker.with(|linked| linked.edge_counts(name))
    }
}

impl Part for Host {
    fn install(&self, js: Context<'_>) -> Js<()> {
        let natives = js.functions(&[instances::NATIVES, items::NATIVES, strings::NATIVES].concat())?;
        let builtins = js.eval("node:webassembly", STRING_BUILTINS)?;
        let script = js.eval("node:webassembly", SCRIPT)?.call(&js.undefined(), &[natives, builtins])?;
        self.tokens.set(Some(js.keep(js.array([])?)?));
        self.script.set(Some(js.keep(script)?));
        Ok(())
    }

    fn snapshot(&self, _: Context<'_>) -> Result<()> {
        self.own_exception.set(None);
        self.buffers.borrow_mut().snapshot()?;
        self.linker.with(|linked| linked.snapshot())
    }

    fn reset(&self) -> Result<bool> {
        self.own_exception.set(None);
        self.linker.with(|linked| {
            self.buffers.borrow_mut().reset(linked)?;
            linked.reset()
        })
    }

    fn judge_thrown<'js>(&self, js: Context<'js>, thrown: &Value<'js>) -> Option<Ending> {
        let is_from_module = || {
            let contents = script::call(js, "contentsOf", std::slice::from_ref(thrown))?;
            Ok(contents.is_object() && contents.get("isFromModule")?.to_bool())
        };
        let is_own = self.own_exception.get().is_some_and(|own| js.kept(own).is_same(thrown))
            || js.attempt(is_from_module()).unwrap_or(false);
        is_own.then(|| ending_of(js, linked(js, |linked| linked.uncaught_exception())))
    }
}
