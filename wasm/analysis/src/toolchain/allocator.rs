//! Finds a module's allocator, and gives it as an expression with `@size`.

use wasm_harness::syntax::quoted;
use wasmparser::{ExternalKind, ValType};

use crate::analysed::AnalysedModule;
use crate::toolchain::own_exports::NAMES;

/// Names that are an allocator beyond doubt, even where the module does not export them.
const INNER_NAMES: [&str; 2] = ["malloc", "dlmalloc"];

pub fn infer(module: &mut AnalysedModule) -> Option<String> {
    if let Some(template) = NAMES.iter().find_map(|name| template_for(module, name)) {
        return Some(template);
    }
    // Grown pages are a poor second: an old wasi-libc takes all memory that it finds for its heap.
    let (name, function) = INNER_NAMES.iter().find_map(|&name| Some((name, module.function_named(name)?)))?;
    module.reach(ExternalKind::Func, function);
    template_for(module, name)
}

/// How to call the function `name` as an allocator, if its type fits one.
pub fn template_for(module: &AnalysedModule, name: &str) -> Option<String> {
    let signature = module.export_signature(module.find_callable(name)?);
    let is_64 = module.memories.get(module.main_memory).is_some_and(|memory| memory.memory64);
    let address = if is_64 { ValType::I64 } else { ValType::I32 };
    let all_addresses = signature.params().iter().chain(signature.results()).all(|&ty| ty == address);
    let function = quoted(name);
    match (name, signature.params().len()) {
        _ if !all_addresses || signature.results().len() != 1 => None,
        ("__new" | "__alloc", 2) => Some(crate::toolchain::assemblyscript::allocator(module, name)),
        (_, 1) => Some(format!("{function}(@size)")),
        // The second parameter is an alignment, or a class.
        (_, 2) => Some(format!("{function}(@size, 1)")),
        (_, 4) => Some(format!("{function}(0, 0, 1, @size)")),
        _ => None,
    }
}
