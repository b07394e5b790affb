//! How large the shadow memory is. The instrumenter has the rest of its layout.

use wasm_module::PAGE_BYTES;
use wasmparser::MemoryType;

/// The offsets of the calls that may lead to the allocator. It grows downwards, with zeros above it.
pub const CHAIN: usize = PAGE_BYTES as usize;
pub const CHAIN_BYTES: usize = 2 << 20;
pub const BITS: usize = CHAIN + CHAIN_BYTES + PAGE_BYTES as usize;
pub const NULL_PAGE_BYTES: u32 = 1024;

/// The pages of main memory that a new shadow covers, so that it seldom has to grow.
pub fn pages_covered_at_first(main: &MemoryType) -> u64 {
    main.initial.max(512)
}

pub fn memory_type(main: &MemoryType) -> MemoryType {
    let initial = BITS as u64 / PAGE_BYTES + pages_covered_at_first(main) / 8 + 1;
    MemoryType { initial, maximum: None, ..*main }
}
