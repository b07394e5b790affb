//! Locks among the processes that share an output folder.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};

use crate::layout::LOCKS;

pub fn lock_file(folder: &Path, name: &str) -> Result<File> {
    let locks = folder.join(LOCKS);
    let mut options = File::options();
    options.read(true).append(true).create(true);
    fs::create_dir_all(&locks)
        .and_then(|()| options.open(locks.join(name)))
        .with_context(|| format!("cannot write in {}", folder.display()))
}

pub fn obtained(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the output folder"),
    }
}
