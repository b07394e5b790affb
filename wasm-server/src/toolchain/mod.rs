//! Tells what built a module, and gives back the names that its minifier took.
//!
//! The names come from the JavaScript beside the module ([`glue`]), else from the shape of the code
//! ([`minified_imports`], [`runtime`]). They go into [`Module::true_names`], and from then on the
//! module is treated like one that had kept them.

mod assemblyscript;
mod bindgen;
mod call_sites;
pub mod entries;
mod glue;
mod javascript;
mod minified_imports;
mod runtime;
mod stat_layout;

use anyhow::{Result, bail};
use wasmparser::{ExternalKind, Operator};

use crate::Harness;
use crate::module::{Body, Module};
pub use assemblyscript::allocator as assemblyscript_allocator;
pub use glue::{Glue, find_glue};
pub(crate) use runtime::is_dlmalloc;
pub use stat_layout::stat_layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    Emscripten,
    MinifiedEmscripten,
    WasmBindgen,
    AssemblyScript,
    TinyGo,
    Go,
    Rust,
    Clang,
    Unknown,
}

impl Toolchain {
    pub fn of(module: &Module) -> Self {
        let exports = module.exports.iter().filter_map(|export| export.name.as_deref());
        let names: Vec<&str> = module.imports.iter().map(|import| import.name.as_str()).chain(exports).collect();
        let has = |parts: &[&str]| names.iter().any(|name| parts.iter().any(|part| name.contains(part)));
        let producers = String::from_utf8_lossy(module.custom_section("producers").unwrap_or_default());
        let has_section = |name| module.custom_section(name).is_some();
        match () {
            _ if has(&["__wbindgen", "__wbg_"]) => Self::WasmBindgen,
            _ if has(&["emscripten_", "_embind_", "__syscall_", "stackSave", "setThrew"]) => Self::Emscripten,
            _ if has_minified_imports(module) => Self::MinifiedEmscripten,
            _ if has(&["__rtti_base", "__setArgumentsLength", "__unpin"]) => Self::AssemblyScript,
            _ if has_section("go:buildid") || has_section("go.buildid") || has(&["runtime.wasmExit"]) => Self::Go,
            _ if producers.contains("TinyGo") || has(&["go_scheduler", "runtime.ticks", "syscall.seek"]) => {
                Self::TinyGo
            }
            _ if producers.contains("Go cmd/compile") => Self::Go,
            _ if producers.contains("rustc") => Self::Rust,
            _ if producers.contains("clang") => Self::Clang,
            _ => Self::Unknown,
        }
    }

    /// Whether its JavaScript tells something that the module does not.
    pub fn has_glue(self) -> bool {
        matches!(self, Self::MinifiedEmscripten | Self::WasmBindgen | Self::AssemblyScript)
    }

    pub fn is_emscripten(self) -> bool {
        matches!(self, Self::Emscripten | Self::MinifiedEmscripten)
    }
}

/// Emscripten's minifier leaves names of one or two characters, in the module `a` or the usual ones.
fn has_minified_imports(module: &Module) -> bool {
    let is_short = |name: &str| (1..=2).contains(&name.len());
    let imports = || module.imported_functions().map(|(import, _)| import);
    let exports = || module.named_exports(ExternalKind::Func).map(|(_, name)| name);
    module.imports.iter().any(|import| import.name == "a")
        && imports().next().is_some()
        && imports().all(|import| is_short(&import.name))
        && imports().all(|import| matches!(import.module.as_str(), "a" | "env") || import.module.starts_with("wasi_"))
        && (imports().all(|import| import.module == "a") || exports().all(is_short))
}

/// Refuses a module that cannot run on its own, and fills in the true names of any other.
pub fn recognise(module: &mut Module, harness: &Harness) -> Result<()> {
    refuse_the_unrunnable(module)?;
    let toolchain = Toolchain::of(module);
    let glue = if toolchain == Toolchain::MinifiedEmscripten { Glue::of(module, harness)? } else { None };
    if let Some(glue) = &glue {
        module.true_names = glue.true_names(module);
    }
    runtime::name_functions(module, toolchain);
    if toolchain == Toolchain::MinifiedEmscripten {
        for (import, name) in minified_imports::infer(module) {
            // The glue may know no more of an import than that it can fail.
            module.true_names.entry(import).and_modify(|known| glue::refine(known, name)).or_insert(name.to_owned());
        }
    }
    if let Some(glue) = &glue {
        for import in glue.exits(module) {
            module.true_names.insert(import, "exit".to_owned());
        }
    }
    Ok(())
}

fn refuse_the_unrunnable(module: &Module) -> Result<()> {
    let imports = |test: fn(&str, &str) -> bool| module.imports.iter().any(|import| test(&import.module, &import.name));
    if ["dylink", "dylink.0"].iter().any(|name| module.custom_section(name).is_some())
        || imports(|from, _| matches!(from, "GOT.mem" | "GOT.func"))
    {
        bail!(
            "the module uses dynamic linking, so it needs a loader and the modules that it links to; \
             use a statically linked build (with Emscripten, one without -sMAIN_MODULE and -sSIDE_MODULE)"
        );
    }
    // TinyGo's exports can be called without the JavaScript side, if there are any.
    if imports(|_, name| name == "runtime.wasmExit")
        || imports(|_, name| name.starts_with("syscall/js.")) && entries::own_exports(module).next().is_none()
    {
        bail!(
            "the module is Go built for JavaScript (GOOS=js), whose functions exist only as JavaScript values; \
             use a build for WASI (GOOS=wasip1 GOARCH=wasm, or tinygo -target=wasip1)"
        );
    }
    Ok(())
}

/// Up to the first fault, which the instrumenter reports.
fn operators<'a>(module: &'a Module, body: &Body) -> impl Iterator<Item = Operator<'a>> + use<'a> {
    module.code(body).get_operators_reader().into_iter().flatten().map_while(Result::ok)
}
