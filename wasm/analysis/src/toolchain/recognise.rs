//! Fills in the true names of a module, or refuses one that cannot run on its own.

use anyhow::{Result, bail};
use wasm_harness::Harness;

use crate::analysed::AnalysedModule;
use crate::toolchain::glue::{self, Glue};
use crate::toolchain::kind::Toolchain;
use crate::toolchain::{minified_imports, own_exports, runtime};

/// Refuses a module that cannot run on its own, and fills in the true names of any other.
pub fn recognise(module: &mut AnalysedModule, harness: &Harness) -> Result<()> {
    refuse_the_unrunnable(module)?;
    let is_minified = Toolchain::of(module) == Toolchain::MinifiedEmscripten;
    let glue = if is_minified { Glue::of(module, harness)? } else { None };
    find_true_names(module, glue);
    Ok(())
}

/// Fills in the true names that the module's code shows, and its glue if that is given.
pub fn find_true_names(module: &mut AnalysedModule, glue: Option<Glue>) {
    let toolchain = Toolchain::of(module);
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
}

fn refuse_the_unrunnable(module: &AnalysedModule) -> Result<()> {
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
        || imports(|_, name| name.starts_with("syscall/js.")) && own_exports::own_exports(module).next().is_none()
    {
        bail!(
            "the module is Go built for JavaScript (GOOS=js), whose functions exist only as JavaScript values; \
             use a build for WASI (GOOS=wasip1 GOARCH=wasm, or tinygo -target=wasip1)"
        );
    }
    Ok(())
}
