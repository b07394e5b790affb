//! The ways in which a module can turn an input down.

use shim_target::RejectionKind;

/// A failed `@require`.
pub const REQUIRE: RejectionKind = RejectionKind::certain("require");
/// A non-zero exit status.
pub const EXIT: RejectionKind = RejectionKind::certain("exit");
/// An import whose role is `reject`.
pub const IMPORT: RejectionKind = RejectionKind::certain("import");
/// `unreachable` straight after a stubbed import: a rejection or a crash, which the user decides.
pub const UNKNOWN_IMPORT: RejectionKind = RejectionKind::doubtful("unknown-import");
/// A fault in the harness's own step.
pub const HARNESS: RejectionKind = RejectionKind::doubtful("harness");
/// Our own cap on memory left no room for the harness's own data.
pub const OUT_OF_MEMORY: RejectionKind = RejectionKind::doubtful("out-of-memory");
/// An abort whose text the harness lists in `reject_messages`.
pub const LISTED: RejectionKind = RejectionKind::doubtful("import");
/// The module had its host throw an error with this text.
pub const THROW: RejectionKind = RejectionKind::doubtful("throw");
