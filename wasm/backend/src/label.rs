//! The part of a crash's message that is the same for every input. Optimised code sends several
//! assertions to one call, and then only their texts tell them apart.

use wasm_analysis::AnalysedModule;
use wasm_runtime::first_position;

/// Shorter text may be the input's, and occur in the module by chance.
const SHORTEST_LITERAL: usize = 8;

pub fn label_of(module: &AnalysedModule, message: &str) -> String {
    first_position(message).unwrap_or_else(|| literal_start(module, message).to_owned())
}

/// The longest start of `message`, in whole words, that the module's data holds.
fn literal_start<'a>(module: &AnalysedModule, message: &'a str) -> &'a str {
    let is_in_data = |text: &str| {
        let finder = memchr::memmem::Finder::new(text);
        module.data.iter().any(|segment| finder.find(&module.bytes[segment.range.clone()]).is_some())
    };
    let ends: Vec<usize> = message.match_indices(' ').map(|(end, _)| end).chain([message.len()]).collect();
    let found = ends.partition_point(|&end| is_in_data(&message[..end]));
    ends[..found].last().filter(|&&end| end >= SHORTEST_LITERAL).map_or("", |&end| &message[..end])
}

#[test]
fn a_label_has_the_position_or_the_literal_text_and_nothing_of_the_input() {
    let wat = r#"(module (memory 1) (data (i32.const 0) "unknown colour %s\00red\00"))"#;
    let module = AnalysedModule::new(
        wasm_module::Module::parse(wat::parse_str(wat).unwrap(), wasm_module::Engine::Wasmi).unwrap(),
    );
    for (message, label) in [
        ("Assertion failed: n < 3 (src/a.c:12, in parse)", "src/a.c:12"),
        ("panicked at src/lib.rs:3:5: the len is 3 but the index is 7", "src/lib.rs:3:5"),
        ("unknown colour mauve", "unknown colour"),
        ("red is not allowed", ""),
    ] {
        assert_eq!(label_of(&module, message), label);
    }
}
