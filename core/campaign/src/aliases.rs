//! Plain names for the paths that afl-fuzz would misread.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The names are valid while this is held.
#[derive(Default)]
pub struct Aliases(Vec<File>);

impl Aliases {
    /// Gives `path` itself, unless it exists and holds one of the `misread` texts.
    pub fn avoiding(&mut self, misread: &[&str], path: &Path) -> Result<PathBuf> {
        let text = path.to_string_lossy();
        if !misread.iter().any(|part| text.contains(part)) || !path.exists() {
            return Ok(path.to_owned());
        }
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let alias = fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.as_raw_fd()));
        self.0.push(file);
        Ok(alias)
    }
}
