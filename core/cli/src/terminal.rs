//! Writing for people. Any text may come from a target, so all of it is escaped.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use shim_target::text::printable;
use tracing::{Level, enabled, info};

/// Work that is done sooner passes without a word.
const PATIENCE: Duration = Duration::from_millis(700);

/// Prints a line on standard output.
pub fn say(line: impl Display) -> Result<()> {
    write_line(&printable(&line.to_string()))
}

pub fn say_json(value: &impl Serialize) -> Result<()> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        let text = character.to_string();
        line += &match printable(&text) == text {
            true => text,
            false => format!("\\u{:04x}", u32::from(character)),
        };
    }
    write_line(&line)
}

fn write_line(line: &str) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        // `| head` has seen enough. The exit status still tells what was found.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn report(error: &Error) {
    let text = printable(&format!("{error:#}"));
    _ = writeln!(io::stderr(), "afl-shim: error: {text}");
}

/// A line that redraws itself, where someone is watching.
pub fn live_line(template: &str) -> Option<ProgressBar> {
    let style = ProgressStyle::with_template(template).ok()?;
    let line = ProgressBar::new_spinner().with_style(style);
    let is_watched = io::stderr().is_terminal() && !line.is_hidden();
    (is_watched && enabled!(Level::INFO)).then_some(line)
}

/// Does `work`, and says what it is if it takes long.
pub fn while_showing<R>(activity: &str, work: impl FnOnce() -> R) -> R {
    let (done, waiting) = mpsc::channel::<()>();
    let show = move || {
        let still_busy = |time| waiting.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if !still_busy(PATIENCE) {
            return;
        }
        let Some(line) = live_line("{spinner} {wide_msg} {elapsed}") else {
            return info!("{activity}...");
        };
        line.set_message(printable(activity));
        while still_busy(Duration::from_millis(100)) {
            line.tick();
        }
        line.finish_and_clear();
    };
    thread::scope(|scope| {
        scope.spawn(show);
        let _done = done;
        work()
    })
}

pub fn duration(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}
