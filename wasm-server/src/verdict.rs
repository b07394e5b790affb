//! Decides what the end of a run means: a rejection, a finding, or neither.

use anyhow::Result;
use shim_target::{Crash, CrashKind, Event, Outcome, Rejection, RejectionKind};

use crate::engine::{Cause, Guest, Stop, Trap};
use crate::harness::{Ending, Program};
use crate::instrument::layout::GROWTH_REFUSED;
use crate::{Options, mix};

/// Enough to reach past the functions through which every panic goes.
const FRAMES_IN_ABORT_SITE: usize = 10;
/// Leaf functions use this much below the stack pointer without moving it.
const RED_ZONE: u32 = 128;

/// The outcome of a run that ended early, in the step `step`.
pub fn judge(
    guest: &mut dyn Guest,
    program: &Program,
    options: &Options,
    step: &str,
    ending: Ending,
) -> Result<Outcome> {
    let rejected = |kind, message| Ok(Outcome::Rejected(Rejection { kind, message }));
    let was_refused_memory = guest.host().scratch.flag(GROWTH_REFUSED);
    let out_of_memory = |what: &str| {
        let cap = options.max_memory_mib;
        rejected(
            RejectionKind::OutOfMemory,
            format!("{what}, after memory was kept from growing past {cap} MiB (--max-memory)"),
        )
    };
    let Stop { cause, stack } = match ending {
        Ending::Stopped(stop) => stop,
        Ending::Unmet => return rejected(RejectionKind::Require, step.to_owned()),
        Ending::Fault(_) if was_refused_memory => return out_of_memory(&format!("{step} failed")),
        Ending::Fault(fault) => return rejected(RejectionKind::Harness, format!("{step}: {fault}")),
    };
    let mut related = Vec::new();
    let (kind, message) = match cause {
        Cause::Fault(fault) => {
            related = fault.related;
            (fault.kind, fault.message)
        }
        Cause::Broken(error) => return Err(error),
        Cause::Interrupted => return Ok(Outcome::Hang),
        Cause::Exit(0) => return Ok(Outcome::Ok),
        Cause::Exit(status) if options.exit_is_crash => (CrashKind::Exit, format!("exit status {status}")),
        Cause::Exit(status) => return rejected(RejectionKind::Exit, format!("exit status {status}")),
        Cause::Reject(message) => return rejected(RejectionKind::Import, message),
        Cause::Abort(message) | Cause::Thrown(message) if program.reject_messages.is_match(&message) => {
            return rejected(RejectionKind::Import, message);
        }
        Cause::Abort(message) => (CrashKind::Abort, message),
        Cause::Thrown(message) => (CrashKind::Exception, message),
        Cause::Trap(Trap::Unreachable) if let Some(stub) = stub_before(guest, &stack) => {
            return rejected(RejectionKind::UnknownImport, stub);
        }
        // A panic or C's `abort` is an `unreachable`, and its text is what the module printed.
        Cause::Trap(Trap::Unreachable) if let Some(line) = listed_output(guest, program) => {
            return rejected(RejectionKind::Import, line);
        }
        Cause::Trap(Trap::MemoryOutOfBounds) if has_overflowed_its_stack(guest) => {
            (CrashKind::StackOverflow, "the stack in linear memory overflowed".to_owned())
        }
        Cause::Trap(trap) => (trap.describe().0, trap.describe().1.to_owned()),
    };
    if was_refused_memory {
        return out_of_memory(&message);
    }
    let host = guest.host();
    let frames = |stack: &[u32]| stack.iter().map(|&offset| host.build.module.frame_at(offset)).collect();
    Ok(Outcome::Crash(Box::new(Crash {
        kind,
        message,
        site: site(kind, &stack),
        stack: frames(&stack),
        stubs: host.imports.stubs_called(),
        related: related.iter().map(|(what, stack)| Event { what: what.to_string(), stack: frames(stack) }).collect(),
    })))
}

fn site(kind: CrashKind, stack: &[u32]) -> u64 {
    let frames = match kind {
        CrashKind::OutOfBounds | CrashKind::IndirectCall | CrashKind::Integer => &stack[..stack.len().min(1)],
        // Which frame was one too many is chance; the cycle of calls below it is not.
        CrashKind::StackExhausted | CrashKind::StackOverflow => {
            let cycle = &stack[stack.len() / 4..];
            cycle.iter().min().map_or(&[][..], std::slice::from_ref)
        }
        _ => &stack[..stack.len().min(FRAMES_IN_ABORT_SITE)],
    };
    let kind = kind.name().bytes().map(u64::from);
    kind.chain(frames.iter().map(|&offset| offset.into())).fold(0, |hash, word| mix(hash ^ word))
}

/// The stub that the module did not expect to return, directly or through functions that end by calling it.
fn stub_before(guest: &mut dyn Guest, stack: &[u32]) -> Option<String> {
    let host = guest.host();
    let callee = host.build.instrumented.sites.called_before(*stack.first()?);
    let callees = std::iter::successors(callee, |&function| host.build.module.body(function)?.survey.ends_by_calling);
    callees.take(8).find_map(|function| host.imports.just_called_stub(function)).map(str::to_owned)
}

/// The last line of the module's output that `reject_messages` matches.
fn listed_output(guest: &mut dyn Guest, program: &Program) -> Option<String> {
    let output = String::from_utf8_lossy(guest.host().imports.wasi.output.bytes());
    output.lines().rev().find(|line| program.reject_messages.is_match(line)).map(str::to_owned)
}

/// Where the stack lies lowest in memory, its pointer wraps around below zero.
fn has_overflowed_its_stack(guest: &mut dyn Guest) -> bool {
    let Some(global) = guest.host().build.module.stack_pointer else {
        return false;
    };
    let pointer = guest.global(global) as u32;
    pointer < RED_ZONE || pointer as usize > guest.memory().0.len()
}
