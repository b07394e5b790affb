//! What can be told from a script's text without parsing it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// The longest list of imported names that is looked for.
const MAX_CLAUSE_BYTES: usize = 16 << 10;

/// Without a byte order mark, and with a `#!` line made a comment.
pub fn source_text(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    if text.starts_with("#!") { text.replacen("#!", "//", 1).into() } else { text }
}

/// For a file that does not compile as CommonJS: whether it was meant as an ES module.
pub fn has_module_syntax(source: &str) -> bool {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(^|[;}])\s*(import|export)(\s+[\w$]|\s*[{*"'])|import\.meta|^(\w.*\W)?await\s"#)
    });
    SYNTAX.is_match(source)
}

/// The names that the declarations in `source` import from `specifier`, and whether they may want more than those.
pub fn imports_of(source: &str, specifier: &str) -> (BTreeSet<String>, bool) {
    static CLAUSE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:import|export)\s*([^\s,{}*;]+\s*,?\s*)?(?:\{([^{}]*)\}\s*)?from\s*$|import\s*$"));
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"//.*|/\*(?s:.*?)\*/"));

    let mut names = BTreeSet::new();
    let (mut is_found, mut wants_all) = (false, false);
    for at in quoted_places(source, specifier) {
        let before = &source[source.ceil_char_boundary(at.saturating_sub(MAX_CLAUSE_BYTES))..at];
        let Some(clause) = CLAUSE.captures(before) else {
            wants_all |= before.trim_end().ends_with("from");
            continue;
        };
        is_found = true;
        names.extend(clause.get(1).map(|_| "default".to_owned()));
        let list = COMMENT.replace_all(clause.get(2).map_or("", |list| list.as_str()), " ");
        let listed = list.split(',').filter_map(|item| item.split_whitespace().next());
        names.extend(listed.map(|name| name.trim_matches(['"', '\'']).to_owned()));
    }
    (names, wants_all || !is_found)
}

/// The line and column, from 1, where `source` first has `text`.
pub fn position_of(source: &str, text: &str, is_quoted: bool) -> Option<(usize, usize)> {
    let before = &source[..if is_quoted { quoted_places(source, text).next() } else { source.find(text) }?];
    Some((before.matches('\n').count() + 1, before.rsplit('\n').next()?.chars().count() + 1))
}

/// The offset of each opening quote that `text` and a closing quote follow.
fn quoted_places<'a>(source: &'a str, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(source.as_bytes(), text).filter_map(|at| {
        let (opening, bytes) = (at.checked_sub(1)?, source.as_bytes());
        (b"'\"`".contains(&bytes[opening]) && bytes.get(at + text.len()) == Some(&bytes[opening])).then_some(opening)
    })
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
