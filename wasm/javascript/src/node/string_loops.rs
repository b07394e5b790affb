//! Finds the loops with which glue copies a string into a module, and puts calls of `fast_text` in their place.
//!
//! The interpreter takes 50 ns or more for each byte, which on a long input is more than many modules do.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

struct Loop {
    pattern: Regex,
    /// The capital that each group of the pattern stands for.
    capitals: Vec<char>,
    replacement: &'static str,
}

static LOOPS: LazyLock<Vec<Loop>> = LazyLock::new(|| {
    let lines = include_str!("string_loops.txt").lines().filter(|line| !line.starts_with('#'));
    let token = Regex::new(r"(?-u)[a-zA-Z]+|\d+|[-+<>=&]+|[!-~]").expect("the pattern is valid");
    lines
        .filter_map(|line| line.split_once(" => "))
        .map(|(text, replacement)| Loop::new(&token, text, replacement))
        .collect()
});

/// All other code keeps its line and its column.
pub fn with_native_copies(source: &str) -> Cow<'_, str> {
    let mut source = Cow::Borrowed(source);
    if memchr::memmem::find(source.as_bytes(), b"charCodeAt").is_some() {
        for known in LOOPS.iter() {
            let replace = |found: &Captures<'_>| known.replace(found).unwrap_or_else(|| found[0].to_owned());
            if let Cow::Owned(changed) = known.pattern.replace_all(&source, replace) {
                source = changed.into();
            }
        }
    }
    source
}

impl Loop {
    fn new(token: &Regex, text: &str, replacement: &'static str) -> Self {
        let mut capitals = Vec::new();
        let mut pattern_of = |token: &str| match token.as_bytes() {
            &[capital @ b'A'..=b'Z'] => {
                capitals.push(capital.into());
                r"([A-Za-z_$][\w$]*)".to_owned()
            }
            b"var" => r"(?:var|let|const)\s".to_owned(),
            b"}" => r";?\s*\}".to_owned(),
            _ if let Ok(number) = token.parse::<u32>() => format!("(?:{number}|0x(?i:{number:x}))"),
            _ => regex::escape(token),
        };
        let parts: Vec<_> = token.find_iter(text).map(|token| pattern_of(token.as_str())).collect();
        let pattern = Regex::new(&format!(r"(?-u)\b{}", parts.join(r"\s*"))).expect("the pattern is valid");
        Self { pattern, capitals, replacement }
    }

    /// `None` unless each capital stands for one name, and each for another.
    fn replace(&self, found: &Captures<'_>) -> Option<String> {
        let (mut names, mut capitals) = (HashMap::new(), HashMap::new());
        for (&capital, name) in self.capitals.iter().zip(found.iter().skip(1)) {
            let name = name?.as_str();
            if *names.entry(capital).or_insert(name) != name || *capitals.entry(name).or_insert(capital) != capital {
                return None;
            }
        }
        let spell = |letter: char| names.get(&letter).map_or(letter.to_string(), |&name| name.to_owned());
        let (call, whole) = (self.replacement.chars().map(spell).collect::<String>(), &found[0]);
        Some(match whole.rsplit_once('\n') {
            Some((_, last)) => call + &"\n".repeat(whole.matches('\n').count()) + &" ".repeat(last.len()),
            None => format!("{call:0$}", whole.len()),
        })
    }
}
