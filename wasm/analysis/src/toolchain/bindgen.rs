//! Turns the wrapper that wasm-bindgen wrote for an export into steps.

use wasm_harness::syntax::quoted;

use crate::analysed::AnalysedModule;
use crate::toolchain::javascript::{self, pattern};
use crate::toolchain::own_exports;

pub const RETURN_AREA: &str = "ret = __wbindgen_add_to_stack_pointer(-16)";
/// What follows a call in its wrapper ends sooner than this.
const WRAPPER_BYTES: usize = 4096;

pub fn is_glue(text: &str, module: &AnalysedModule) -> bool {
    own_exports::own_exports(module).take(8).any(|(_, name)| text.contains(&format!("wasm.{name}(")))
}

/// The steps, and whether all arguments are the input or optional.
/// `None` unless the function takes a string or bytes, and is no method.
pub fn wrapper(glue: &str, module: &AnalysedModule, name: &str) -> Option<(Vec<String>, bool)> {
    let call = format!("wasm.{name}(");
    let (before, after) = glue.split_once(&call)?;
    let before = &before[before.rfind("\n}").unwrap_or(0).max(before.rfind("\n    }\n").unwrap_or(0))..];
    let arguments = javascript::list(after)?;
    let after = &after[..after.floor_char_boundary(WRAPPER_BYTES)];
    let after = after.split("\n}").next()?.split("/**").next()?;
    let signature = module.export_signature(module.find_function(name)?);
    if arguments.len() != signature.params().len() || arguments.iter().any(|argument| argument.starts_with("this.")) {
        return None;
    }

    let mut steps = Vec::new();
    let (mut is_sure, mut length) = (true, None);
    let mut passed = Vec::new();
    for argument in arguments {
        let definition = before.split_once(&format!("{argument} = ")).and_then(|(_, rest)| rest.lines().next());
        let definition = definition.filter(|_| argument.starts_with("ptr")).unwrap_or(argument);
        passed.push(match definition {
            "retptr" => {
                steps.push(RETURN_AREA.to_owned());
                "ret"
            }
            _ if definition.starts_with("isLikeNone(") => "0",
            _ if definition.starts_with("len") => length.take().unwrap_or("0"),
            _ if definition.starts_with("passStringToWasm") || definition.starts_with("passArray8ToWasm") => {
                if passed.contains(&"data") {
                    is_sure = false;
                    length = Some("0");
                    r#""""#
                } else {
                    let is_text = definition.starts_with("passString");
                    steps.push(format!("data = {}", if is_text { "@utf8(@input)" } else { "@input" }));
                    length = Some("@len(data)");
                    "data"
                }
            }
            _ => {
                is_sure = false;
                "0"
            }
        });
    }
    if !passed.contains(&"data") {
        return None;
    }

    let call = format!("{}({})", quoted(name), passed.join(", "));
    let failed = pattern(r"if \((?:r([0-9])|ret\[([0-9])\])\) \{").captures(after);
    match failed.and_then(|found| found.extract::<1>().1[0].parse::<usize>().ok()) {
        Some(word) if passed.contains(&"ret") => {
            steps.extend([call, format!("@require(@load32(ret + {}) == 0)", 4 * word)])
        }
        Some(word) if word < signature.results().len() => {
            let names: Vec<String> = (0..=word).map(|position| format!("r{position}")).collect();
            steps.extend([format!("{} = {call}", names.join(", ")), format!("@require(r{word} == 0)")]);
        }
        _ => steps.push(call),
    }
    Some((steps, is_sure))
}
