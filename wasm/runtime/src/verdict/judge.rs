//! From the way in which the steps ended to an outcome.

use anyhow::Result;
use regex::RegexSet;
use shim_target::{Crash, CrashKind, Outcome, Rejection, RejectionKind, Related};
use wasm_analysis::AnalysedModule;
use wasm_harness::Options;
use wasm_instrument::layout::GROWTH_REFUSED;

use crate::guest::Guest;
use crate::steps::run::{Ending, StepFault};
use crate::stop::{Cause, Fault, Stop, Trap};
use crate::verdict::last_words::{Complaint, LastWords, first_position};
use crate::verdict::{lead_up, rust_panic, site};
use crate::{crashes, rejections};

/// Leaf functions use this much below the stack pointer without moving it.
const RED_ZONE: u32 = 128;
const STACK_OVERFLOWED: &str = "the stack in linear memory overflowed";
/// Parts of the names, mangled or not, of the functions that Rust and C++ call when an allocation fails.
const ALLOCATION_FAILURE_HANDLERS: [&str; 3] = ["handle_alloc_error", "rust_oom", "__throw_bad_alloc"];

/// The outcome of a run that ended early, in the step `step`.
pub fn judge(
    guest: &mut dyn Guest,
    reject_messages: &RegexSet,
    options: &Options,
    step: &str,
    ending: Ending,
) -> Result<Outcome> {
    let mut judge = Judge { guest, reject_messages, options, step };
    match ending {
        Ending::Stopped(stop) => judge.stop(stop),
        Ending::Unmet => Ok(rejected(rejections::REQUIRE, step.to_owned())),
        Ending::Fault(fault) => Ok(judge.step_fault(fault)),
        Ending::InAllocator { stop, size, module_has_run } => judge.stop_in_allocator(stop, size, module_has_run),
    }
}

fn rejected(kind: RejectionKind, message: String) -> Outcome {
    Outcome::Rejected(Rejection { kind, message })
}

struct Judge<'a> {
    guest: &'a mut dyn Guest,
    reject_messages: &'a RegexSet,
    options: &'a Options,
    step: &'a str,
}

