//! Turns a module's trap or abort into the end of the run.

use anyhow::anyhow;
use shim_target::Outcome;
use wasm_runtime::linked::{Trapped, Verdict};

use super::state::linked;
use crate::quickjs::{Context, Thrown};
use crate::run_state::{self, Ending, RunState};

pub fn ending_of(js: Context<'_>, trapped: Trapped) -> Ending {
    match linked(js, |linked| linked.judge(trapped, &RunState::of(js).output())) {
        Ok(Verdict { outcome: Outcome::Crash(crash), .. }) => Ending::Crash(crash),
        Ok(Verdict { outcome: Outcome::Rejected(rejection), .. }) => Ending::Rejected(rejection),
        Ok(Verdict { outcome: Outcome::Hang, stack, is_waiting: true }) => Ending::Wait(stack),
        Ok(Verdict { outcome: Outcome::Hang, stack, .. }) => Ending::Hang(stack),
        Ok(Verdict { outcome, .. }) => Ending::Broken(anyhow!("a module's trap was judged as {}", outcome.name())),
        Err(error) => Ending::Broken(error),
    }
}

pub fn end_with(js: Context<'_>, trapped: Trapped) -> Thrown {
    run_state::end(js, ending_of(js, trapped))
}
