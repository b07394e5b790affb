//! Finds the memory bugs that WebAssembly lets pass.
//!
//! [`fit`] decides what can be checked in a module without a false report: [`heap`] identifies the
//! allocator, and [`stack`] the stack's area. The instrumenter then adds the checks and
//! `runtime.wat`, and [`explain`] words what they find.

mod calls;
mod checks;
mod explain;
pub(crate) mod heap;
pub(crate) mod shadow;
pub(crate) mod stack;

use std::collections::HashSet;

use anyhow::Result;
use wasmparser::ExternalKind;

use crate::imports::Bindings;
use crate::module::Module;
use crate::{Harness, Role};
use calls::CallGraph;
pub use checks::Checks;
pub(crate) use explain::explain;
use heap::Heap;
pub use heap::HeapSetup;
use stack::StackArea;

/// What is checked in one module.
pub struct Sanitizer {
    pub(crate) heap: Option<Heap>,
    pub(crate) stack: Option<StackArea>,
    pub(crate) guards_null: bool,
    /// The memory that is appended to the module's, as [`shadow`] describes it.
    pub(crate) shadow: u32,
    /// The imports that stand in for `memcpy`.
    pub(crate) copying_imports: HashSet<u32>,
    /// The imports that are WASI's `fd_read`.
    pub(crate) reading_imports: HashSet<u32>,
    /// Each check that was asked for and cannot be made, with the reason, as a sentence.
    pub gaps: Vec<String>,
}

/// Prepares `module` for those of `checks` that suit it. Fails only for a mistake in the harness.
pub(crate) fn fit(module: &mut Module, harness: &Harness, bindings: &Bindings, checks: Checks) -> Result<()> {
    if !checks.any() {
        return Ok(());
    }
    let graph = CallGraph::of(module)?;
    let heap = Heap::identify(module, &graph, harness)?;
    let stack = StackArea::of(module, &graph);
    let null = null_page_is_unused(module, heap.is_ok(), stack.as_ref().ok().filter(|_| checks.stack));

    let mut gaps = Vec::new();
    let heap = wanted(checks.heap, "the heap", heap, &mut gaps);
    let stack = wanted(checks.stack, "the stack", stack, &mut gaps);
    let guards_null = wanted(checks.null, "the null page", null, &mut gaps).is_some();
    let imports = |wanted: Role| {
        let playing = (0..).zip(&bindings.functions).filter(|(_, binding)| binding.role == Some(wanted));
        playing.map(|(function, _)| function).collect()
    };
    let (copying_imports, reading_imports) = (imports(Role::Memcpy), imports("wasi:fd_read".parse()?));
    let shadow = module.memories.len() as u32;
    if let Some(main) = module.memories.get(module.main_memory) {
        module.memories.push(shadow::memory_type(main));
        module.reach(ExternalKind::Memory, shadow);
    }
    module.sanitizer = Some(Sanitizer { heap, stack, guards_null, shadow, copying_imports, reading_imports, gaps });
    Ok(())
}

/// Why the heap of `module` may not be checked unless the user asks, if that is so.
pub fn objection_to_default(module: &Module, harness: &Harness) -> Result<Option<String>> {
    Ok(match Heap::identify(module, &CallGraph::of(module)?, harness)? {
        Ok(heap) if heap.is_known_by_name => None,
        Ok(_) => Some("not all of the malloc family is known by name (--sanitize checks the heap anyway)".to_owned()),
        Err(reason) => Some(reason),
    })
}

/// The checks that `module` can have with no false report, and a sentence on each of the others.
pub fn default_checks(module: &Module, harness: &Harness) -> Result<(Checks, Vec<String>)> {
    let graph = CallGraph::of(module)?;
    let heap = Heap::identify(module, &graph, harness)?.and_then(|heap| match heap.is_known_by_name {
        true => Ok(heap),
        false => Err("not all of the malloc family is known by name".to_owned()),
    });
    let stack = StackArea::of(module, &graph);
    let null = null_page_is_unused(module, heap.is_ok(), stack.as_ref().ok());
    let mut gaps = Vec::new();
    let checks = Checks {
        heap: wanted(true, "the heap", heap, &mut gaps).is_some(),
        stack: wanted(true, "the stack", stack, &mut gaps).is_some(),
        null: wanted(true, "the null page", null, &mut gaps).is_some(),
    };
    Ok((checks, gaps))
}

impl Module {
    /// The sanitizer, unless there is no memory for it to watch.
    pub(crate) fn active_sanitizer(&self) -> Option<&Sanitizer> {
        self.sanitizer.as_ref().filter(|sanitizer| (sanitizer.shadow as usize) < self.memories.len())
    }
}

fn wanted<T>(is_wanted: bool, what: &str, possible: Result<T, String>, gaps: &mut Vec<String>) -> Option<T> {
    let possible = Some(possible).filter(|_| is_wanted)?;
    possible.map_err(|reason| gaps.push(format!("{what} is not checked: {reason}"))).ok()
}

/// Linkers for C leave the lowest addresses empty, or give them to the far end of the stack.
fn null_page_is_unused(module: &Module, has_heap: bool, stack: Option<&StackArea>) -> Result<(), String> {
    let lowest_data = stack::lowest_data(module);
    let reason = if module.memories.is_empty() || !(has_heap || module.stack_pointer.is_some()) {
        "the module does not have the layout of compiled C, so address 0 may be in use"
    } else if lowest_data.is_some_and(|address| address < shadow::NULL_PAGE_BYTES) {
        "the module keeps data there"
    } else if module.imports.iter().any(|import| import.name.starts_with("__ubsan_handle_dynamic_type_cache_miss")) {
        "clang's checks of casts read it, as their cache"
    } else if stack.is_none() && stack::may_start_at_zero(module) {
        "the stack may lie there, and is not checked"
    } else {
        return Ok(());
    };
    Err(reason.to_owned())
}
