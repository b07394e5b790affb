//! Second opinions on a finding.

use serde::Serialize;
use shim_target::{CrashKind, Outcome};
use wasm_server::sanitizer::{self, Checks};
use wasm_server::{Engine, Options};

use super::sighting::Sighting;
use crate::{StoredTarget, Symbols};

/// wasmi is up to this much slower, which must not turn a crash into a hang.
const INTERPRETER_FACTOR: u64 = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub agreement: Agreement,
    /// How the run ended, or why it says nothing.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    Same,
    Differs,
    NotApplicable,
}

/// Runs the module's own code, with nothing inserted, in a fresh instance.
pub fn on_original(target: &mut StoredTarget, sighting: &Sighting, input: &[u8]) -> Check {
    let untouched =
        Options { untouched: true, engine: Engine::Wasmtime, sanitize: Checks::default(), ..sighting.options.clone() };
    let check = compare(target, sighting, &untouched, input);
    if check.agreement == Agreement::Differs && sighting.crash_kind().is_some_and(CrashKind::is_sanitizers) {
        let detail = format!("only the sanitizer sees this; without it the run ends as {}", check.detail);
        return Check { agreement: Agreement::NotApplicable, detail };
    }
    check
}

pub fn on_other_engine(target: &mut StoredTarget, sighting: &Sighting, input: &[u8]) -> Check {
    let mut options = sighting.options.clone();
    options.engine = if options.engine == Engine::Wasmtime { Engine::Wasmi } else { Engine::Wasmtime };
    if options.engine == Engine::Wasmi && sighting.outcome != Outcome::Hang {
        options.timeout_ms = options.timeout_ms.saturating_mul(INTERPRETER_FACTOR);
    }
    compare(target, sighting, &options, input)
}

fn compare(target: &mut StoredTarget, sighting: &Sighting, options: &Options, input: &[u8]) -> Check {
    let module = target.module.clone();
    let other = match Sighting::of(target, &Symbols::of_names(&module), options, input) {
        Ok(other) => other,
        Err(error) => return Check { agreement: Agreement::NotApplicable, detail: format!("{error:#}") },
    };
    let innermost = |seen: &Sighting| seen.stack.first().map(|frame| frame.function);
    let is_elsewhere = match sighting.crash_kind() {
        None | Some(CrashKind::StackExhausted | CrashKind::StackOverflow) => false,
        // With no counter before it, compiled code may blame a trap on whatever precedes its function.
        Some(_) => {
            let has_same_caller =
                sighting.stack.get(1).is_none_or(|caller| other.stack.iter().take(2).any(|frame| frame == caller));
            innermost(&other) != innermost(sighting) && !has_same_caller
        }
    };
    match other.label() {
        detail if detail != sighting.label() => Check { agreement: Agreement::Differs, detail },
        label if is_elsewhere => {
            Check { agreement: Agreement::Differs, detail: format!("{label}, in another function") }
        }
        detail => Check { agreement: Agreement::Same, detail },
    }
}

/// What the sanitizer catches on the way to an ordinary crash.
pub fn earlier_memory_bug(
    target: &mut StoredTarget,
    symbols: &Symbols<'_>,
    plain: &Sighting,
    input: &[u8],
) -> Option<String> {
    let is_ordinary = plain.crash_kind().is_some_and(|kind| !kind.is_sanitizers()) && !plain.options.sanitize.heap;
    if !is_ordinary || sanitizer::objection_to_default(&target.module, &target.harness).ok()?.is_some() {
        return None;
    }
    let options = Options { sanitize: plain.options.sanitize.with(Checks::BY_DEFAULT), ..plain.options.clone() };
    let seen = with_sanitizer(target, symbols, &options, input)?;
    let place = symbols.stack(&seen.stack).into_iter().find(|place| !symbols.is_library(place.function));
    let place = place.map(|place| format!(", in {place}")).unwrap_or_default();
    Some(format!("{}: {}{place}", seen.kind(), seen.message(symbols)))
}

/// The run, if the sanitizer ends it.
pub fn with_sanitizer(
    target: &mut StoredTarget,
    symbols: &Symbols<'_>,
    options: &Options,
    input: &[u8],
) -> Option<Sighting> {
    Sighting::of(target, symbols, options, input)
        .ok()
        .filter(|seen| seen.crash_kind().is_some_and(CrashKind::is_sanitizers))
}
