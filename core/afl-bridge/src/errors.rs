//! Gets an error or a warning to the user although AFL++ discards our output.

use std::any::Any;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Error, anyhow};
use findings::layout;
use nix::unistd::{Pid, getppid};
use shim_target::text::printable;

use crate::{environment, system};

/// Enough for what a tool has buffered, and for its message on giving up.
const ROOM_FOR_LAST_WORDS: usize = 8 << 10;

pub fn of_panic(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied());
    anyhow!("a bug in afl-shim: {}", message.unwrap_or("it panicked"))
}

pub fn report(error: &Error) {
    store_and_show(layout::ERRORS, &format!("afl-shim: error: {}\n", printable(&format!("{error:#}"))));
}

pub fn warn(warning: &str) {
    let text = format!("afl-shim: warning: {warning}\n");
    eprint!("{text}");
    store_and_show(layout::WARNINGS, &text);
}

/// Each way of reporting may fail, and there is nowhere left to say so.
fn store_and_show(file: &str, text: &str) {
    if let Some(instance) = environment::instance_folder() {
        let _ = store(&instance.join(file), text);
    }
    show(text);
}

/// Shows `text` on the stderr of an AFL++ tool that discards ours.
pub fn show(text: &str) {
    if environment::under_afl() && stderr_is_discarded() {
        let _ = show_on_parents_stderr(text);
    }
}

/// The newest text comes last, and is not repeated.
fn store(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if fs::read(path).is_ok_and(|earlier| earlier.ends_with(text.as_bytes())) {
        return Ok(());
    }
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(text.as_bytes())
}

fn stderr_is_discarded() -> bool {
    fs::read_link("/proc/self/fd/2").is_ok_and(|path| path == Path::new("/dev/null"))
}

fn show_on_parents_stderr(text: &str) -> io::Result<()> {
    let (parent, text) = (getppid(), format!("\n{text}"));
    // With the tool's own descriptor we share its place in the file. Not every system allows that.
    match system::copy_descriptor(parent, libc::STDERR_FILENO) {
        Ok(mut stderr) if stderr.metadata()?.is_file() => stderr.write_all(text.as_bytes()),
        _ => append_to_stderr_of(parent, &text),
    }
}

fn append_to_stderr_of(process: Pid, text: &str) -> io::Result<()> {
    let mut stderr = OpenOptions::new()
        .append(true)
        // We lead a session of our own, and must neither adopt a terminal nor wait for a reader.
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
        .open(format!("/proc/{process}/fd/2"))?;
    // After `> log`, the tool goes on writing where it left off, which is over what we append.
    let is_written_over = stderr.metadata()?.is_file() && !stderr_appends(process);
    let room = " ".repeat(if is_written_over { ROOM_FOR_LAST_WORDS } else { 0 });
    stderr.write_all((room + text).as_bytes())
}

fn stderr_appends(process: Pid) -> bool {
    let info = fs::read_to_string(format!("/proc/{process}/fdinfo/2")).unwrap_or_default();
    let flags = info.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    flags.is_some_and(|flags| flags & libc::O_APPEND != 0)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn appended_text_outlasts_what_the_tool_writes_next() {
        for (appends, most_bytes) in [(false, ROOM_FOR_LAST_WORDS + 100), (true, 100)] {
            let log = tempfile::NamedTempFile::new().unwrap();
            let stderr = OpenOptions::new().write(true).append(appends).open(&log).unwrap();
            let mut tool = Command::new("sh");
            tool.args(["-c", "read line; echo the tool gives up >&2"]).stdin(Stdio::piped()).stderr(stderr);
            let mut tool = tool.spawn().unwrap();
            append_to_stderr_of(Pid::from_raw(tool.id() as i32), "the cause\n").unwrap();
            tool.wait().unwrap();
            let text = fs::read_to_string(&log).unwrap();
            assert!(text.contains("the cause") && text.contains("the tool gives up") && text.len() < most_bytes);
        }
    }

    #[test]
    fn errors_add_up_without_repeats() {
        let folder = tempfile::tempdir().unwrap();
        for text in ["one\n", "one\n", "two\n"] {
            store(&folder.path().join("errors.txt"), text).unwrap();
        }
        let stored = fs::read_to_string(folder.path().join("errors.txt")).unwrap();
        assert_eq!(stored, "one\ntwo\n");
    }
}
