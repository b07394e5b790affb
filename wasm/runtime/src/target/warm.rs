//! A twin of a target whose snapshot comes after some inputs, and so after all that the module sets up on first use.

use anyhow::Result;
use shim_target::{Outcome, Target};

use crate::state::marks::LARGE_MEMORY_BYTES;
use crate::target::loaded::PLAIN;
use crate::target::wasm_target::WasmTarget;

impl WasmTarget {
    /// `None` if the module cannot run these inputs in a row, or a second instance would cost too much.
    pub(super) fn warm_twin(&self, inputs: &[&[u8]]) -> Result<Option<Self>> {
        let program = &self.loaded.program;
        let is_large = |bytes: usize| bytes as u64 > LARGE_MEMORY_BYTES;
        let own_bytes = self.sessions[PLAIN].as_ref().map_or(0, |session| session.largest_memory());
        let Some(first) = inputs.first() else { return Ok(None) };
        if program.is_command() || program.may_have_threads || is_large(own_bytes) {
            return Ok(None);
        }
        let mut twin = Self::sharing(self.loaded.clone())?;
        (twin.clock, twin.warm_up) = (self.clock.clone(), inputs.iter().map(|input| input.to_vec()).collect());
        if let Err(error) = twin.prepare() {
            tracing::debug!("the module is not warmed up: {error:#}");
            return Ok(None);
        }
        // A module that frees its input may insist on the size that it was told.
        let (outcome, session) = twin.feed(PLAIN, first)?;
        session.publish(&outcome, &mut vec![0; self.map_size()]);
        if outcome != Outcome::Ok {
            session.forget_reserved_block();
        }
        Ok(Some(twin))
    }
}
