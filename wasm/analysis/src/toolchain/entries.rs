//! Guesses which exports take an input, and how.

use std::collections::HashSet;

use wasm_harness::syntax::quoted;
use wasm_module::ExportId;
use wasm_module::operators::operators;
use wasm_module::types::{scalar_of, shape};
use wasmparser::{Operator, ValType};

use crate::analysed::AnalysedModule;
use crate::toolchain::glue::Glue;
use crate::toolchain::kind::Toolchain;
use crate::toolchain::own_exports::{self, own_exports};
use crate::toolchain::{assemblyscript, bindgen};

/// Parts of the names of functions that read untrusted input.
const VERBS: &str = "pars decod decompress inflat unpack deserial disassembl format load read exec eval compil \
    transform convert render validat verif scan lex tokeniz minif from process";
/// Following the calls of more exports than this would take long.
const MAX_RANKED: usize = 2000;

pub struct Entry {
    /// Its true name, by which steps can call it.
    pub name: String,
    pub export: ExportId,
    pub steps: Vec<String>,
    /// Whether it could hardly be meant to be called in another way.
    pub is_sure: bool,
}

/// The one way to feed the module, if there is no other.
pub fn unambiguous(module: &AnalysedModule, glue: Option<&Glue>) -> Option<Entry> {
    let mut entries = guesses(module, glue);
    let is_alone = glue.is_some() && !Toolchain::of(module).is_emscripten() || own_exports(module).count() == 1;
    entries.next().filter(|entry| is_alone && entry.is_sure && entries.next().is_none())
}

/// The likeliest first: by name, and then by how much code they can reach.
pub fn ranked(module: &AnalysedModule, glue: Option<&Glue>) -> Vec<(Entry, usize)> {
    let callees: Vec<Vec<u32>> = (module.bodies.iter())
        .map(|body| {
            let callees = operators(module, body).filter_map(|operator| match operator {
                Operator::Call { function_index } | Operator::ReturnCall { function_index } => Some(function_index),
                _ => None,
            });
            callees.collect::<HashSet<_>>().into_iter().collect()
        })
        .collect();
    let reach = |entry: &Entry| {
        let (mut seen, mut bytes) = (vec![false; module.bodies.len()], 0);
        let mut pending = vec![module.exports[entry.export].index];
        while let Some(function) = pending.pop() {
            let body = function.wrapping_sub(module.imported_function_count()) as usize;
            if seen.get_mut(body).is_some_and(|seen| !std::mem::replace(seen, true)) {
                bytes += module.bodies[body].range.len();
                pending.extend(&callees[body]);
            }
        }
        bytes
    };
    let mut entries: Vec<_> = guesses(module, glue).take(MAX_RANKED).map(|entry| (reach(&entry), entry)).collect();
    entries.sort_by_key(|(bytes, entry)| {
        std::cmp::Reverse(bytes * (1 + 15 * usize::from(reads_input(&entry.name))) * (1 + usize::from(entry.is_sure)))
    });
    entries.into_iter().map(|(bytes, entry)| (entry, bytes)).collect()
}

/// Going by its name.
pub fn reads_input(name: &str) -> bool {
    let name = name.to_lowercase();
    VERBS.split(' ').any(|verb| name.contains(verb))
}

fn guesses<'a>(module: &'a AnalysedModule, glue: Option<&'a Glue>) -> impl Iterator<Item = Entry> + 'a {
    let toolchain = Toolchain::of(module);
    let has_allocator = own_exports::NAMES.iter().any(|name| module.find_callable(name).is_some());
    own_exports(module).filter_map(move |(export, name)| {
        let (steps, is_sure) = match (glue, toolchain) {
            (Some(glue), Toolchain::WasmBindgen) => bindgen::wrapper(&glue.text, module, name)?,
            (Some(glue), Toolchain::AssemblyScript) => assemblyscript::wrapper(&glue.text, module, name)?,
            _ => by_signature(module, toolchain, export, name, has_allocator)?,
        };
        Some(Entry { name: name.to_owned(), export, steps, is_sure })
    })
}

fn by_signature(
    module: &AnalysedModule,
    toolchain: Toolchain,
    export: ExportId,
    name: &str,
    has_allocator: bool,
) -> Option<(Vec<String>, bool)> {
    let signature = module.export_signature(export);
    let call = |first: &[&str]| {
        let zeros = std::iter::repeat_n("0", signature.params().len() - first.len());
        format!("{}({})", quoted(name), first.iter().copied().chain(zeros).collect::<Vec<_>>().join(", "))
    };
    let pointers = signature.params().iter().take_while(|&&ty| ty == ValType::I32).count();
    let has_no_addresses = !signature.params().contains(&ValType::I32) || !may_use_memory(module, export);
    let is_bindgen = toolchain == Toolchain::WasmBindgen;
    let has_return_area = is_bindgen
        && signature.results().is_empty()
        && module.find_function("__wbindgen_add_to_stack_pointer").is_some();
    Some(match pointers {
        _ if signature.params().is_empty() => {
            // Some allocators remember the buffer that they gave out.
            (has_allocator && reads_input(name)).then(|| (vec!["@alloc(@input)".to_owned(), call(&[])], false))?
        }
        _ if has_no_addresses => {
            let cuts = signature.params().iter().map(|&ty| Some(format!("@{}()", scalar_of(ty)?.name())));
            let cuts = cuts.collect::<Option<Vec<_>>>()?;
            (vec![call(&cuts.iter().map(String::as_str).collect::<Vec<_>>())], true)
        }
        0 => return None,
        _ if toolchain == Toolchain::AssemblyScript => {
            module.find_function("__pin")?;
            let count = signature.params().len();
            let length = module.find_function("__setArgumentsLength").map(|_| format!("__setArgumentsLength({count})"));
            (assemblyscript::string(module, "").into_iter().chain(length).chain([call(&["data"])]).collect(), false)
        }
        3.. if has_return_area => (vec![bindgen::RETURN_AREA.to_owned(), call(&["ret", "@input", "@len"])], false),
        1 => (vec![call(&["@cstr(@input)"])], false),
        _ => {
            // Rust may take the bytes for valid UTF-8.
            let is_sure = has_allocator && !is_bindgen && shape(signature).starts_with("ii:");
            (vec![call(&["@input", "@len"])], is_sure)
        }
    })
}

/// False only for a function that touches no memory and calls nothing but itself.
fn may_use_memory(module: &AnalysedModule, export: ExportId) -> bool {
    let function = module.exports[export].index;
    let Some(body) = module.body(function) else { return true };
    let reaches_out = |operator: Operator<'_>| match operator {
        Operator::Call { function_index } => function_index != function,
        _ => ["Load", "Store", "Memory", "Call"].iter().any(|part| format!("{operator:?}").contains(part)),
    };
    !module.memories.is_empty() && operators(module, body).any(reaches_out)
}
