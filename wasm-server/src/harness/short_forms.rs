//! The ready-made steps for a harness that gives none, and the module's initialiser.

use anyhow::{Result, bail};
use wasmparser::ExternalKind;

use super::syntax::quoted;
use super::{Harness, Step};
use crate::module::{Module, scalar_of};
use crate::near_names::suggest;

const LIBFUZZER_ENTRY: &str = "LLVMFuzzerTestOneInput";
const LIBFUZZER_SETUP: &str = "LLVMFuzzerInitialize";
pub const COMMAND_ENTRY: &str = "_start";
pub const INITIALISERS: [&str; 2] = ["_initialize", "__wasm_call_ctors"];

/// The steps for set-up (without the initialiser) and for each input.
pub fn steps(module: &Module, harness: &Harness) -> Result<(Vec<Step>, Vec<Step>)> {
    let mut setup = harness.setup.clone();
    if !harness.call.is_empty() {
        return Ok((setup, harness.call.clone()));
    }
    let has = |name: &str| module.find_function(name).is_some();
    let imports_wasi = module.imports.iter().any(|import| import.module.starts_with("wasi_"));
    let call = match harness.function.as_deref() {
        // Its arguments are a pointer and a length, so cutting them from the input would be a false crash.
        None | Some(LIBFUZZER_ENTRY) if has(LIBFUZZER_ENTRY) => {
            if has(LIBFUZZER_SETUP) && !setup.iter().any(|step| step.text().contains(LIBFUZZER_SETUP)) {
                setup.splice(0..0, libfuzzer_setup().into_iter().map(Step::from));
            }
            format!("{LIBFUZZER_ENTRY}(@input, @len)")
        }
        Some(function) => typed_call(module, function)?,
        None if has(COMMAND_ENTRY) && imports_wasi => format!("{COMMAND_ENTRY}()"),
        None => bail!(
            "the module is neither a libFuzzer target nor a WASI command, so name a function to call, or give --call: {}",
            suggest("", module.named_exports(ExternalKind::Func).map(|(_, name)| name))
        ),
    };
    Ok((setup, vec![call.into()]))
}

/// Passes pointers to an `argc` of 1 and to an `argv`, which lie in one block with `argv`'s items.
fn libfuzzer_setup() -> Vec<String> {
    vec![
        format!(r#"`argc ` = @alloc("\x01{}fuzz\0")"#, r"\0".repeat(15)),
        "@store32(`argc ` + 4, `argc ` + 8)".to_owned(),
        "@store32(`argc ` + 8, `argc ` + 16)".to_owned(),
        format!("{LIBFUZZER_SETUP}(`argc `, `argc ` + 4)"),
    ]
}

fn typed_call(module: &Module, function: &str) -> Result<String> {
    let Some(export) = module.find_function(function) else {
        let names = module.named_exports(ExternalKind::Func).map(|(_, name)| name);
        bail!("the module exports no function `{}`: {}", function.escape_debug(), suggest(function, names));
    };
    let mut arguments = Vec::new();
    for &ty in module.export_signature(export).params() {
        let Some(scalar) = scalar_of(ty) else {
            bail!("`{function}` takes a {ty}, but only i32, i64, f32 and f64 can be cut from an input; give --call");
        };
        arguments.push(format!("@{}()", scalar.name()));
    }
    Ok(format!("{}({})", quoted(function), arguments.join(", ")))
}