impl Judge<'_> {
    fn stop(&mut self, Stop { cause, stack }: Stop) -> Result<Outcome> {
        Ok(match cause {
            Cause::Broken(error) => return Err(error),
            Cause::Interrupted => Outcome::Hang,
            Cause::Fault(fault) => {
                let position = first_position(&fault.message);
                self.crash(*fault, position, &stack)
            }
            Cause::Exit(0) => Outcome::Ok,
            Cause::Exit(status) if self.options.exit_is_crash => {
                let message = match self.last_words(&stack).and_then(|words| words.complaint) {
                    Some(complaint) => format!("exit status {status}: {}", complaint.text),
                    None => format!("exit status {status}"),
                };
                self.crash(Fault::new(crashes::EXIT, message), None, &stack)
            }
            Cause::Exit(status) => rejected(rejections::EXIT, format!("exit status {status}")),
            Cause::Reject(message) => rejected(rejections::IMPORT, message),
            Cause::Refuse(message) => rejected(rejections::THROW, message),
            Cause::UnknownImport(key) => rejected(rejections::UNKNOWN_IMPORT, key),
            Cause::Abort(message) | Cause::Thrown(message) if self.reject_messages.is_match(&message) => {
                rejected(rejections::LISTED, message)
            }
            Cause::Abort(message) => self.abort(crashes::ABORT, Complaint::of_import(message), &stack),
            Cause::Thrown(message) => self.abort(crashes::EXCEPTION, Complaint::plain(&message), &stack),
            Cause::Trap(Trap::Unreachable) if let Some(stub) = self.stub_before(&stack) => {
                rejected(rejections::UNKNOWN_IMPORT, stub)
            }
            // A panic or C's `abort` is an `unreachable`.
            Cause::Trap(trap @ (Trap::Unreachable | Trap::UncaughtException)) => {
                self.abort(trap.describe().0, Complaint::plain(trap.describe().1), &stack)
            }
            Cause::Trap(Trap::MemoryOutOfBounds) if self.overflowed_stack_pointer().is_some() => {
                self.crash(Fault::new(crashes::STACK_OVERFLOW, STACK_OVERFLOWED.to_owned()), None, &stack)
            }
            Cause::Trap(trap) => self.crash(Fault::new(trap.describe().0, trap.describe().1.to_owned()), None, &stack),
        })
    }

    /// The module stopped on purpose. `reported` is what the engine or an import says of that.
    fn abort(&mut self, kind: CrashKind, reported: Complaint, stack: &[u32]) -> Outcome {
        let is_explained = reported.position.is_some() || kind == crashes::EXCEPTION;
        let words = if is_explained { None } else { self.last_words(stack) };
        if let Some(words) = words.as_ref().filter(|words| words.match_any(self.reject_messages)) {
            return rejected(rejections::LISTED, words.on_one_line());
        }
        let complaint = words.and_then(|words| words.complaint).unwrap_or(reported);
        let fault = if !self.is_for_lack_of_memory(&complaint, stack) {
            Fault::new(kind, complaint.text)
        } else if self.was_refused_memory() {
            let message = format!("{}, {}; allow more with --max-memory", complaint.text, self.after_refusal());
            Fault::new(crashes::OUT_OF_MEMORY, message)
        } else {
            Fault::new(crashes::OUT_OF_MEMORY, complaint.text)
        };
        self.crash(fault, complaint.position, stack)
    }

    fn step_fault(&mut self, fault: StepFault) -> Outcome {
        match fault {
            StepFault::NoRoomForChecks => rejected(rejections::OUT_OF_MEMORY, fault.to_string()),
            StepFault::NoRoom(_) if self.was_refused_memory() => self.no_room(),
            // As glue does, the step has taken room on the module's stack, and got more than there is.
            StepFault::OutOfBounds { address, .. }
                if self.overflowed_stack_pointer().is_some_and(|pointer| pointer >= RED_ZONE && address >= pointer) =>
            {
                let message = format!("{STACK_OVERFLOWED}, with the room taken on it for {}", self.step);
                self.crash(Fault::new(crashes::STACK_OVERFLOW, message), None, &[])
            }
            fault => rejected(rejections::HARNESS, format!("{}: {fault}", self.step)),
        }
    }

    /// An allocator that nothing but sizes has reached can only have been misused or asked for too
    /// much. Once other code has run, its trap is the sign of a heap that this code has damaged.
    fn stop_in_allocator(&mut self, stop: Stop, size: usize, module_has_run: bool) -> Result<Outcome> {
        let stack = stop.stack.clone();
        let outcome = self.stop(stop)?;
        let Outcome::Crash(crash) = &outcome else {
            return Ok(outcome);
        };
        let is_deliberate = matches!(crash.kind, crashes::UNREACHABLE | crashes::ABORT);
        let is_full = crash.kind == crashes::OUT_OF_MEMORY || is_deliberate && self.follows_growth(&stack);
        Ok(if is_full && self.was_refused_memory() {
            self.no_room()
        } else if is_full || !(module_has_run || crashes::is_from_check(crash.kind)) {
            let message = format!("{}: the allocator trapped for {size} bytes: {}", self.step, crash.message);
            rejected(rejections::HARNESS, message)
        } else {
            outcome
        })
    }

    fn no_room(&self) -> Outcome {
        rejected(rejections::OUT_OF_MEMORY, format!("{} failed, {} (--max-memory)", self.step, self.after_refusal()))
    }

    fn after_refusal(&self) -> String {
        format!("after memory was kept from growing past {} MiB", self.options.max_memory_mib)
    }

    fn crash(&mut self, fault: Fault, position: Option<String>, stack: &[u32]) -> Outcome {
        let Fault { kind, message, related } = fault;
        let host = self.guest.host();
        let frames = |stack: &[u32]| stack.iter().map(|&offset| frame_at(&host.build.module, offset)).collect();
        let event = |(what, stack): &(&str, Vec<u32>)| Related { what: what.to_string(), stack: frames(stack) };
        Outcome::Crash(Box::new(Crash {
            kind,
            message,
            site: site::of(kind, stack, position.as_deref()),
            stack: frames(stack),
            stubs: host.imports.stubs_called(),
            related: related.iter().map(event).collect(),
        }))
    }

    /// What the module printed as it stopped, or else the panic that it had no way to print.
    fn last_words(&mut self, stack: &[u32]) -> Option<LastWords> {
        let host = self.guest.host();
        let output = &host.imports.wasi.output;
        let has_just_printed = || lead_up::ends_by_printing(&host.build.module, stack);
        let printed = LastWords::of(output.bytes(), output.ends_on_stdout(), has_just_printed);
        if printed.as_ref().is_some_and(LastWords::has_position) {
            return printed;
        }
        rust_panic::read(self.guest, stack).map(LastWords::from).or(printed)
    }

    fn is_for_lack_of_memory(&mut self, complaint: &Complaint, stack: &[u32]) -> bool {
        let module = &self.guest.host().build.module;
        let mut names = stack.iter().filter_map(|&offset| module.frame_at(offset).name);
        complaint.reports_out_of_memory
            || names.any(|name| ALLOCATION_FAILURE_HANDLERS.iter().any(|handler| name.contains(handler)))
            || self.was_refused_memory() && self.follows_growth(stack)
    }

    fn follows_growth(&mut self, stack: &[u32]) -> bool {
        let build = &self.guest.host().build;
        lead_up::ends_on_result_of_growth(&build.module, &build.bindings, stack)
    }

    fn was_refused_memory(&mut self) -> bool {
        self.guest.host().scratch.flag(GROWTH_REFUSED)
    }

    /// The stub that the module did not expect to return, directly or through functions that end by calling it.
    fn stub_before(&mut self, stack: &[u32]) -> Option<String> {
        let host = self.guest.host();
        let callee = host.build.instrumented.notes().called_before.get(stack.first()?).copied();
        let last_callee = |&function: &u32| host.build.module.body(function)?.survey.ends_by_calling;
        let mut callees = std::iter::successors(callee, last_callee).take(8);
        callees.find_map(|function| host.imports.just_called_stub(function)).map(str::to_owned)
    }

    /// Where the stack lies lowest in memory, its pointer wraps around below zero.
    fn overflowed_stack_pointer(&mut self) -> Option<u32> {
        let global = self.guest.host().build.module.stack_pointer?;
        let pointer = self.guest.global(global) as u32;
        (pointer < RED_ZONE || pointer as usize > self.guest.memory().0.len()).then_some(pointer)
    }
}

pub fn frame_at(module: &AnalysedModule, offset: u32) -> shim_target::Frame {
    let place = module.frame_at(offset);
    shim_target::Frame { function: Some(place.function), name: place.name, offset: Some(offset), ..Default::default() }
}
