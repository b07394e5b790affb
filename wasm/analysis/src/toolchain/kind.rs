//! The toolchains that are told apart.

use wasmparser::ExternalKind;

use crate::analysed::AnalysedModule;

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
    pub fn of(module: &AnalysedModule) -> Self {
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
fn has_minified_imports(module: &AnalysedModule) -> bool {
    let is_short = |name: &str| (1..=2).contains(&name.len());
    let imports = || module.imported_functions().map(|(import, _)| import);
    let exports = || module.named_exports(ExternalKind::Func).map(|(_, name)| name);
    module.imports.iter().any(|import| import.name == "a")
        && imports().next().is_some()
        && imports().all(|import| is_short(&import.name))
        && imports().all(|import| matches!(import.module.as_str(), "a" | "env") || import.module.starts_with("wasi_"))
        && (imports().all(|import| import.module == "a") || exports().all(is_short))
}
