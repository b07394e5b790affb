//! One run of an input, and what tells its fault from others.

use std::time::Duration;

use anyhow::Result;
use shim_target::{CrashKind, Frame, MAX_INPUT_BYTES, Outcome, RejectionKind};
use wasm_server::instrument::layout::Edges;
use wasm_server::{FIRST_EDGE_BYTE, Options};

use super::last_words;
use crate::{StoredTarget, Symbols};

/// Past the library's own frames, this many tell one finding from another.
const FRAMES_COMPARED: usize = 3;
/// Enough to reach past the functions that every panic goes through, where they have no names.
const NAMELESS_FRAMES_COMPARED: usize = 10;
/// Long enough to see where an input spins.
const GLANCE_MS: u64 = 25;

#[derive(Clone)]
pub struct Sighting {
    pub options: Options,
    pub outcome: Outcome,
    pub elapsed: Duration,
    /// Of a hang too.
    pub stack: Vec<Frame>,
    pub output: String,
    spin: Option<Spin>,
    /// The offsets that matter in the stack, and the position that a panic names.
    signature: (Vec<u64>, Option<String>),
    is_out_of_memory: bool,
}

#[derive(Clone, Copy)]
struct Spin {
    /// A position in the stack.
    frame: usize,
    is_loop: bool,
}

/// `options` with a time limit that leaves room for what took `elapsed`, if that was no hang.
pub fn quick(options: &Options, elapsed: Duration) -> Options {
    let needed =
        if elapsed.as_millis() * 10 >= u128::from(options.timeout_ms) * 9 { 0 } else { elapsed.as_millis() * 3 };
    let timeout_ms = if needed <= GLANCE_MS.into() { GLANCE_MS.min(options.timeout_ms) } else { options.timeout_ms };
    Options { timeout_ms, ..options.clone() }
}

impl Sighting {
    pub fn of(target: &mut StoredTarget, symbols: &Symbols<'_>, options: &Options, input: &[u8]) -> Result<Self> {
        let replayer = target.build(options)?;
        // As AFL++ would.
        let trial = replayer.run(&input[..input.len().min(MAX_INPUT_BYTES)])?;
        let mut sighting = Self {
            options: options.clone(),
            outcome: trial.outcome,
            elapsed: trial.elapsed,
            stack: Vec::new(),
            output: String::from_utf8_lossy(replayer.target().output()).into_owned(),
            spin: None,
            signature: Default::default(),
            is_out_of_memory: false,
        };
        match &sighting.outcome {
            Outcome::Crash(crash) => {
                sighting.stack.clone_from(&crash.stack);
                sighting.signature.0 = match crash.kind {
                    CrashKind::StackExhausted | CrashKind::StackOverflow => {
                        let cycle = lowest_recurring(&crash.stack).map(|frame| crash.stack[frame].function.into());
                        vec![cycle.unwrap_or(crash.site)]
                    }
                    kind => offsets_that_matter(kind, &crash.stack, symbols),
                };
                if is_deliberate(crash.kind) {
                    let text = last_words::complaint(&sighting.output).unwrap_or_else(|| crash.message.clone());
                    sighting.signature.1 = last_words::position_in(&text);
                    let mut names = crash.stack.iter().filter_map(|frame| frame.name.as_deref());
                    sighting.is_out_of_memory =
                        last_words::laments_memory(&text) || names.any(last_words::handles_lack_of_memory);
                }
            }
            Outcome::Hang => {
                sighting.stack = replayer.target().hang_stack();
                let edges = Edges::new(replayer.target().module(), options.skip_libc);
                sighting.spin = find_spin(&sighting.stack, &edges, &replayer.map()[FIRST_EDGE_BYTE..]);
                sighting.signature.0.extend(sighting.spin.map(|spin| u64::from(sighting.stack[spin.frame].function)));
            }
            _ => {}
        }
        Ok(sighting)
    }

