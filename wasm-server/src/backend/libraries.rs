//! Tells the code of a language's own library from the code that the user cares about.

const NAME_PREFIXES: &[&str] = &[
    "core::",
    "alloc::",
    "std::",
    "compiler_builtins::",
    "dlmalloc::",
    "panic_abort::",
    "__rust",
    "__rdl_",
    "__rg_",
    "rust_begin_unwind",
    "rust_panic",
    "rust_oom",
    "__cxa_",
    "__cxxabiv1::",
    "operator new",
    "operator delete",
    "abort_message",
    "runtime.",
    "~lib/rt/",
    "__wasm_call_",
    "_emscripten_",
    "emscripten_",
];

const PATH_PARTS: &[&str] = &[
    "libc-top-half/",
    "libc-bottom-half/",
    "dlmalloc/src/",
    "/compiler-rt/",
    "/libcxx/",
    "/libcxxabi/",
    "/c++/v1/",
    "/wasm32-wasi/",
    "/wasm32-wasip1/",
    "system/lib/",
    "/rustc/",
    "/rustlib/",
];

/// Takes a demangled name.
pub fn has_library_name(name: &str) -> bool {
    let name = name.trim_start_matches(['<', '&']);
    // As in `<usize as core::slice::SliceIndex>::index`: only the library implements its traits for built-in types.
    let name = name.split_once(" as ").filter(|(ty, _)| !ty.contains("::")).map_or(name, |(_, of_trait)| of_trait);
    NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_library_file(path: &str) -> bool {
    PATH_PARTS.iter().any(|part| path.contains(part))
}
