//! The ways in which a call of a component ends without returning.

use shim_target::{CrashKind, Rejection, RejectionKind, Signal};
use wasm_runtime::linked::Trapped;

/// The component broke a rule of the canonical ABI, on which any host traps.
pub const CANONICAL_ABI: CrashKind = CrashKind::new("canonical-abi", Signal::Abort);
/// The function returned an `err`.
pub const ERR: RejectionKind = RejectionKind::certain("err");
/// The component called an import that we do not offer.
pub const MISSING_IMPORT: RejectionKind = RejectionKind::doubtful("missing-import");

pub enum Stop {
    Trapped(Box<Trapped>),
    /// A crash of the kind [`CANONICAL_ABI`], which has no stack yet.
    Violation(String),
    Exit(i32),
    Rejected(Rejection),
    /// It says nothing about the input.
    Broken(anyhow::Error),
}

pub type Result<T> = std::result::Result<T, Stop>;

impl Stop {
    pub fn violation(message: &str) -> Self {
        Self::Violation(message.to_owned())
    }

    /// Validation rules this out between components, so it is WASI's type that the component has wrong.
    pub fn mismatch() -> Self {
        Self::Broken(anyhow::anyhow!("its type is not the one that WASI 0.2 gives it"))
    }

    pub fn too_large() -> Self {
        let message = "the component passed or asked for a value too large for its host".to_owned();
        Self::Rejected(Rejection { kind: wasm_runtime::rejections::OUT_OF_MEMORY, message })
    }
}
