//! A copy of the granted files, which answers to their original paths.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, FileError, read_from_host};

pub const INDEX: &str = "index.json";
pub const TREE: &str = "tree";

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub harness: PathBuf,
    /// The original folder that the copy's tree stands for.
    pub base: PathBuf,
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The files and folders among `entries` whose contents were left out.
    pub omitted: BTreeSet<PathBuf>,
}

pub struct Stored {
    pub index: Index,
    tree: PathBuf,
}

impl Stored {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX);
        let index = serde_json::from_slice(&read_from_host(&path)?);
        let index = index.with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Self { index, tree: fs::canonicalize(folder)?.join(TREE) })
    }

    pub fn entry(&self, path: &Path) -> Result<Entry, FileError> {
        path.parent().map_or(Ok(()), |folder| self.check_kept(folder))?;
        self.index.entries.get(path).cloned().ok_or(FileError::NotFound)
    }

    pub fn list(&self, folder: &Path) -> Result<Vec<String>, FileError> {
        self.check_kept(folder)?;
        let after = self.index.entries.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let below = after.map_while(|(path, _)| path.strip_prefix(folder).ok()?.to_str());
        Ok(below.filter(|name| !name.contains('/')).map(String::from).collect())
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, FileError> {
        self.check_kept(path)?;
        let copy = self.location(path);
        // The folder may have come from somebody else.
        match copy.canonicalize().map_err(|error| FileError::of_host(&copy, error))? {
            real if real.starts_with(&self.tree) => read_from_host(&real),
            _ => Err(FileError::of_host(&copy, "it leads out of the stored copy")),
        }
    }

    pub fn location(&self, path: &Path) -> PathBuf {
        self.tree.join(path.strip_prefix(&self.index.base).unwrap_or(path))
    }

    fn check_kept(&self, path: &Path) -> Result<(), FileError> {
        if !self.index.omitted.contains(path) {
            return Ok(());
        }
        Err(FileError::Unavailable(format!(
            "{} is not in the output folder's copy of the packages; read or import it at the top of the harness, \
             and start a new campaign",
            path.display()
        )))
    }
}
