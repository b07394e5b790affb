//! Room for the deepest calls of a module.

/// Runs `work` on a stack that holds a module's deepest calls.
///
/// Each run does this for itself, which maps a new stack unless the current one will do. So wrap
/// `main`, and each thread that runs many inputs.
pub fn with_large_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 20, 256 << 20, work)
}
