//! Turns the wrapper that AssemblyScript wrote for an export into steps. Only the wrapper has the
//! number of an array's class.

use super::glue::pattern;
use super::javascript;
use crate::harness::quoted;
use crate::module::Module;

pub fn is_glue(text: &str, module: &Module) -> bool {
    text.contains("__lower") && super::entries::own_exports(module).any(|(_, name)| text.contains(&call_of(name)))
}

fn call_of(name: &str) -> String {
    format!("exports.{name}(")
}

/// Steps that make `data`, a string that holds the input.
pub fn string() -> Vec<String> {
    ["text = @utf16(@input)", "data = __pin(__new(@len(text), 2))", "@write(data, text)"].map(str::to_owned).into()
}

/// An array's header points at its buffer twice, and has the length in bytes and perhaps in items.
fn array(class: &str, lengths: usize) -> Vec<String> {
    let header = format!("data = __pin(__new({}, {class}))", 8 + 4 * lengths);
    let words = ["bytes", "bytes", "@len", "@len"].into_iter().take(2 + lengths).enumerate();
    let stores = words.map(|(position, word)| format!("@store32(data + {}, {word})", 4 * position));
    ["bytes = @alloc(@input)".to_owned(), header].into_iter().chain(stores).collect()
}

/// The steps, and whether the input is the only argument. `None` unless it takes a string or bytes.
pub fn wrapper(glue: &str, module: &Module, name: &str) -> Option<(Vec<String>, bool)> {
    let (before, after) = glue.split_once(&call_of(name))?;
    let body = &before[before.rfind(&format!(" {name}("))?..];
    let lowering = pattern(
        r"([\w$]+) = (?:__retain\()?__lower(String|Buffer|TypedArray|Array)\((?:(?:Uint8Array|__setU8), ([0-9]+), )?",
    );
    let (parameter, mut steps) = lowering.captures_iter(body).find_map(|found| {
        let steps = match (&found[2], found.get(3).map(|class| class.as_str())) {
            ("String", _) => string(),
            ("Buffer", _) => vec!["data = @alloc(@input)".to_owned()],
            ("TypedArray", Some(class)) => array(class, 1),
            (_, class) => array(class?, 2),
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
