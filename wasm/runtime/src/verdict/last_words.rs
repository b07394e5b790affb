//! What a module said as it stopped, told from what it printed earlier.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// Of a complaint's free text, which may quote the whole input.
const MOST_CHARACTERS: usize = 400;

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

/// Why a module stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    /// On one line, and with the position.
    pub text: String,
    /// `file:line`, or `file:line:column`.
    pub position: Option<String>,
    pub reports_out_of_memory: bool,
}

impl Complaint {
    /// For text of no known form.
    pub fn plain(text: &str) -> Self {
        let lack = regex!(
            r"(?i-u)out of memory|(cannot|can't|failed to|unable to) allocate memory|memory exhausted|not enough memory|bad_alloc|memory allocation (of [0-9]+ bytes )?failed"
        );
        Self { text: one_line(text), position: first_position(text), reports_out_of_memory: lack.is_match(text) }
    }

    /// For the text that an import made of its arguments, which ends with any position.
    pub fn of_import(text: String) -> Self {
        match positions(&text).last() {
            Some(position) => Self { text, position: Some(position), reports_out_of_memory: false },
            None => Self::plain(&text),
        }
    }

    pub fn of_rust_panic(position: &str, message: &str) -> Self {
        let text = match one_line(message) {
            message if message.is_empty() => format!("panicked at {position}"),
            message => format!("panicked at {position}: {message}"),
        };
        Self { text, position: Some(position.to_owned()), reports_out_of_memory: starts_with_lack_of_memory(message) }
    }
}

/// A module's final message.
pub struct LastWords {
    /// As it was printed.
    message: String,
    /// `None` for a line of standard output, which is a result and gives no reason.
    pub complaint: Option<Complaint>,
}

impl From<Complaint> for LastWords {
    fn from(complaint: Complaint) -> Self {
        Self { message: complaint.text.clone(), complaint: Some(complaint) }
    }
}

impl LastWords {
    /// A runtime's fatal message is known by its form. Any other is the end of `output` only if the
    /// module `has_just_printed`, and is else a warning that it got over.
    pub fn of(output: &[u8], ends_on_stdout: bool, has_just_printed: impl FnOnce() -> bool) -> Option<Self> {
        let output = String::from_utf8_lossy(output);
        let output = without_notes(&output);
        if output.is_empty() {
            return None;
        }
        let last = last_paragraph(output);
        let known = rust_panic(output).or_else(|| go_panic(output)).or_else(|| failed_assertion(last));
        let (message, complaint) = match known {
            Some((message, complaint)) => (message, Some(complaint)),
            None if is_fatal(last) => (last, Some(Complaint::plain(last))),
            None if !has_just_printed() => return None,
            // The text of TinyGo's and Zig's panics may have several lines.
            None if let Some(message) = from_last(output, regex!(r"(?m)^(thread [0-9]+ )?panic: ")) => {
                (message, Some(Complaint::plain(message)))
            }
            None => (last, (!ends_on_stdout).then(|| Complaint::plain(last))),
        };
        Some(Self { message: message.to_owned(), complaint })
    }

    pub fn has_position(&self) -> bool {
        self.complaint.as_ref().is_some_and(|complaint| complaint.position.is_some())
    }

    /// A pattern may be written for the message as printed, for one of its lines, for it as we show
    /// it, or for a Rust panic's own text.
    pub fn match_any(&self, patterns: &RegexSet) -> bool {
        let shown = self.on_one_line();
        let panic = shown.strip_prefix("panicked at ").and_then(|rest| rest.split_once(": ")).map(|(_, text)| text);
        let mut forms = [&*self.message, &shown].into_iter().chain(self.message.lines()).chain(panic);
        forms.any(|text| patterns.is_match(text))
    }

    pub fn on_one_line(&self) -> String {
        self.complaint.as_ref().map_or_else(|| one_line(&self.message), |complaint| complaint.text.clone())
    }
}

