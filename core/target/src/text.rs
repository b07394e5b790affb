/// Escapes what a terminal would act on, or would reorder. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Escapes line breaks, so that a target cannot write lines that pass for ours.
pub fn one_line(text: &str) -> String {
    text.replace('\n', r"\n")
}

/// As in "1 crash" and "1,200 crashes".
pub fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {}", with_commas(number), if number == 1 { one } else { many })
}

/// As in "1,200".
pub fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

#[test]
fn terminal_codes_are_escaped() {
    let escaped = printable("é\x1b[2J\u{9b}\u{202e}\r\n");
    assert_eq!(escaped, "é\\u{1b}[2J\\u{9b}\\u{202e}\\r\n");
}
