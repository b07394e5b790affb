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

use wasmparser::MemoryType;

use crate::engine::Guest;
use crate::instrument::layout::SANITIZER;
use crate::module::PAGE_BYTES;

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

/// The offsets of the calls that may lead to the allocator. It grows downwards, with zeros above it.
pub const CHAIN: usize = PAGE_BYTES as usize;
pub const CHAIN_BYTES: usize = 2 << 20;
pub const BITS: usize = CHAIN + CHAIN_BYTES + PAGE_BYTES as usize;

pub const NULL_PAGE_BYTES: u32 = 1024;

pub const BLOCK_ALIGNMENT: u32 = 16;
pub const HEADER_BYTES: u32 = 64;
/// Twelve frames.
pub const STACK_BYTES: u32 = 48;
pub const SIZE_IN_HEADER: u32 = 52;
pub const TAG_IN_HEADER: u32 = 56;
/// A block's tag is its address XOR one of these.
pub const LIVE: u32 = 0xa110_c8ed;
pub const FREED: u32 = 0xf4ee_d0ff;

/// The pages of main memory that a new shadow covers, so that it seldom has to grow.
pub fn pages_covered_at_first(main: &MemoryType) -> u64 {
    main.initial.max(512)
}

pub fn memory_type(main: &MemoryType) -> MemoryType {
    let initial = BITS as u64 / PAGE_BYTES + pages_covered_at_first(main) / 8 + 1;
    MemoryType { initial, maximum: None, ..*main }
}

/// Readies a new instance.
pub fn prepare(guest: &mut dyn Guest) {
    // In an empty memory, an access to the null page is out of bounds.
    let is_empty = guest.memory().0.len() == 0;
    let sanitizer = guest.host().build.module.active_sanitizer().filter(|_| !is_empty);
    if let Some(shadow) = sanitizer.filter(|sanitizer| sanitizer.guards_null).map(|sanitizer| sanitizer.shadow) {
        guest.raw_memory(shadow as usize).0[BITS..][..NULL_PAGE_BYTES as usize / 8].fill(u8::MAX);
    }
}
