//! Lets the steps allocate through a `malloc` that only a trial finds.

use wasm_analysis::sanitizer::candidates::Candidates;
use wasm_analysis::{AnalysedModule, Toolchain};
use wasm_harness::syntax::quoted;
use wasmparser::ExternalKind;

use crate::heap_trial::search::find_allocator;

/// An expression with `@size`. Only where data cannot go in new pages: memory cannot grow, or Emscripten's heap takes it all.
pub fn allocator_template(module: &mut AnalysedModule) -> Option<String> {
    let memory = module.memories.get(module.main_memory).filter(|memory| !memory.memory64)?;
    if !Toolchain::of(module).is_emscripten() && memory.maximum != Some(memory.initial) {
        return None;
    }
    let graph = module.call_graph().ok()?;
    let allocator = find_allocator(&Candidates { module, graph: &graph }).ok()?;
    let (&function, member) = allocator.members.get_key_value(&allocator.malloc?)?;
    // The family's own name would promise the usual order of the arguments.
    let name = if member.is_swapped { "allocate" } else { member.role.name() };
    if module.find_callable(name).is_some() {
        return None;
    }
    module.true_names.insert(function, name.to_owned());
    module.reach(ExternalKind::Func, function);
    let arguments =
        member.plain_arguments().into_iter().map(|given| given.map_or("@size".to_owned(), |it| it.to_string()));
    Some(format!("{}({})", quoted(name), arguments.collect::<Vec<_>>().join(", ")))
}
