//! Commands for the user to paste.

use std::ffi::{OsStr, OsString};

use shim_target::text::printable;

/// The name by which the user called us.
pub fn program() -> OsString {
    std::env::args_os().next().unwrap_or("afl-shim".into())
}

pub fn join(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    words.join(" ")
}

/// One word for a shell, with nothing in it that a terminal would act on.
pub fn quote(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,/:@%".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Some(text) if printable(text) == text && !text.contains(['\n', '\t']) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

#[test]
fn a_shell_reads_back_each_word() {
    use std::os::unix::ffi::OsStrExt;

    let words =
        [&b"id:000001,sig:11,op:havoc+cov"[..], b"", b"f(@cstr(\"it's\"), $x, `y`) ~ * !", b"\x1b[2J\n\t'\\\xff1"];
    let line = join(words.map(OsStr::from_bytes));
    assert!(!line.contains(char::is_control), "{line}");
    let mut bash = std::process::Command::new("bash");
    let output = bash.args(["-c", &format!(r"printf '%s\0' {line}")]).output();
    assert_eq!(output.unwrap().stdout, [words.join(&0), vec![0]].concat());
}
