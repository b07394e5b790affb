//! The tracefile that `genhtml`, editors and CI services read.

use std::collections::HashMap;
use std::fmt::{self, Write};

use shim_target::coverage::{CodeCoverage, Function, SourceBranch, SourceFile, Tally};

/// Empty if there is no debugging information for the code that is wanted.
pub fn lcov(coverage: &CodeCoverage, with_library: bool) -> Result<String, fmt::Error> {
    let mut functions = HashMap::<&str, Vec<(u32, &Function)>>::new();
    for function in &coverage.functions {
        if let Some((path, line)) = function.home.as_ref().and_then(|home| home.file.as_deref().zip(home.line)) {
            functions.entry(path).or_default().push((line, function));
        }
    }
    let mut text = String::new();
    for (path, file) in coverage.files.iter().filter(|(_, file)| with_library || !file.is_library) {
        writeln!(text, "TN:\nSF:{}", field(path))?;
        write_record(&mut text, coverage, file, functions.get(path.as_str()).map_or(&[], Vec::as_slice))?;
    }
    Ok(text)
}

fn write_record(
    text: &mut String,
    coverage: &CodeCoverage,
    file: &SourceFile,
    functions: &[(u32, &Function)],
) -> fmt::Result {
    // Readers split these lines at commas.
    let name = |function: &Function| field(&coverage.label(function)).replace(',', ";");
    for (line, function) in functions {
        writeln!(text, "FN:{line},{}", name(function))?;
    }
    for (_, function) in functions {
        writeln!(text, "FNDA:{},{}", function.calls, name(function))?;
    }
    write_tally(text, "FN", Tally::of(functions.iter().map(|(_, function)| function.calls)))?;
    for (block, SourceBranch { line, ways }) in file.branches.iter().enumerate() {
        for (way, count) in ways.iter().enumerate() {
            let count = if ways.iter().all(|&count| count == 0) { "-".to_owned() } else { count.to_string() };
            writeln!(text, "BRDA:{line},{block},{way},{count}")?;
        }
    }
    write_tally(text, "BR", Tally::of(file.branches.iter().flat_map(|branch| branch.ways.iter().copied())))?;
    for (line, count) in &file.lines {
        writeln!(text, "DA:{line},{count}")?;
    }
    write_tally(text, "L", Tally::of(file.lines.values().copied()))?;
    writeln!(text, "end_of_record")
}

fn write_tally(text: &mut String, prefix: &str, tally: Tally) -> fmt::Result {
    writeln!(text, "{prefix}F:{}\n{prefix}H:{}", tally.total, tally.reached)
}

/// So that a name cannot start a line of its own.
fn field(text: &str) -> String {
    shim_target::text::printable(text).replace('\n', r"\n")
}
