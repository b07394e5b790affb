//! Puts text, which may come from a package, into JavaScript that we write, where it stays text.

use shim_target::text::one_line;

/// JavaScript ends a line at more letters than a terminal does.
pub fn comment(text: &str) -> String {
    format!("// {}", one_line(text).replace(['\u{2028}', '\u{2029}'], " "))
}

/// `text` as a string literal.
pub fn quoted(text: &str) -> String {
    let letters = text.chars().map(|letter| match letter {
        ' '..='~' if !matches!(letter, '\'' | '\\') => letter.to_string(),
        _ => letter.escape_unicode().to_string(),
    });
    format!("'{}'", letters.collect::<String>())
}