pub fn first_position(text: &str) -> Option<String> {
    positions(text).next()
}

fn positions(text: &str) -> impl Iterator<Item = String> {
    let position = regex!(r"(?-u)[\w./~@+-]+\.[A-Za-z][\w+]*:[0-9]+(:[0-9]+)?");
    position.find_iter(text).map(|found| found.as_str().to_owned())
}

fn one_line(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut line = lines.join(" ");
    if let Some((end, _)) = line.char_indices().nth(MOST_CHARACTERS) {
        line.replace_range(end.., "...");
    }
    line
}

/// Leaves out the advice that follows the message of Rust, of its panic hook for browsers, and of Zig.
fn without_notes(output: &str) -> &str {
    let is_note = |line: &str| {
        line == "Stack:"
            || ["note: run with `RUST_BACKTRACE", "Unable to dump stack"].iter().any(|s| line.starts_with(s))
    };
    // Where there is JavaScript, the hook goes on with its frames.
    let frames = regex!(r"\n\nStack:\n\n(Error\n)?( +at [^\n]*\n?)+\s*\z").find(output);
    let output = frames.map_or(output, |frames| &output[..frames.start()]).trim_end();
    output.rsplit_once('\n').filter(|(_, last)| is_note(last)).map_or(output, |(rest, _)| rest.trim_end())
}

/// From the last line that is not indented.
fn last_paragraph(output: &str) -> &str {
    let mut starts = output.rmatch_indices('\n').map(|(end, _)| &output[end + 1..]);
    starts.find(|rest| !rest.starts_with(char::is_whitespace)).unwrap_or(output)
}

fn from_last<'a>(output: &'a str, start: &Regex) -> Option<&'a str> {
    start.find_iter(output).last().map(|found| &output[found.start()..])
}

/// For the one-line messages after which TinyGo, Zig, Rust and the C++ libraries always stop.
fn is_fatal(line: &str) -> bool {
    regex!(r"^(thread [0-9]+ )?panic: |^fatal runtime error: |^memory allocation of [0-9]+ bytes failed$|^(libc\+\+abi: )?terminating( due to| with|$)|was thrown in -fno-exceptions mode").is_match(line)
}

/// Text that only mentions memory further on may be quoting the input.
fn starts_with_lack_of_memory(message: &str) -> bool {
    ["memory allocation of ", "out of memory", "runtime: out of memory"].iter().any(|start| message.starts_with(start))
}

/// A panic never returns, so all that follows its first line is part of it.
fn rust_panic(output: &str) -> Option<(&str, Complaint)> {
    let start = regex!(r"(?m)thread '[^'\n]*'( \([0-9]+\))? panicked at |^panicked at ").find(output)?;
    let rest = &output[start.end()..];
    // Before Rust 1.73 the text came first, in quotes.
    let old = regex!(r"(?s)^'(?<text>.*)', (?<position>[^\n]+:[0-9]+:[0-9]+)(\n|$)");
    let new = regex!(r"(?s)^(?<position>[^\n]+:[0-9]+:[0-9]+):?(\n|$)(?<text>.*)");
    let parts = old.captures(rest).or_else(|| new.captures(rest))?;
    Some((&output[start.start()..], Complaint::of_rust_panic(&parts["position"], &parts["text"])))
}

/// Go follows its message with a trace: for each call, a line with the function and one with the position.
fn go_panic(output: &str) -> Option<(&str, Complaint)> {
    let (before, trace) = output.split_once("\ngoroutine ")?;
    let message = from_last(before, regex!(r"(?m)^(panic|fatal error): "))?.split("\n\n").next()?;
    let mut calls = regex!(r"(?m)^([^\t\n]+)\n\t([^\n]+\.go:[0-9]+)").captures_iter(trace).peekable();
    calls.peek()?;
    let own = calls.find(|call| !["runtime.", "panic(", "internal/"].iter().any(|start| call[1].starts_with(start)));
    let position = own.map(|call| call[2].to_owned());
    let text = one_line(message) + &position.as_ref().map(|position| format!(", at {position}")).unwrap_or_default();
    let reports_out_of_memory = message.strip_prefix("fatal error: ").is_some_and(starts_with_lack_of_memory);
    Some((message, Complaint { text, position, reports_out_of_memory }))
}

