//! What is checked in one module. The files in `sanitizer/` work it out.

use std::collections::{BTreeMap, HashSet};

use wasm_harness::{Checks, HeapFunction};

/// What is checked in one module.
pub struct Sanitizer {
    pub heap: Option<Heap>,
    pub stack: Option<StackArea>,
    pub guards_null: bool,
    /// The stack whose frames get gaps between them.
    pub frames: Option<StackArea>,
    /// Whether any aligned word of that stack may be read, as by a garbage collector that searches it for pointers.
    /// It may not where the compiler has put red zones around variables.
    pub allows_stack_scans: bool,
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
        let (heap, stack, frame) = (self.heap.is_some(), self.stack.is_some(), self.frames.is_some());
        Checks { heap, stack, null: self.guards_null, frame }
    }

    pub fn design(&self) -> Option<Design> {
        self.heap.as_ref().map(|heap| heap.allocator.design)
    }
}

pub struct Heap {
    pub allocator: Allocator,
    /// Whether every block comes from a member and goes back to one. If not, other functions may hold parts of the
    /// allocator, and the heap may start with blocks in it.
    pub is_closed: bool,
    /// The members and what only they call, which work on the allocator's own records.
    pub internals: HashSet<u32>,
    /// The functions from which a member may be reached.
    pub allocating: HashSet<u32>,
    /// If not, some caller of `malloc` may be a `calloc` or a `memcpy` that we do not know as one.
    pub is_known_by_name: bool,
    /// Whether a NUL that the host has put just past a block counts as a part of it.
    pub excuses_terminators: bool,
    /// Why a report may be false, so that this heap is checked only when the user asks.
    pub doubt: Option<String>,
}

impl Heap {
    /// Whether any function may hold code of the allocator's that works on the chunk of a block.
    pub fn has_hidden_chunk_users(&self) -> bool {
        !self.is_closed && self.allocator.design.chunk_overhead().is_some()
    }
}

#[derive(Clone)]
pub struct Allocator {
    pub design: Design,
    /// By function index.
    pub members: BTreeMap<u32, Member>,
    /// The members from which the checks get their own blocks, and to which they give them back.
    pub malloc: Option<u32>,
    pub free: Option<u32>,
}

/// A function that does the work of one of the malloc family. A `free` may also take the size, and then the alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub role: HeapFunction,
    /// An `aligned_alloc` that takes the size first, as those of Rust and C++ do.
    pub is_swapped: bool,
}

/// The alignment that every allocator gives unasked.
pub const LEAST_ALIGNMENT: u32 = 8;

impl Member {
    pub const fn new(role: HeapFunction) -> Self {
        Self { role, is_swapped: false }
    }

    /// The arguments that ask it for an ordinary block. `None` stands for the size.
    pub fn plain_arguments(self) -> Vec<Option<u32>> {
        match self.role {
            HeapFunction::Calloc => vec![Some(1), None],
            HeapFunction::AlignedAlloc if self.is_swapped => vec![None, Some(LEAST_ALIGNMENT)],
            HeapFunction::AlignedAlloc => vec![Some(LEAST_ALIGNMENT), None],
            _ => vec![None],
        }
    }
}

#[derive(Clone, Copy)]
pub struct StackArea {
    /// The global that points into it.
    pub pointer: u32,
    /// No higher than its true end, which the binary need not tell.
    pub low: u32,
    pub high: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// As in wasi-libc, Emscripten and Rust. The word before a block has the size of its chunk, and two flags.
    Dlmalloc,
    /// The word before a block and the last word of its chunk both have the chunk's size.
    Emmalloc,
    /// Its records lie at the start of a segment, whose address is a block's under this mask.
    Mimalloc { segment_mask: u32 },
    /// It only moves a pointer. With no sizes to go by, its `realloc` may read past the old block.
    Bump,
    /// It keeps records of its blocks, and the harness says that only the family uses them.
    Declared,
}

impl Design {
    /// The bytes of a chunk that are not the block's, if each block has a chunk that we know how to make.
    pub fn chunk_overhead(self) -> Option<u32> {
        match self {
            Self::Dlmalloc => Some(4),
            Self::Emmalloc => Some(8),
            Self::Mimalloc { .. } | Self::Bump | Self::Declared => None,
        }
    }
}
