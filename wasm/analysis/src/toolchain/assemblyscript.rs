//! Turns the wrapper that AssemblyScript wrote for an export into steps. Only the wrapper has the
//! number of an array's class.

use wasm_harness::syntax::quoted;

use crate::analysed::AnalysedModule;
use crate::toolchain::javascript::{self, pattern};
use crate::toolchain::own_exports;

const STRING_CLASS: u32 = 2;

pub fn is_glue(text: &str, module: &AnalysedModule) -> bool {
    text.contains("__lower") && own_exports::own_exports(module).any(|(_, name)| text.contains(&call_of(name)))
}

fn call_of(name: &str) -> String {
    format!("exports.{name}(")
}

/// The number of the class `String`, which is 1 before AssemblyScript 0.24. That of `ArrayBuffer` is one less.
fn string_class(module: &AnalysedModule, glue: &str) -> u32 {
    let stated = |size: &str| {
        pattern(&format!(r"__new\({size}, ([0-9])\)")).captures(glue).and_then(|found| found[1].parse::<u32>().ok())
    };
    let buffer = || stated(r"(?:value\.byteLength|length << align)");
    let from_glue = stated("length << 1").or_else(|| Some(buffer()? + 1));
    from_glue.filter(|&class| class > 0).or_else(|| class_of_file_names(module)).unwrap_or(STRING_CLASS)
}

/// The runtime has the names of its files as strings, each after its class and its length.
fn class_of_file_names(module: &AnalysedModule) -> Option<u32> {
    let mut windows = module.data.iter().flat_map(|segment| module.bytes[segment.range.clone()].windows(18));
    windows.find_map(|window| match window {
        [class @ (1 | 2), 0, 0, 0, _, 0, 0, 0, text @ ..] if text == b"~\0l\0i\0b\0/\0" => Some((*class).into()),
        _ => None,
    })
}

/// How `function` makes a buffer of `@size` bytes, which the collector must not take before the call.
pub fn allocator(module: &AnalysedModule, function: &str) -> String {
    let call = format!("{function}(@size, {})", string_class(module, "") - 1);
    if module.find_function("__pin").is_some() { format!("__pin({call})") } else { call }
}

/// Steps that make `data`, a string that holds the input. `glue` may be empty.
pub fn string(module: &AnalysedModule, glue: &str) -> Vec<String> {
    let allocate = format!("data = __pin(__new(@len(text), {}))", string_class(module, glue));
    vec!["text = @utf16(@input)".to_owned(), allocate, "@write(data, text)".to_owned()]
}

/// Steps that make an `ArrayBuffer` that holds the input.
fn buffer(module: &AnalysedModule, glue: &str, variable: &str) -> Vec<String> {
    let class = string_class(module, glue) - 1;
    vec![format!("{variable} = __pin(__new(@len, {class}))"), format!("@write({variable}, @input)")]
}

/// An array's header points at its buffer twice, and has the length in bytes and perhaps in items.
fn array(module: &AnalysedModule, glue: &str, class: &str, lengths: usize) -> Vec<String> {
    let header = format!("data = __pin(__new({}, {class}))", 8 + 4 * lengths);
    let words = ["bytes", "bytes", "@len", "@len"].into_iter().take(2 + lengths).enumerate();
    let stores = words.map(|(position, word)| format!("@store32(data + {}, {word})", 4 * position));
    buffer(module, glue, "bytes").into_iter().chain([header]).chain(stores).collect()
}

/// The steps, and whether the input is the only argument. `None` unless it takes a string or bytes.
pub fn wrapper(glue: &str, module: &AnalysedModule, name: &str) -> Option<(Vec<String>, bool)> {
    let (before, after) = glue.split_once(&call_of(name))?;
    let body = &before[before.rfind(&format!(" {name}("))?..];
    // Older glue spells `__setU8` out.
    let lowering = pattern(concat!(
        r"([\w$]+) = (?:__retain\()?__lower(String|Buffer|TypedArray|Array)\(",
        r"(?:(?:Uint8Array|__setU8|\(pointer, value\) => \{ new Uint8Array[^}]*\}), ([0-9]+), )?",
    ));
    let (parameter, mut steps) = lowering.captures_iter(body).find_map(|found| {
        let steps = match (&found[2], found.get(3).map(|class| class.as_str())) {
            ("String", _) => string(module, glue),
            ("Buffer", _) => buffer(module, glue, "data"),
            ("TypedArray", Some(class)) => array(module, glue, class, 1),
            (_, class) => array(module, glue, class?, 2),
        };
        Some((found.get(1)?.as_str(), steps))
    })?;
    let arguments: Vec<_> =
        javascript::list(after)?.iter().map(|&it| if it == parameter { "data" } else { "0" }).collect();
    if arguments.len() != module.export_signature(module.find_function(name)?).params().len() {
        return None;
    }
    steps.extend(body.contains("__setArgumentsLength").then(|| format!("__setArgumentsLength({})", arguments.len())));
    steps.push(format!("{}({})", quoted(name), arguments.join(", ")));
    Some((steps, arguments.len() == 1))
}
