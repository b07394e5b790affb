//! Finds the strings in a script that may name a file or a package.

const MAX_LENGTH: usize = 1024;

pub struct Quoted<'a> {
    pub text: &'a str,
    /// It follows `import`, `from`, `require` or `resolve`.
    pub is_specifier: bool,
}

/// Takes what lies between each two like quotes of a line, so it needs no parser. The code between
/// two strings is among the results, and does no harm: it names no file.
pub fn quoted(source: &str) -> impl Iterator<Item = Quoted<'_>> {
    source.match_indices(['\'', '"', '`']).filter_map(|(at, quote)| {
        let rest = &source[at + 1..];
        let end = rest.bytes().take(MAX_LENGTH).position(|byte| byte == quote.as_bytes()[0] || byte == b'\n')?;
        let mut text = rest[end..].starts_with(quote).then(|| &rest[..end])?;
        if quote == "`" {
            // Of `${__dirname}/a.wasm` and `tables/${name}`, the fixed part.
            text = text.strip_prefix("${").and_then(|text| text.split_once("}/")).map_or(text, |(_, tail)| tail);
            text = text.split_once("${").map_or(text, |(head, _)| head.rsplit_once('/').unwrap_or_default().0);
        }
        let before = source[..at].trim_end().trim_end_matches('(').trim_end();
        let is_specifier = ["import", "from", "require", "resolve"].iter().any(|word| before.ends_with(word));
        (!text.is_empty()).then_some(Quoted { text, is_specifier })
    })
}
