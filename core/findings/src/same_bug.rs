//! The one rule for "the same bug". The summary, `status`, `triage` and `cov` all group by it.
//!
//! Listing one bug twice wastes a minute, and listing two as one hides a bug. So the rule leans towards splitting.

use serde::{Deserialize, Serialize};
use shim_target::{Blame, Diagnosis, Frame, Locus, Outcome};

use crate::files;

/// Equal for two findings exactly if they are the same bug. It holds for one build of a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature(String);

impl Signature {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let mut parts = parts(diagnosis);
        if let (Outcome::Crash(crash), Locus::Stack(stack)) = (&diagnosis.outcome, &diagnosis.evidence.locus)
            && stack.is_empty()
        {
            // With no stack, only the target's own idea of a site tells two faults apart.
            parts.push(crash.site.to_string());
        }
        Self(files::digest(parts.join("\0").as_bytes()))
    }

    /// Shared by all the findings of this outcome that have not been replayed.
    pub(crate) fn unknown(outcome: &str) -> Self {
        Self(outcome.to_owned())
    }
}

/// Whether a reduced input still shows the fault of the input that it was made from.
pub fn is_same_fault(reduced: &Diagnosis, original: &Diagnosis) -> bool {
    reduced.outcome.kind() == original.outcome.kind() && parts(reduced) == parts(original)
}

fn parts(diagnosis: &Diagnosis) -> Vec<String> {
    let evidence = &diagnosis.evidence;
    let mut parts = vec![diagnosis.outcome.name().to_owned(), evidence.family.clone(), evidence.label.clone()];
    match &evidence.locus {
        Locus::Stack(stack) => parts.extend(answerable(stack).map(position)),
        Locus::Recursion(stack) => parts.extend(lowest_recurring(stack).or(stack.first()).map(function)),
        Locus::Loop(start) => parts.push(position(start)),
    }
    parts
}

/// The frames from the innermost helper to the first function that answers for itself.
/// Which instruction of `memcpy` a run had got to is chance, so library frames are left out.
fn answerable(stack: &[(Frame, Blame)]) -> impl Iterator<Item = &Frame> {
    let is_all_library = stack.iter().all(|(_, blame)| *blame == Blame::Library);
    let first_own = stack.iter().position(|(_, blame)| *blame == Blame::Own);
    let frames = stack.iter().take(first_own.map_or(stack.len(), |own| own + 1));
    frames.filter(move |(_, blame)| is_all_library || *blame != Blame::Library).map(|(place, _)| place)
}

/// The source position where there is one, since unrolling and inlining make many instructions of one.
fn position(place: &Frame) -> String {
    match place.source().filter(|_| place.line.is_some()) {
        Some(source) => source,
        None => format!("{} {:?}", function(place), place.offset),
    }
}

fn function(place: &Frame) -> String {
    format!("{:?} {:?}", place.function, place.name)
}

/// One function of a cycle of calls, and the same one wherever the cycle was left.
pub fn lowest_recurring(stack: &[Frame]) -> Option<&Frame> {
    let calls = || stack.iter().filter(|place| !place.inlined);
    let identity = |place: &Frame| (place.function, place.name.clone());
    let recurs = |place: &&Frame| calls().filter(|other| identity(other) == identity(place)).count() > 1;
    calls().filter(recurs).min_by_key(|place| identity(place))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use shim_target::Blame::Helper;
    use shim_target::Blame::Library;
    use shim_target::Blame::Own;

    use super::*;

    fn at(function: u32, offset: u32) -> Frame {
        Frame { function: Some(function), offset: Some(offset), ..Frame::default() }
    }

    fn signature(locus: Locus) -> Signature {
        let mut diagnosis = Diagnosis::of(Outcome::Hang, Duration::ZERO);
        diagnosis.evidence.locus = locus;
        Signature::of(&diagnosis)
    }

    fn stack(frames: &[(u32, Blame)]) -> Signature {
        signature(Locus::Stack(frames.iter().map(|&(offset, blame)| (at(offset / 100, offset), blame)).collect()))
    }

    #[test]
    fn neither_the_place_in_a_library_nor_the_callers_of_the_faulty_function_count() {
        assert_eq!(stack(&[(101, Library), (200, Own), (300, Own)]), stack(&[(102, Library), (200, Own), (400, Own)]));
        assert_ne!(stack(&[(101, Library), (200, Own)]), stack(&[(101, Library), (201, Own)]));
    }

    #[test]
    fn each_caller_of_a_chain_of_helpers_has_a_bug_of_its_own() {
        let behind = |caller| stack(&[(100, Library), (200, Helper), (300, Helper), (400, Helper), (caller, Own)]);
        assert_ne!(behind(500), behind(600));
    }

    #[test]
    fn copies_of_one_source_position_are_one_place() {
        let copy = |offset, line| Frame { file: Some("a.c".into()), line: Some(line), ..at(1, offset) };
        let [first, unrolled, other] =
            [copy(10, 5), copy(20, 5), copy(30, 6)].map(|place| signature(Locus::Stack(vec![(place, Own)])));
        assert_eq!(first, unrolled);
        assert_ne!(first, other);
    }

    #[test]
    fn a_cycle_of_calls_is_one_bug_wherever_it_is_left() {
        let cycle = |functions: &[u32]| signature(Locus::Recursion(functions.iter().map(|&one| at(one, 0)).collect()));
        assert_eq!(cycle(&[1, 7, 5, 7, 5]), cycle(&[5, 7, 5, 7]));
        assert_ne!(cycle(&[7, 5, 7, 5]), cycle(&[7, 6, 7, 6]));
    }
}
