//! [`shim_target::Crash::site`]. Only one input is kept for each site, so it errs on the fine side.

use shim_target::CrashKind;
use wasm_module::mix;

use crate::crashes;

/// Enough to reach past `memcpy`, and past the functions through which every panic goes.
const FRAMES: usize = 10;

/// `position` is the one in the source that the module named. Optimised code sends several to one call.
pub fn of(kind: CrashKind, stack: &[u32], position: Option<&str>) -> u64 {
    let frames = match kind {
        // Which frame was one too many is chance; the cycle of calls below it is not.
        crashes::STACK_EXHAUSTED | crashes::STACK_OVERFLOW if let Some(call) = lowest_in_cycle(stack) => {
            std::slice::from_ref(call)
        }
        _ => &stack[..stack.len().min(FRAMES)],
    };
    let text = kind.name().bytes().chain(position.unwrap_or_default().bytes()).map(u64::from);
    text.chain(frames.iter().map(|&offset| offset.into())).fold(0, |hash, word| mix(hash ^ word))
}

fn lowest_in_cycle(stack: &[u32]) -> Option<&u32> {
    let outer = &stack[stack.len() / 4..];
    outer.iter().filter(|&call| stack.iter().filter(|&other| other == call).count() > 1).min()
}