    pub fn kind(&self) -> &'static str {
        match self.is_out_of_memory {
            true => RejectionKind::OutOfMemory.name(),
            false => self.outcome.kind().unwrap_or(self.outcome.name()),
        }
    }

    pub fn crash_kind(&self) -> Option<CrashKind> {
        match &self.outcome {
            Outcome::Crash(crash) => Some(crash.kind),
            _ => None,
        }
    }

    pub fn message(&self, symbols: &Symbols<'_>) -> String {
        if self.outcome == Outcome::Hang {
            let still_running = format!("still running after {} ms", self.options.timeout_ms);
            let Some(spin) = self.spin else {
                return still_running;
            };
            let places = symbols.places_at(self.stack[spin.frame].offset);
            let how = if spin.is_loop { "in a loop" } else { "calling itself" };
            return format!("{still_running}, {how} in {}", places.last().map(ToString::to_string).unwrap_or_default());
        }
        let complaint =
            self.crash_kind().filter(|&kind| is_deliberate(kind)).and_then(|_| last_words::complaint(&self.output));
        complaint.unwrap_or_else(|| self.outcome.message().unwrap_or_default().to_owned())
    }

    /// A deep stack is cut short, so one signature may be only the start of the other.
    pub fn is_like(&self, other: &Self) -> bool {
        let ((offsets, position), (other_offsets, other_position)) = (&self.signature, &other.signature);
        (self.outcome.name(), self.kind(), position) == (other.outcome.name(), other.kind(), other_position)
            && offsets.iter().zip(other_offsets).all(|(one, other)| one == other)
    }

    /// As in "crash (integer)".
    pub fn label(&self) -> String {
        self.outcome.kind().map_or(self.outcome.name().to_owned(), |kind| format!("{} ({kind})", self.outcome.name()))
    }
}

/// Whether the module itself chose to stop, and may have said why.
fn is_deliberate(kind: CrashKind) -> bool {
    matches!(kind, CrashKind::Unreachable | CrashKind::Abort | CrashKind::Exception | CrashKind::Exit)
}

/// Each function counts once, so that the depth of a recursion makes no difference.
fn offsets_that_matter(kind: CrashKind, stack: &[Frame], symbols: &Symbols<'_>) -> Vec<u64> {
    let is_nameless = is_deliberate(kind) && stack.first().is_some_and(|frame| frame.name.is_none());
    let library = stack.iter().take_while(|frame| symbols.is_library(frame.function)).count();
    // Which of its instructions `memcpy` had got to is chance.
    let own = if library < stack.len() { &stack[library..] } else { stack };
    let first_visits = own
        .iter()
        .enumerate()
        .filter(|&(depth, frame)| own[..depth].iter().all(|inner| inner.function != frame.function));
    let compared = if is_nameless { NAMELESS_FRAMES_COMPARED } else { FRAMES_COMPARED };
    first_visits.take(compared).map(|(_, frame)| frame.offset.into()).collect()
}

/// The innermost function that loops and has not returned time and again; else the one that recurs.
/// So the answer does not depend on the moment at which the run was stopped.
fn find_spin(stack: &[Frame], edges: &Edges, counts: &[u8]) -> Option<Spin> {
    let is_busy = |edge: usize| counts[edge] == u8::MAX;
    let loops = |frame: &Frame| {
        edges.of(frame.function).is_some_and(|(entry, mut branches)| !is_busy(entry) && branches.any(is_busy))
    };
    let looping = stack.iter().position(loops).map(|frame| Spin { frame, is_loop: true });
    let outermost = stack.len().checked_sub(1).map(|frame| Spin { frame, is_loop: true });
    looping.or(lowest_recurring(stack).map(|frame| Spin { frame, is_loop: false })).or(outermost)
}

/// The position of one function of a cycle of calls, and the same one wherever the cycle was left.
fn lowest_recurring(stack: &[Frame]) -> Option<usize> {
    let recurs = |frame: &Frame| stack.iter().filter(|other| other.function == frame.function).count() > 1;
    (0..stack.len()).filter(|&frame| recurs(&stack[frame])).min_by_key(|&frame| stack[frame].function)
}
