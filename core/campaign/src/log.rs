//! What an afl-fuzz prints.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use findings::Folder;
use findings::layout::{OLD_LOG_EXTENSION, log_of};

/// afl-fuzz prints a line for every queue entry that it visits, gigabytes in a day.
const LARGEST_BYTES: u64 = 8 << 20;

pub struct Log {
    path: PathBuf,
    file: File,
    /// Where the output of the present process begins.
    start: u64,
}

impl Log {
    pub fn open(folder: &Folder, instance: &str) -> Result<Self> {
        let path = folder.path().join(log_of(instance));
        let file = (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| File::options().append(true).create(true).open(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, file, start: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file, for a new process to write to.
    pub fn begin(&mut self) -> Result<File> {
        self.start = self.file.metadata()?.len();
        Ok(self.file.try_clone()?)
    }

    pub fn rotate_if_large(&mut self) -> Result<()> {
        if self.file.metadata()?.len() > LARGEST_BYTES && self.path.exists() {
            fs::copy(&self.path, self.path.with_extension(OLD_LOG_EXTENSION))
                .and_then(|_| self.file.set_len(0))
                .with_context(|| format!("cannot shorten {}", self.path.display()))?;
            self.start = 0;
        }
        Ok(())
    }

    /// The reason that afl-fuzz gave for ending, if it gave one.
    pub fn last_complaint(&self) -> Option<String> {
        let bytes = fs::read(&self.path).ok()?;
        let text = without_escapes(&String::from_utf8_lossy(bytes.get(self.start as usize..)?));
        let signs = ["PROGRAM ABORT :", "SYSTEM ERROR :", "afl-fuzz: "];
        let complaint = |line: &str| {
            let (_, reason) = signs.iter().find_map(|sign| line.split_once(sign))?;
            Some(reason.trim().to_owned())
        };
        text.lines().rev().find_map(complaint)
    }
}

/// Most builds of AFL++ colour their output whatever they are told.
fn without_escapes(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.filter_map(|piece| piece.split_once(char::is_alphabetic));
    rest.fold(first.to_owned(), |plain, (_, text)| plain + text)
}
