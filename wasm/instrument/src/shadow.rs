//! What the checks, `runtime.wat` and the host agree on.
//!
//! The shadow is one more memory, which is marked and restored like the module's own. It holds the
//! quarantine's variables, the chain of calls in progress, and then a bit for each byte of the
//! main memory, set where no access may go.
//!
//! ```text
//! a block:  | allocation stack, raw address, size, tag, link | the bytes asked for | padding | free stack, red zone |
//!           '---------------- HEADER_BYTES ------------------'
//! ```

use crate::layout::SANITIZER;

/// In the scratch memory's header, which each reset clears: what was caught, at which address, of which size.
pub const FAULT: usize = SANITIZER;
pub const FAULT_ADDRESS: usize = SANITIZER + 4;
pub const FAULT_SIZE: usize = SANITIZER + 8;
/// There too: the innermost call's place in the chain, and, while the module's own allocator is at work,
/// an odd number: about the bytes that it was asked for.
pub const CHAIN_TOP: usize = SANITIZER + 12;
pub const IN_ALLOCATOR: usize = SANITIZER + 16;

/// The values of [`FAULT`].
pub const BAD_READ: u32 = 1;
pub const BAD_WRITE: u32 = 2;
pub const BAD_FREE: u32 = 3;
pub const BAD_STACK: u32 = 4;

/// In the shadow, so that it lasts from set-up on: whether an allocation has failed that may have
/// fitted without red zones.
pub const CROWDED: usize = 16;

pub const BLOCK_ALIGNMENT: u32 = 16;
pub const HEADER_BYTES: u32 = 64;
/// Twelve frames.
pub const STACK_BYTES: u32 = 48;
pub const SIZE_IN_HEADER: u32 = 52;
pub const TAG_IN_HEADER: u32 = 56;
/// A block's tag is its address XOR one of these.
pub const LIVE: u32 = 0xa110_c8ed;
pub const FREED: u32 = 0xf4ee_d0ff;
