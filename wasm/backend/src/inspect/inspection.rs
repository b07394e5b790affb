//! Looks at a module, and drafts a harness for it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use shim_target::Target;
use wasm_analysis::toolchain::{allocator, entries, recognise};
use wasm_analysis::{AnalysedModule, Glue, Toolchain, short_forms};
use wasm_harness::{Harness, Options, Role, Step};
use wasm_module::{Engine, Module};
use wasm_runtime::{Bindings, WasmTarget};
use wasmparser::{ExternalKind, FuncType, TypeRef, ValType};

use crate::inspect::embind::{self, Embind};

const MOST_ENTRIES: usize = 8;

pub struct Inspection {
    pub toolchain: &'static str,
    /// The features of WebAssembly that it uses, beyond the first version.
    pub features: Vec<&'static str>,
    pub glue: Option<PathBuf>,
    /// Whether it has imports or exports that only its glue could name.
    pub lacks_glue: bool,
    pub bytes: usize,
    pub functions: usize,
    pub allocator: Option<String>,
    /// The calls that are made before the harness's own.
    pub initialisers: Vec<String>,
    pub imports: Vec<Item>,
    pub exports: Vec<Item>,
    /// The functions registered with embind, each with the step that calls it, and then the constants.
    pub embind: Vec<String>,
    /// The likeliest first.
    pub entries: Vec<String>,
    /// Whether the module needs no harness.
    pub is_unambiguous: bool,
    /// Without steps.
    pub harness: Harness,
    /// The same with each choice of steps, the likeliest first.
    pub drafts: Vec<Harness>,
}

/// An import or an export.
pub struct Item {
    pub name: String,
    pub true_name: Option<String>,
    pub ty: String,
    /// For an imported function: its role, or `None` for a stub.
    pub role: Option<Role>,
    pub is_function: bool,
}

/// Of `given`, only the module, the glue and the imports count.
pub fn inspect(given: &Harness) -> Result<Inspection> {
    let harness =
        Harness { glue: given.glue.clone(), imports: given.imports.clone(), ..Harness::of_module(&given.module) };
    let mut module = AnalysedModule::new(Module::load(&harness.module, Engine::Wasmtime)?);
    recognise::recognise(&mut module, &harness)?;
    let toolchain = Toolchain::of(&module);
    let glue = Glue::of(&module, &harness)?;
    let bindings = Bindings::new(&module, &harness)?;
    let allocator = allocator::infer(&mut module);

    let embind = if toolchain.is_emscripten() { run_constructors(&harness) } else { Ok(Embind::default()) };
    let embind = embind.inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default();
    let mut callable: Vec<_> = embind.functions.iter().filter_map(|it| Some((&it.name, it.steps(&embind)?))).collect();
    callable.sort_by_key(|(name, _)| (name.contains(['.', ' ']), !entries::reads_input(name)));
    let mut guesses: Vec<_> = callable.into_iter().map(|(name, steps)| (format!("{name} (embind)"), steps)).collect();
    // Beside embind's functions, exports with no known name are its runtime.
    let is_nameless = |entry: &entries::Entry| !embind.functions.is_empty() && entry.name.len() <= 2;
    let exported = entries::ranked(&module, glue.as_ref()).into_iter().filter(|(entry, _)| !is_nameless(entry));
    guesses.extend(exported.map(|(entry, bytes)| {
        let signature = type_of(module.export_signature(entry.export));
        (format!("{}{signature}, which reaches {} KB of code", entry.name, bytes.div_ceil(1000)), entry.steps)
    }));

    let ready_made = short_forms::steps(&module, &harness).ok();
    let is_unambiguous = ready_made.is_some();
    let mut drafts = Vec::from_iter(ready_made.map(|(setup, call)| Harness { setup, call, ..harness.clone() }));
    for (_, steps) in &guesses {
        let call = steps.iter().cloned().map(Step::from).collect();
        if drafts.iter().all(|draft| draft.call != call) {
            drafts.push(Harness { call, guessed: true, ..harness.clone() });
        }
    }
    let called = |export| {
        let mut steps = drafts.iter().take(1).flat_map(|draft| &draft.call);
        steps.any(|step| module.find_function(step.text().trim_end_matches("()")) == Some(export))
    };
    Ok(Inspection {
        toolchain: name_of(toolchain),
        features: module.used_features(),
        lacks_glue: glue.is_none() && toolchain.has_glue(),
        glue: glue.map(|glue| glue.path),
        bytes: module.bytes.len(),
        functions: module.bodies.len(),
        allocator,
        initialisers: short_forms::opening(&module, called).into_iter().map(String::from).collect(),
        imports: imports(&module, &bindings),
        exports: exports(&module),
        embind: embind.functions.iter().map(declaration).chain(embind.constants.iter().cloned()).collect(),
        entries: guesses.into_iter().map(|(line, _)| line).take(MOST_ENTRIES).collect(),
        is_unambiguous,
        harness,
        drafts,
    })
}

