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

#[test]
fn terminal_codes_are_escaped() {
    let escaped = printable("é\x1b[2J\u{9b}\u{202e}\r\n");
    assert_eq!(escaped, "é\\u{1b}[2J\\u{9b}\\u{202e}\\r\n");
}