/// musl's form is "Assertion failed: CONDITION (FILE: FUNCTION: LINE)".
fn failed_assertion(line: &str) -> Option<(&str, Complaint)> {
    let parts = regex!(r"Assertion failed: (.*) \(([^\n]+?): ([^\n]*): ([0-9]+)\)$").captures(line)?;
    let position = format!("{}:{}", &parts[2], &parts[4]);
    let text = format!("Assertion failed: {} ({position}, in {})", one_line(&parts[1]), &parts[3]);
    let complaint = Complaint { text, position: Some(position), reports_out_of_memory: false };
    Some((&line[parts.get(0)?.start()..], complaint))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(output: &str, has_just_printed: bool) -> Option<Complaint> {
        LastWords::of(output.as_bytes(), false, || has_just_printed)?.complaint
    }

    #[test]
    fn each_runtimes_message_is_put_on_one_line_with_its_position() {
        let note = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n";
        let trace =
            "goroutine 1 [running]:\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:7 +0x1\nmain.f(...)\n\t/p/a.go:12\n";
        for (output, text, position) in [
            ("Assertion failed: f (x) (a.c: g: 12)\n", "Assertion failed: f (x) (a.c:12, in g)", Some("a.c:12")),
            (
                &format!("thread 'main' panicked at 'a\n  b.rs:1:1', src/a.rs:3:5\n{note}"),
                "panicked at src/a.rs:3:5: a b.rs:1:1",
                Some("src/a.rs:3:5"),
            ),
            (
                &format!("\nthread 'main' (1) panicked at src/a.rs:3:5:\nfailed\n  left: 1\nright: 2\n{note}"),
                "panicked at src/a.rs:3:5: failed left: 1 right: 2",
                Some("src/a.rs:3:5"),
            ),
            ("panicked at a.rs:3:5:\nno\n\nStack:\n\n\n", "panicked at a.rs:3:5: no", Some("a.rs:3:5")),
            (&format!("panic: no\n\n{trace}"), "panic: no, at /p/a.go:12", Some("/p/a.go:12")),
            ("panic: runtime error: nil map\n", "panic: runtime error: nil map", None),
            ("libc++abi: terminating\n", "libc++abi: terminating", None),
        ] {
            let found = complaint(&format!("warning: odd\n{output}"), false).unwrap();
            assert_eq!((found.text.as_str(), found.position.as_deref()), (text, position));
        }
    }

    #[test]
    fn other_text_counts_only_at_the_end_and_straight_before_the_stop() {
        assert_eq!(complaint("odd\nbad tag\n  at a.c:3\n", true).unwrap().text, "bad tag at a.c:3");
        assert_eq!(complaint("odd\npanic: one\ntwo\n", true).unwrap().text, "panic: one two");
        assert_eq!(complaint("bad tag\n", false), None);
        assert_eq!(complaint("Assertion failed: x (a.c: g: 12)\ngoing on\n", false), None);
    }

    #[test]
    fn a_panic_that_quotes_words_about_memory_is_no_lack_of_it() {
        for (output, is_lack) in [
            ("memory allocation of 9 bytes failed\n", true),
            ("panic: runtime error: out of memory\n", true),
            ("libc++abi: terminating due to uncaught exception of type std::bad_alloc\n", true),
            ("panicked at a.rs:3:5:\nunknown word \"out of memory\"\n", false),
        ] {
            assert_eq!(complaint(output, false).unwrap().reports_out_of_memory, is_lack, "{output}");
        }
    }
}
