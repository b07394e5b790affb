//! Finds the memory bugs that WebAssembly lets pass.
//!
//! [`fit`] decides what can be checked in a module, and [`default_checks`] which of that gives no false
//! report: [`heap`] identifies the allocator, [`stack`] the stack's area, and [`null`] what lies at address 0.
//! The instrumenter then adds the checks and `runtime.wat`, and [`explain`] words what they find.

pub(crate) mod allocator;
mod calls;
mod checks;
mod explain;
pub(crate) mod heap;
mod null;
pub(crate) mod shadow;
pub(crate) mod stack;

use std::collections::HashSet;

use anyhow::Result;
use wasmparser::{ExternalKind, ValType};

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
    let area = stack.as_ref().ok().copied();
    let null = match null::obstacle(module, harness, area, checks.stack) {
        // With neither a heap nor a stack, nothing suggests that the module has null pointers.
        None if heap.is_err() && area.is_none() => null::doubt(module, &graph, area),
        obstacle => obstacle,
    };

    let mut gaps = Vec::new();
    let heap = wanted(checks.heap, "the heap", heap, &mut gaps);
    let stack = wanted(checks.stack, "the stack", stack, &mut gaps);
    let guards_null = wanted(checks.null, "the null page", null.map_or(Ok(()), Err), &mut gaps).is_some();
    let imports = |wanted: Role| {
        let playing = (0..).zip(&bindings.functions).filter(|(_, binding)| binding.role == Some(wanted));
        playing.map(|(function, _)| function).collect()
    };
    let (copying_imports, reading_imports) = (imports(Role::Memcpy), imports("wasi:fd_read".parse()?));
    let shadow = add_shadow(module);
    module.sanitizer = Some(Sanitizer { heap, stack, guards_null, shadow, copying_imports, reading_imports, gaps });
    Ok(())
}

/// Gives any module the code of `checks`, with a heap that has no blocks and a stack that has no end.
/// That must leave its behaviour as it is, so the pass can be tested on modules that suit no check.
pub fn impose(module: &mut Module, checks: Checks) {
    if !checks.any() {
        return;
    }
    let pointer = module.globals.iter().position(|ty| ty.mutable && ty.content_type == ValType::I32);
    let stack = pointer.map(|pointer| StackArea { pointer: pointer as u32, low: 0, high: u32::MAX });
    module.sanitizer = Some(Sanitizer {
        heap: checks.heap.then(|| Heap::empty(module)),
        stack: stack.filter(|_| checks.stack),
        guards_null: checks.null,
        shadow: add_shadow(module),
        copying_imports: HashSet::new(),
        reading_imports: HashSet::new(),
        gaps: Vec::new(),
    });
}

/// Gives the shadow's index. A module with no memory gets none.
fn add_shadow(module: &mut Module) -> u32 {
    let shadow = module.memories.len() as u32;
    if let Some(main) = module.memories.get(module.main_memory) {
        module.memories.push(shadow::memory_type(main));
        module.reach(ExternalKind::Memory, shadow);
    }
    shadow
}

/// The checks that `module` can have with no false report, and a sentence on each of the others.
pub fn default_checks(module: &Module, harness: &Harness) -> Result<(Checks, Vec<String>)> {
    let graph = CallGraph::of(module)?;
    let heap = Heap::identify(module, &graph, harness)?.and_then(|heap| heap.doubt.map_or(Ok(()), Err));
    let stack = StackArea::of(module, &graph);
    let area = stack.as_ref().ok().copied();
    let null = null::doubt(module, &graph, area).or_else(|| null::obstacle(module, harness, area, true));
    let mut gaps = Vec::new();
    let checks = Checks {
        heap: wanted(true, "the heap", heap, &mut gaps).is_some(),
        stack: wanted(true, "the stack", stack, &mut gaps).is_some(),
        null: wanted(true, "the null page", null.map_or(Ok(()), Err), &mut gaps).is_some(),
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
