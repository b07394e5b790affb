//! What a module said before it stopped.

const LINES_SHOWN: usize = 10;

/// How C, Rust, Go, Zig and C++ begin or mark a fatal message.
const MARKS: [&str; 9] = [
    "Assertion failed",
    "assertion failed",
    "Assertion `",
    "panicked at",
    "panic: ",
    "fatal error: ",
    "memory allocation of ",
    "terminating due to",
    "terminating with",
];

pub fn last_lines(output: &str) -> Vec<String> {
    let lines: Vec<_> = output.lines().collect();
    lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().map(|&line| line.to_owned()).collect()
}

/// The text of a panic or a failed assertion, on one line.
pub fn complaint(output: &str) -> Option<String> {
    let lines = last_lines(output);
    let first = lines.iter().position(|line| MARKS.iter().any(|mark| line.contains(mark)))?;
    // Rust puts the message on the line after the position.
    let length = if lines[first].ends_with(':') { 2 } else { 1 };
    Some(lines[first..].iter().take(length).map(|line| line.trim()).collect::<Vec<_>>().join(" "))
}

/// The source position that a complaint names. Optimised code sends several to one call.
pub fn position_in(complaint: &str) -> Option<String> {
    // musl: "Assertion failed: x (file.c: function: 12)"
    if complaint.contains("Assertion failed: ") {
        return complaint.rsplit_once(" (").map(|(_, position)| position.to_owned());
    }
    let (_, rest) = complaint.split_once("panicked at ")?;
    // Before Rust 1.73 the message came first, in quotes.
    let position = if rest.starts_with('\'') { rest.rsplit(' ').next() } else { rest.split(' ').next() };
    position.map(str::to_owned)
}

pub fn laments_memory(complaint: &str) -> bool {
    complaint.starts_with("memory allocation of ")
        || ["error: out of memory", "std::bad_alloc"].iter().any(|words| complaint.contains(words))
}

/// Takes a function's name, mangled or not.
pub fn handles_lack_of_memory(name: &str) -> bool {
    ["handle_alloc_error", "rust_oom", "__throw_bad_alloc"].iter().any(|part| name.contains(part))
}
