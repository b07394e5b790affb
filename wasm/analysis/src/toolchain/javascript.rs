//! Just enough of JavaScript's syntax to take generated glue apart. None of it is ever run.

use regex::Regex;

/// A longer expression is no function of Emscripten's library.
const MAX_EXPRESSION_BYTES: usize = 64 << 10;

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// The name that `text` starts with, which may be empty, and the rest.
pub fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()))
}

/// Skips white space and comments.
pub fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = match text.get(..2) {
            Some("//") => text.split_once('\n').map_or("", |(_, rest)| rest),
            Some("/*") => text.split_once("*/").map_or("", |(_, rest)| rest),
            _ => return text,
        };
    }
}

/// The expression that `text` starts with, and the rest from the comma, semicolon or bracket that ends it.
pub fn split_expression(text: &str) -> Option<(&str, &str)> {
    let bytes = &text.as_bytes()[..text.len().min(MAX_EXPRESSION_BYTES)];
    let is_declaration = text.starts_with("function");
    let (mut at, mut depth, mut previous) = (0, 0usize, b'(');
    loop {
        let byte = *bytes.get(at)?;
        match byte {
            b',' | b';' | b')' | b']' | b'}' if depth == 0 => return Some(text.split_at(at)),
            b'}' if depth == 1 && is_declaration => return Some(text.split_at(at + 1)),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            b'/' if matches!(bytes.get(at + 1), Some(b'/' | b'*')) => {
                at = text.len() - skip_blanks(&text[at..]).len();
                continue;
            }
            // Where an operand is due, a slash starts a regular expression.
            b'/' if !b"(,=:[!&|?{;".contains(&previous) => {}
            b'"' | b'\'' | b'`' | b'/' => at = end_of_quote(bytes, at)?,
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
        at += 1;
    }
}

fn end_of_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    while *bytes.get(at)? != bytes[start] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// The items of the list whose opening bracket came just before `text`.
pub fn list(mut text: &str) -> Option<Vec<&str>> {
    let mut items = Vec::new();
    loop {
        let (item, rest) = split_expression(skip_blanks(text))?;
        items.extend(Some(item.trim_end()).filter(|item| !item.is_empty()));
        match skip_blanks(rest).strip_prefix(',') {
            Some(rest) => text = rest,
            None => return Some(items),
        }
    }
}

/// An item of an object, as its key and its value. The key may be quoted, or stand for the value too.
pub fn property(item: &str) -> (&str, &str) {
    let (key, rest) = split_name(item.trim_start_matches(['"', '\'']));
    let rest = skip_blanks(rest.trim_start_matches(['"', '\'']));
    (key, if rest.is_empty() { key } else { skip_blanks(rest.trim_start_matches(':')) })
}

/// The number of parameters and the body, if `text` is a function.
pub fn function(text: &str) -> Option<(usize, &str)> {
    let after_keyword = text.strip_prefix("function").map(|rest| split_name(rest.trim_start()).1.trim_start());
    let (count, rest) = match after_keyword.unwrap_or(text).strip_prefix('(') {
        Some(rest) => (list(rest)?.len(), rest.split_once(')')?.1),
        None => (1, split_name(text).1),
    };
    let body = rest.trim_start().strip_prefix("=>").or(Some(rest).filter(|rest| rest.trim_start().starts_with('{')))?;
    Some((count, body.trim()))
}

/// One of ours, in which classes such as `\w` mean ASCII only.
pub fn pattern(text: &str) -> Regex {
    let ascii = text.replace(r"\w", "[0-9A-Za-z_]").replace(r"\s", r"[ \t\r\n]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn brackets_in_strings_comments_and_patterns_do_not_count() {
        let items = list(r#"a:x=>f("})",'\''), /* ,} */ "b" : function(){return y.match(/\)/)/2}, c }, d"#).unwrap();
        let properties: Vec<_> = items.into_iter().map(property).collect();
        let expected = [("a", r#"x=>f("})",'\'')"#), ("b", r"function(){return y.match(/\)/)/2}"), ("c", "c")];
        assert_eq!(properties, expected);
        assert_eq!(function(expected[0].1).unwrap().0, 1);
        assert_eq!(function("function f(a, b) { return 70 }"), Some((2, "{ return 70 }")));
        assert_eq!(function("name"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 20_000, ..Default::default() })]

        #[test]
        fn no_text_panics(text in r#"(function|=>|[a(){}\[\],;:/*"'`\\é \n]){0,24}"#) {
            for item in list(&text).unwrap_or_default() {
                prop_assert!(text.contains(item));
                function(property(item).1);
            }
        }
    }
}
