//! Whether a correct run of a module keeps out of the lowest addresses.
//!
//! wasm-ld leaves the first 1,024 bytes empty or, with `--stack-first`, gives them to the far end of the
//! stack. Hand-written modules and other languages' compilers use them like any others.

use std::sync::LazyLock;

use regex::Regex;
use wasm_harness::Harness;
use wasmparser::{TypeRef, ValType};

use crate::analysed::AnalysedModule;
use crate::call_graph::{CallGraph, Variable};
use crate::sanitizer::stack;
use crate::sanitizer_facts::StackArea;
use crate::shadow_size::NULL_PAGE_BYTES;
use crate::toolchain::kind::Toolchain;

/// Why the null page cannot be checked, if that is so. `checks_stack` says whether the stack is watched.
pub fn obstacle(
    module: &AnalysedModule,
    harness: &Harness,
    stack: Option<StackArea>,
    checks_stack: bool,
) -> Option<String> {
    let lowest_data = stack::lowest_data(module);
    let may_hold_stack = match stack {
        Some(area) => !checks_stack && lowest_data.is_none_or(|lowest| lowest >= area.high),
        None => module.stack_pointer.is_some(),
    };
    let reason = if module.memories.is_empty() {
        "the module has no memory"
    } else if lowest_data.is_some_and(|address| address < NULL_PAGE_BYTES) {
        "the module keeps data there"
    } else if module.data.iter().any(|data| data.address.is_none() && !data.range.is_empty()) {
        "the module's data gets its address only when it runs"
    } else if module.imports.iter().any(|import| import.name.starts_with("__ubsan_handle_dynamic_type_cache_miss")) {
        "clang's checks of casts read it, as their cache"
    } else if writes_to_null_page(harness) {
        "the harness writes there"
    } else if may_hold_stack {
        "the stack may lie there, and is not checked"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// Why the null page may be in use although nothing shows it, if that is so.
pub fn doubt(module: &AnalysedModule, graph: &CallGraph, stack: Option<StackArea>) -> Option<String> {
    let toolchain = Toolchain::of(module);
    let lowest_data = stack::lowest_data(module);
    let is_stack_first = stack.zip(lowest_data).is_some_and(|(area, lowest)| lowest >= area.high);
    let variables = || graph.0.iter().flat_map(|function| function.reads.iter().chain(&function.writes));
    let names_low_address = variables().any(|variable| matches!(variable, Variable::Address(..NULL_PAGE_BYTES)));
    let has_first_variable = variables().any(|&variable| variable == Variable::Address(NULL_PAGE_BYTES));
    let is_compiled = stack::is_compiled(module) || stack.is_some() && !has_names(module) && !names_low_address;
    let may_have_stack = module.globals.iter().any(|ty| ty.mutable && ty.content_type == ValType::I32);
    let imports_memory = module.imports.iter().any(|import| matches!(import.ty, TypeRef::Memory(_)));

    let reason = if matches!(toolchain, Toolchain::Go | Toolchain::AssemblyScript) {
        "the module's language tests its pointers itself, and may use address 0"
    } else if !is_compiled || stack.is_none() && may_have_stack {
        "the module does not have the layout of compiled C or Rust, so address 0 may be in use"
    } else if lowest_data.is_none() && names_low_address && !has_first_variable {
        "the module may keep variables there"
    } else if !is_stack_first && lowest_data.is_some_and(|lowest| lowest > 2 * NULL_PAGE_BYTES) {
        // As for a console's registers, or for the shadow of Emscripten's AddressSanitizer.
        "the module was linked with room below its data, which may be in use"
    } else if is_stack_first && imports_memory && !toolchain.is_emscripten() && toolchain != Toolchain::WasmBindgen {
        "the host provides the memory, and may keep things below the stack"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// An assembler keeps the names of hand-written text. A linker that keeps names also says who it is.
fn has_names(module: &AnalysedModule) -> bool {
    module.custom_section("name").is_some()
}

fn writes_to_null_page(harness: &Harness) -> bool {
    static WRITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"@(?:write|store\d+)\s*\(\s*(?:0[xX]([[:xdigit:]]+)|(\d+))\s*,").expect("the pattern is valid")
    });
    let steps = harness.setup.iter().chain(&harness.call);
    steps.filter_map(|step| WRITE.captures(step.text())).any(|found| {
        let address = match found.get(1) {
            Some(digits) => u32::from_str_radix(digits.as_str(), 16),
            None => found[2].parse(),
        };
        address.is_ok_and(|address| address < NULL_PAGE_BYTES)
    })
}
