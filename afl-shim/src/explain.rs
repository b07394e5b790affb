//! A run or a finding in words.

use findings::State;
use report::Finding;
use shim_target::text::one_line;
use shim_target::{Diagnosis, Frame, Related};

/// The whole stack is in `run --json`.
const MOST_FRAMES: usize = 8;

/// As in "crash (integer): division by zero", on one line.
pub fn headline(diagnosis: &Diagnosis) -> String {
    headline_of(diagnosis.outcome.name(), diagnosis.outcome.kind(), diagnosis.message.as_deref().unwrap_or_default())
}

pub fn headline_of(outcome: &str, kind: Option<&str>, message: &str) -> String {
    let kind = kind.filter(|kind| *kind != outcome).map(|kind| format!(" ({kind})")).unwrap_or_default();
    match message.trim() {
        "" => format!("{outcome}{kind}"),
        message => format!("{outcome}{kind}: {}", one_line(message)),
    }
}

/// What more there is to say of a run, a line each.
pub fn details(diagnosis: &Diagnosis) -> Vec<String> {
    let mut lines = Vec::from_iter(arguments(diagnosis.arguments.as_deref()));
    lines.extend(stack(&diagnosis.stack, diagnosis.called.as_deref(), MOST_FRAMES));
    lines.extend(diagnosis.related.iter().flat_map(|event| related(event, MOST_FRAMES)));
    if diagnosis.outcome.is_finding() {
        lines.extend(stubs(&diagnosis.stubs));
    }
    lines.extend(earlier_fault(diagnosis.earlier_fault.as_deref()));
    let unchecked = diagnosis.unchecked.as_ref().map(|reason| format!("unchecked: {reason}"));
    lines.extend(diagnosis.advice.clone().or(unchecked));
    lines
}

/// The brackets after a finding's headline, as in "[2 inputs, flaky]".
pub fn tally(finding: &Finding) -> String {
    let inputs = shim_target::text::count(finding.count, "input", "inputs");
    match finding.state {
        State::Confirmed => format!("[{inputs}]"),
        State::Guessed => format!("[{inputs}, under guessed steps]"),
        State::Flaky => format!("[{inputs}, flaky]"),
        State::Unchecked => format!("[{inputs}, unchecked]"),
    }
}

/// What a state other than `confirmed` means.
pub fn state(state: State) -> Option<String> {
    let meaning = match state {
        State::Confirmed => return None,
        State::Guessed => "`inspect` guessed the steps, so the fault may be theirs; check them, and remove `guessed`",
        State::Flaky => "it has shown again, though not on every replay",
        State::Unchecked => {
            "this build or these options cannot tell whether it is still there; if it is fixed, delete its inputs"
        }
    };
    Some(meaning.to_owned())
}

pub fn arguments(values: Option<&[String]>) -> Option<String> {
    values.map(|values| format!("arguments: {}", one_line(&values.join(","))))
}

pub fn stubs(stubs: &[String]) -> Option<String> {
    (!stubs.is_empty()).then(|| format!("called imports that only return 0: {}", one_line(&stubs.join(", "))))
}

pub fn earlier_fault(fault: Option<&str>) -> Option<String> {
    fault.map(|fault| format!("a memory check fails earlier, with {}", one_line(fault)))
}

/// Where memory was "allocated" or "freed".
pub fn related(event: &Related, most: usize) -> Vec<String> {
    let heading = if event.stack.is_empty() { format!("{} by the harness", event.what) } else { event.what.clone() };
    [heading].into_iter().chain(stack(&event.stack, None, most).iter().map(|line| format!("  {line}"))).collect()
}

/// `called` is the library function that the first frame had called.
pub fn stack(stack: &[Frame], called: Option<&str>, most: usize) -> Vec<String> {
    let mut runs = stack.chunk_by(|one, next| one == next);
    let describe = |run: &[Frame]| match (one_line(&run[0].to_string()), run.len()) {
        (place, 1) => format!("in {place}"),
        (place, count) => format!("in {place}, {count} times"),
    };
    let mut lines: Vec<_> = runs.by_ref().take(most).map(describe).collect();
    if let Some((first, called)) = lines.first_mut().zip(called) {
        *first += &format!(", calling {}", one_line(called));
    }
    match runs.map(<[Frame]>::len).sum() {
        0usize => {}
        more => lines.push(format!("and {more} more")),
    }
    lines
}
