//! The malloc family, and the table in which a harness names its members.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A member of the malloc family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeapFunction {
    Malloc,
    Free,
    Calloc,
    Realloc,
    AlignedAlloc,
    PosixMemalign,
    MallocUsableSize,
}

/// Each member's names, the first of which is that of its stand-in in `runtime.wat`, and how many
/// parameters and results it has.
pub const FAMILY: [(HeapFunction, &[&str], usize, usize); 7] = [
    (HeapFunction::Malloc, &["malloc"], 1, 1),
    (HeapFunction::Free, &["free"], 1, 0),
    (HeapFunction::Calloc, &["calloc"], 2, 1),
    (HeapFunction::Realloc, &["realloc"], 2, 1),
    (HeapFunction::AlignedAlloc, &["aligned_alloc", "memalign"], 2, 1),
    (HeapFunction::PosixMemalign, &["posix_memalign"], 3, 1),
    (HeapFunction::MallocUsableSize, &["malloc_usable_size"], 1, 1),
];
const PREFIXES: [&str; 6] = ["", "_", "dl", "__libc_", "emscripten_builtin_", "emmalloc_"];

/// The `[heap]` table of a harness: the members that have no usual name.
pub type HeapSetup = BTreeMap<HeapFunction, FunctionName>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a function's name or index")]
pub enum FunctionName {
    Index(u32),
    Name(String),
}

impl HeapFunction {
    pub fn entry(self) -> (&'static [&'static str], usize, usize) {
        let (_, names, params, results) = FAMILY[self as usize];
        (names, params, results)
    }

    pub fn name(self) -> &'static str {
        self.entry().0[0]
    }

    pub fn named(name: &str) -> Option<Self> {
        let mut bare = PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
        bare.find_map(|name| FAMILY.iter().find(|(_, names, ..)| names.contains(&name))).map(|entry| entry.0)
    }
}
