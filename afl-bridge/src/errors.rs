//! Gets an error or a warning to the user although AFL++ discards our output.

use std::any::Any;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Error, anyhow};
use nix::unistd::getppid;
use shim_target::printable;

use crate::{environment, keep};

pub fn of_panic(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied());
    anyhow!("a bug in afl-shim: {}", message.unwrap_or("it panicked"))
}

pub fn report(error: &Error) {
    store_and_show("errors.txt", &format!("afl-shim: error: {}\n", printable(&format!("{error:#}"))));
}

pub fn warn(warning: &str) {
    let text = format!("afl-shim: warning: {warning}\n");
    eprint!("{text}");
    store_and_show("warnings.txt", &text);
}

/// Each way of reporting may fail, and there is nowhere left to say so.
fn store_and_show(file: &str, text: &str) {
    if let Some(instance) = environment::instance_folder() {
        let _ = store(&instance.join(keep::FOLDER), file, text);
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
fn store(folder: &Path, file: &str, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let path = folder.join(file);
    if fs::read(&path).is_ok_and(|earlier| earlier.ends_with(text.as_bytes())) {
        return Ok(());
    }
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(text.as_bytes())
}

fn stderr_is_discarded() -> bool {
    fs::read_link("/proc/self/fd/2").is_ok_and(|path| path == Path::new("/dev/null"))
}

fn show_on_parents_stderr(text: &str) -> io::Result<()> {
    OpenOptions::new()
        .append(true)
        // We lead a session of our own, and must neither adopt a terminal nor wait for a reader.
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
        .open(format!("/proc/{}/fd/2", getppid()))?
        .write_all(format!("\n{text}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_add_up_without_repeats() {
        let folder = tempfile::tempdir().unwrap();
        for text in ["one\n", "one\n", "two\n"] {
            store(folder.path(), "errors.txt", text).unwrap();
        }
        let stored = fs::read_to_string(folder.path().join("errors.txt")).unwrap();
        assert_eq!(stored, "one\ntwo\n");
    }
}
