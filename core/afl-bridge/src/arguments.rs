//! Gets the shim's arguments past afl-fuzz, which replaces `@@` in any of them by a file's name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Followed by the argument's bytes, in hexadecimal.
const ESCAPED: &str = "--escaped-argument=";

/// Gives a word that afl-fuzz leaves alone, and that [`unescape_argument`] turns back.
pub fn escape_argument(argument: &OsStr) -> OsString {
    let bytes = argument.as_bytes();
    if !bytes.windows(2).any(|pair| pair == b"@@") && !bytes.starts_with(ESCAPED.as_bytes()) {
        return argument.to_owned();
    }
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{ESCAPED}{digits}").into()
}

pub fn unescape_argument(word: OsString) -> OsString {
    let decode = |digits: &str| {
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()
    };
    let bytes = word.to_str().and_then(|word| word.strip_prefix(ESCAPED)).and_then(decode);
    bytes.map_or(word, OsString::from_vec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_argument_comes_back_and_shows_afl_no_placeholder() {
        for bytes in [&b"a@@b"[..], b"@@@", b"\xFF@@", b"--escaped-argument=41", b"@input", b""] {
            let argument = OsStr::from_bytes(bytes);
            let word = escape_argument(argument);
            assert!(!word.to_string_lossy().contains("@@"), "{word:?}");
            assert_eq!(unescape_argument(word), argument);
        }
        assert_eq!(escape_argument(OsStr::new("f(@input, @len)")), "f(@input, @len)");
    }
}
