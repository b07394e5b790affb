//! An outcome in words.

use std::ffi::OsStr;

use shim_target::{Frame, InputShape, Outcome, RejectionKind};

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
pub fn details(outcome: &Outcome) -> Vec<String> {
    match outcome {
        Outcome::Crash(crash) => {
            let mut lines = stack(&crash.stack);
            if !crash.stubs.is_empty() {
                let stubs = one_line(&crash.stubs.join(", "));
                lines.push(format!("called imports that only return 0: {stubs}"));
            }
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

fn stack(frames: &[Frame]) -> Vec<String> {
    let mut runs = frames.chunk_by(|one, next| one == next);
    let describe = |run: &[Frame]| {
        let frame = &run[0];
        let function = match &frame.name {
            Some(name) => format!("{} (function {})", one_line(name), frame.function),
            None => format!("function {}", frame.function),
        };
        let repeats = match run.len() {
            1 => String::new(),
            count => format!(", {count} times"),
        };
        format!("in {function} at {:#x}{repeats}", frame.offset)
    };
    let mut lines: Vec<_> = runs.by_ref().take(MOST_FRAMES).map(describe).collect();
    match runs.map(<[Frame]>::len).sum() {
        0usize => {}
        more => lines.push(format!("and {more} more")),
    }
    lines
}
