//! Stops that the embedder decides on, in the calls that are in progress.

use shim_target::CrashKind;

use crate::linked::items::Trapped;
use crate::linked::state::Linked;
use crate::stop::{Cause, Fault};

impl Linked<'_> {
    /// A module has broken one of the embedder's rules.
    pub fn fault(&mut self, kind: CrashKind, message: String) -> Trapped {
        Trapped { cause: Cause::Fault(Fault::new(kind, message).into()), stack: self.stack() }
    }

    pub fn exit(&mut self, status: i32) -> Trapped {
        Trapped { cause: Cause::Exit(status), stack: self.stack() }
    }
}
