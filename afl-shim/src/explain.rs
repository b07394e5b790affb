//! An outcome in words.

use std::ffi::OsStr;

use report::{Place, Symbols};
use shim_target::{Frame, InputShape, Outcome, RejectionKind};
use wasm_server::module::Module;

use crate::shell;

/// The whole stack is in `run --json`.
const MOST_FRAMES: usize = 8;

/// As in "crash (integer): division by zero", on one line.
pub fn headline(outcome: &Outcome) -> String {
    let mut line = outcome.name().to_owned();
    if let Some(kind) = outcome.kind() {
        line += &format!(" ({kind})");
    }
    match outcome.message().map(str::trim) {
        None | Some("") => line,
        Some(message) => format!("{line}: {}", one_line(message)),
    }
}

/// So that a module cannot write lines that pass for ours.
pub fn one_line(text: &str) -> String {
    text.replace('\n', r"\n")
}

/// What more there is to say, a line each.
pub fn details(outcome: &Outcome, module: Option<&Module>) -> Vec<String> {
    match outcome {
        Outcome::Crash(crash) => {
            let symbols = module.map(Symbols::new);
            let resolve = |frames: &[Frame]| match &symbols {
                Some(symbols) => symbols.stack(frames),
                None => frames.iter().map(Place::from).collect(),
            };
            let mut lines = places(&resolve(&crash.stack), MOST_FRAMES);
            lines.extend(crash.related.iter().flat_map(|one| event(&one.what, &resolve(&one.stack), MOST_FRAMES)));
            lines.extend(stubs(&crash.stubs));
            lines
        }
        Outcome::Rejected(rejection) => Vec::from_iter(advice(rejection.kind.name(), &rejection.message)),
        Outcome::Ok | Outcome::Hang | Outcome::Goal => Vec::new(),
    }
}

/// For a rejection that may hide a finding: how the user can settle it.
pub fn advice(kind: &str, message: &str) -> Option<String> {
    if kind == RejectionKind::UnknownImport.name() {
        let flag = |role| shell::quote(OsStr::new(&format!("{message}={role}")));
        Some(format!("decide with --import {} or --import {}", flag("reject"), flag("crash")))
    } else if kind == RejectionKind::OutOfMemory.name() {
        Some("allow more with --max-memory".to_owned())
    } else if kind == RejectionKind::Harness.name() {
        Some("the fault is in a step: check --call and --allocator".to_owned())
    } else {
        None
    }
}

/// The values that a function of numbers reads from `input`.
pub fn arguments(shape: &InputShape, input: &[u8]) -> Option<String> {
    match shape {
        InputShape::Typed { fields, .. } if !fields.is_empty() => {
            let values = wasm_server::typed::decode(fields, input);
            Some(format!("arguments: {}", values.join(",")))
        }
        _ => None,
    }
}

pub fn stubs(stubs: &[String]) -> Option<String> {
    (!stubs.is_empty()).then(|| format!("called imports that only return 0: {}", one_line(&stubs.join(", "))))
}

/// Where memory was "allocated" or "freed".
pub fn event(what: &str, stack: &[Place], most: usize) -> Vec<String> {
    let heading = if stack.is_empty() { format!("{what} by the harness") } else { what.to_owned() };
    [heading].into_iter().chain(places(stack, most).iter().map(|line| format!("  {line}"))).collect()
}

pub fn places(stack: &[Place], most: usize) -> Vec<String> {
    let mut runs = stack.chunk_by(|one, next| one == next);
    let describe = |run: &[Place]| match (one_line(&run[0].to_string()), run.len()) {
        (place, 1) => format!("in {place}"),
        (place, count) => format!("in {place}, {count} times"),
    };
    let mut lines: Vec<_> = runs.by_ref().take(most).map(describe).collect();
    match runs.map(<[Place]>::len).sum() {
        0usize => {}
        more => lines.push(format!("and {more} more")),
    }
    lines
}