fn run_constructors(harness: &Harness) -> Result<Embind> {
    let harness = Harness { call: vec!["0".into()], ..harness.clone() };
    // wasmi starts at once, but lacks exceptions.
    let open = |engine| WasmTarget::open(&harness, &Options { engine, ..Options::default() });
    let mut target = open(Engine::Wasmi).or_else(|_| open(Engine::Wasmtime))?;
    target.start_tracing()?;
    target.prepare().context("cannot run the module's constructors")?;
    let events = target.take_trace();
    Ok(Embind::read(&events, &target.guest().context("there is no instance")?.memory().0))
}

fn declaration(function: &embind::Function) -> String {
    let embind::Function { name, parameters, result, .. } = function;
    let call = function.call(if parameters.is_empty() { &[] } else { &["..."] });
    format!("{name}({}) -> {result}: {call}", parameters.join(", "))
}

fn name_of(toolchain: Toolchain) -> &'static str {
    match toolchain {
        Toolchain::Emscripten => "Emscripten",
        Toolchain::MinifiedEmscripten => "Emscripten, minified",
        Toolchain::WasmBindgen => "Rust with wasm-bindgen",
        Toolchain::AssemblyScript => "AssemblyScript",
        Toolchain::TinyGo => "TinyGo",
        Toolchain::Go => "Go",
        Toolchain::Rust => "Rust",
        Toolchain::Clang => "clang",
        Toolchain::Unknown => "unknown",
    }
}

fn type_of(signature: &FuncType) -> String {
    let list = |types: &[ValType]| types.iter().map(ValType::to_string).collect::<Vec<_>>().join(", ");
    let arrow = if signature.results().is_empty() { "" } else { " -> " };
    format!("({}){arrow}{}", list(signature.params()), list(signature.results()))
}

fn item(module: &AnalysedModule, name: String, kind: ExternalKind, index: u32) -> Item {
    let is_function = matches!(kind, ExternalKind::Func | ExternalKind::FuncExact);
    let ty = match kind {
        ExternalKind::Func | ExternalKind::FuncExact => type_of(module.signature(index)),
        ExternalKind::Table => "table".to_owned(),
        ExternalKind::Memory => "memory".to_owned(),
        ExternalKind::Global => "global".to_owned(),
        ExternalKind::Tag => "tag".to_owned(),
    };
    let true_name = module.true_names.get(&index).filter(|_| is_function).cloned();
    Item { name, true_name, ty, role: None, is_function }
}

fn imports(module: &AnalysedModule, bindings: &Bindings) -> Vec<Item> {
    let functions = (0..).zip(&bindings.functions).map(|(index, binding)| Item {
        role: binding.role,
        ..item(module, binding.key.clone(), ExternalKind::Func, index)
    });
    let others = module.imports.iter().filter_map(|import| {
        let kind = match import.ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => return None,
            TypeRef::Table(_) => ExternalKind::Table,
            TypeRef::Memory(_) => ExternalKind::Memory,
            TypeRef::Global(_) => ExternalKind::Global,
            TypeRef::Tag(_) => ExternalKind::Tag,
        };
        Some(item(module, import.key(), kind, 0))
    });
    functions.chain(others).collect()
}

fn exports(module: &AnalysedModule) -> Vec<Item> {
    let exports = module.exports.iter();
    exports.filter_map(|export| Some(item(module, export.name.clone()?, export.kind, export.index))).collect()
}
