//! What is checked in one module. The files in `sanitizer/` work it out.

use std::collections::{BTreeMap, HashSet};

use wasm_harness::{Checks, HeapFunction};

/// What is checked in one module.
pub struct Sanitizer {
    pub heap: Option<Heap>,
    pub stack: Option<StackArea>,
    pub guards_null: bool,
    /// The memory that is appended to the module's, as [`shadow`] describes it.
    pub shadow: u32,
    /// The imports that stand in for `memcpy`.
    pub copying_imports: HashSet<u32>,
    /// The imports that are WASI's `fd_read`.
    pub reading_imports: HashSet<u32>,
    /// Each check that was asked for and cannot be made, with the reason, as a sentence.
    pub gaps: Vec<String>,
}

impl Sanitizer {
    pub fn checks(&self) -> Checks {
        Checks { heap: self.heap.is_some(), stack: self.stack.is_some(), null: self.guards_null }
    }
}

pub struct Heap {
    pub members: BTreeMap<u32, HeapFunction>,
    /// The members and what only they call, which work on the allocator's own records.
    pub internals: HashSet<u32>,
    /// The functions from which a member may be reached.
    pub allocating: HashSet<u32>,
    /// If not, some caller of `malloc` may be a `calloc` or a `memcpy` that we do not know as one.
    pub is_known_by_name: bool,
    pub design: Design,
    /// Why a report may be false, so that this heap is checked only when the user asks.
    pub doubt: Option<String>,
}

#[derive(Clone, Copy)]
pub struct StackArea {
    /// The global that points into it.
    pub pointer: u32,
    /// No higher than its true end, which the binary need not tell.
    pub low: u32,
    pub high: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Design {
    /// As in wasi-libc and Emscripten. Our header ends with the word that it keeps before a block.
    Dlmalloc,
    /// It only moves a pointer. With no sizes to go by, its `realloc` may read past the old block.
    Bump,
    /// It keeps records of its blocks, and the harness says that only the family uses them.
    Declared,
}
