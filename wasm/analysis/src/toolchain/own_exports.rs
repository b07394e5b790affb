//! Tells a library's own exports from those of its runtime.

use wasm_module::ExportId;
use wasmparser::ExternalKind;

use crate::analysed::AnalysedModule;

const RUNTIME_PREFIXES: [&str; 9] =
    ["__", "_emscripten", "emscripten_", "_embind", "dynCall_", "asyncify_", "cabi_", "canonical_abi_", "syscall."];
const RUNTIME_NAMES: &str = "_start _initialize free _free calloc realloc dealloc deallocate dispose memalign sbrk \
    memcpy memset stackSave stackRestore stackAlloc setThrew setTempRet0 getTempRet0 saveSetjmp fflush strerror \
    htonl htons ntohs resume go_scheduler";

/// The exported functions that are no part of a language's runtime.
pub fn own_exports(module: &AnalysedModule) -> impl Iterator<Item = (ExportId, &str)> {
    let exports = module.named_exports(ExternalKind::Func);
    let named = exports.map(|(id, name)| (id, module.true_names.get(&module.exports[id].index).map_or(name, |it| it)));
    named.filter(|&(_, name)| {
        !RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            && !RUNTIME_NAMES.split(' ').chain(NAMES).any(|known| known == name)
    })
}

/// The usual names, the most trustworthy first.
pub const NAMES: [&str; 14] = [
    "malloc",
    "_malloc",
    "__wbindgen_malloc",
    "__new",
    "cabi_realloc",
    "canonical_abi_realloc",
    "alloc",
    "allocate",
    "__alloc",
    "wasm_malloc",
    "wasm_alloc",
    "_emscripten_builtin_malloc",
    "emscripten_builtin_malloc",
    "dlmalloc",
];
