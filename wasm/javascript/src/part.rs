//! What the host adds to the engine.

use anyhow::Result;

use crate::quickjs::{Context, Js, Value};
use crate::run_state::Ending;

/// Native functions, and the state that they keep outside the arena.
pub trait Part: Send + 'static {
    /// Defines the part's globals.
    fn install(&self, js: Context<'_>) -> Js<()>;

    /// Records the state that each run starts from. It is called once, just before the arena's snapshot.
    fn snapshot(&self, js: Context<'_>) -> Result<()>;

    /// Returns to that state. If it cannot, it gives `false`, and the whole realm is made anew.
    fn reset(&self) -> Result<bool>;

    /// What it means that `thrown` left `fuzz`, if the part knows the value as its own.
    fn judge_thrown<'js>(&self, _js: Context<'js>, _thrown: &Value<'js>) -> Option<Ending> {
        None
    }
}
