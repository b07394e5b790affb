//! Chooses the checks that suit a module.

use std::collections::HashSet;

use anyhow::Result;
use wasm_harness::{Checks, Harness, Role};
use wasmparser::{ExternalKind, ValType};

use crate::analysed::AnalysedModule;
use crate::known_imports::is_from_cc;
use crate::sanitizer::heap::Trial;
use crate::sanitizer::{null, stack};
use crate::sanitizer_facts::{Heap, Sanitizer, StackArea};
use crate::shadow_size;

const NO_64_BIT_CHECKS: &str = "memory is not checked: the checks know only 32-bit addresses";
const FRAMES: &str = "the end of a stack frame";
const NOT_COMPILED: &str = "the module may not be the work of LLVM, so a function may read its caller's frame";

/// Prepares `module` for those of `checks` that suit it. `roles` are those of its imported functions.
/// Fails only for a mistake in the harness.
pub fn fit(
    module: &mut AnalysedModule,
    harness: &Harness,
    roles: &[Option<Role>],
    checks: Checks,
    trial: Trial,
) -> Result<()> {
    if !checks.any() {
        return Ok(());
    }
    if has_64_bit_memory(module) {
        module.sanitizer = Some(Sanitizer {
            heap: None,
            stack: None,
            guards_null: false,
            frames: None,
            allows_stack_scans: false,
            // There is no such memory, so no check is built in.
            shadow: module.memories.len() as u32,
            copying_imports: HashSet::new(),
            reading_imports: HashSet::new(),
            gaps: vec![NO_64_BIT_CHECKS.to_owned()],
        });
        return Ok(());
    }
    let graph = module.call_graph()?;
    let heap = Heap::identify(module, &graph, harness, trial)?;
    let stack = StackArea::of(module, &graph);
    let area = stack.as_ref().ok().copied();
    let null = match null::obstacle(module, harness, area, checks.stack) {
        // With neither a heap nor a stack, nothing suggests that the module has null pointers.
        None if heap.is_err() && area.is_none() => null::doubt(module, &graph, area),
        obstacle => obstacle,
    };

    let mut gaps = Vec::new();
    let heap = wanted(checks.heap, "the heap", heap, &mut gaps);
    // One sentence is enough on a stack that is not known.
    let frames = wanted(checks.frame && (area.is_some() || !checks.stack), FRAMES, stack.clone(), &mut gaps);
    let stack = wanted(checks.stack, "the stack", stack, &mut gaps);
    let guards_null = wanted(checks.null, "the null page", null.map_or(Ok(()), Err), &mut gaps).is_some();
    let imports = |wanted: Role| {
        let playing = (0..).zip(roles).filter(|(_, role)| **role == Some(wanted));
        playing.map(|(function, _)| function).collect()
    };
    let (copying_imports, reading_imports) = (imports(Role::Memcpy), imports("wasi:fd_read".parse()?));
    let shadow = add_shadow(module);
    module.sanitizer = Some(Sanitizer {
        heap,
        stack,
        guards_null,
        frames,
        allows_stack_scans: !is_from_cc(module),
        shadow,
        copying_imports,
        reading_imports,
        gaps,
    });
    Ok(())
}

/// Gives any module the code of `checks`, with a heap that has no blocks and a stack that has no end.
/// That must leave its behaviour as it is, so the pass can be tested on modules that suit no check.
pub fn impose(module: &mut AnalysedModule, checks: Checks) {
    if !checks.any() || has_64_bit_memory(module) {
        return;
    }
    let pointer = module.globals.iter().position(|ty| ty.mutable && ty.content_type == ValType::I32);
    let stack = pointer.map(|pointer| StackArea { pointer: pointer as u32, low: 0, high: u32::MAX });
    module.sanitizer = Some(Sanitizer {
        heap: checks.heap.then(|| Heap::empty(module)),
        stack: stack.filter(|_| checks.stack),
        guards_null: checks.null,
        frames: None,
        allows_stack_scans: false,
        shadow: add_shadow(module),
        copying_imports: HashSet::new(),
        reading_imports: HashSet::new(),
        gaps: Vec::new(),
    });
}

fn has_64_bit_memory(module: &AnalysedModule) -> bool {
    module.memories.iter().any(|memory| memory.memory64)
}

/// Gives the shadow's index. A module with no memory gets none.
fn add_shadow(module: &mut AnalysedModule) -> u32 {
    let shadow = module.memories.len() as u32;
    if let Some(main) = module.memories.get(module.main_memory) {
        module.memories.push(shadow_size::memory_type(main));
        module.reach(ExternalKind::Memory, shadow);
    }
    shadow
}

/// The checks that `module` can have with no false report, and a sentence on each of the others.
pub fn default_checks(module: &AnalysedModule, harness: &Harness, trial: Trial) -> Result<(Checks, Vec<String>)> {
    if has_64_bit_memory(module) {
        return Ok((Checks::default(), vec![NO_64_BIT_CHECKS.to_owned()]));
    }
    let graph = module.call_graph()?;
    let heap = Heap::identify(module, &graph, harness, trial)?.and_then(|heap| heap.doubt.map_or(Ok(()), Err));
    let stack = StackArea::of(module, &graph);
    let area = stack.as_ref().ok().copied();
    let null = null::doubt(module, &graph, area).or_else(|| null::obstacle(module, harness, area, true));
    let frames = stack::is_compiled(module).then_some(()).ok_or_else(|| NOT_COMPILED.to_owned());
    let mut gaps = Vec::new();
    let checks = Checks {
        heap: wanted(true, "the heap", heap, &mut gaps).is_some(),
        stack: wanted(true, "the stack", stack, &mut gaps).is_some(),
        null: wanted(true, "the null page", null.map_or(Ok(()), Err), &mut gaps).is_some(),
        frame: wanted(area.is_some(), FRAMES, frames, &mut gaps).is_some(),
    };
    Ok((checks, gaps))
}

fn wanted<T>(is_wanted: bool, what: &str, possible: Result<T, String>, gaps: &mut Vec<String>) -> Option<T> {
    let possible = Some(possible).filter(|_| is_wanted)?;
    possible.map_err(|reason| gaps.push(format!("{what} is not checked: {reason}"))).ok()
}
