//! The read-only file system that JavaScript sees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

use super::entry::{Entry, FileError, read_from_host};
use super::grants::Grants;
use super::live;
use super::stored::Stored;

const MAX_LINKS: u32 = 40;

/// A harness with the files that it may read, from the host or from a stored copy.
///
/// Either way, a file has the absolute path that it had on the host when the harness was first
/// opened. Clones share their memory of what was read, and a file that was read once stays as it was.
#[derive(Clone)]
pub struct FileView(Arc<Shared>);

struct Shared {
    harness: PathBuf,
    source: Source,
    seen: Mutex<Seen>,
}

enum Source {
    Live(Grants),
    Stored(Stored),
}

#[derive(Default)]
struct Seen {
    entries: BTreeMap<PathBuf, Entry>,
    listed: BTreeMap<PathBuf, Vec<String>>,
    contents: BTreeMap<PathBuf, Arc<[u8]>>,
}

impl FileView {
    pub fn of_harness(harness: &Path) -> Result<Self> {
        let real = harness.canonicalize().with_context(|| format!("cannot read {}", harness.display()))?;
        let source = read_from_host(&real)?;
        Self::live(real, source)
    }

    /// For a harness that is not on the disk, but is to behave as if it were at `harness`.
    pub fn of_text(harness: &Path, source: &str) -> Result<Self> {
        let harness = std::path::absolute(harness)?;
        let (folder, name) = harness.parent().zip(harness.file_name()).context("a harness needs a file name")?;
        let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        Self::live(folder.join(name), source.into())
    }

    /// Opens what [`FileView::keep`] wrote.
    pub fn of_copy(folder: &Path) -> Result<Self> {
        let stored = Stored::open(folder)?;
        Ok(Self::new(stored.index.harness.clone(), Source::Stored(stored)))
    }

    fn live(harness: PathBuf, source: Vec<u8>) -> Result<Self> {
        ensure!(harness.to_str().is_some(), "JavaScript cannot name {}, which is not UTF-8", harness.display());
        let view = Self::new(harness.clone(), Source::Live(Grants::of(&harness, &source)));
        view.seen().entries.insert(harness.clone(), Entry::File { size: source.len() as u64 });
        view.seen().contents.insert(harness, source.into());
        Ok(view)
    }

    fn new(harness: PathBuf, source: Source) -> Self {
        Self(Arc::new(Shared { harness, source, seen: Mutex::default() }))
    }

    /// As JavaScript sees it.
    pub fn harness(&self) -> &Path {
        &self.0.harness
    }

    /// The harness's folder, which is JavaScript's working directory.
    pub fn folder(&self) -> &Path {
        self.harness().parent().unwrap_or(Path::new("/"))
    }

    /// Where another program, such as Node, finds the file that JavaScript knows as `path`.
    pub fn location(&self, path: &Path) -> PathBuf {
        match &self.0.source {
            Source::Live(_) => path.into(),
            Source::Stored(stored) => stored.location(path),
        }
    }

    /// `path` for a report: from the harness's folder, if it is in there.
    pub fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(self.folder()).unwrap_or(path)
    }

    /// The files that have been read so far, with their contents, in the order of their paths.
    pub fn files_read(&self) -> Vec<(PathBuf, Arc<[u8]>)> {
        self.seen().contents.iter().map(|(path, bytes)| (path.clone(), bytes.clone())).collect()
    }

    /// Gives the real path and what is there. Each step is checked, so neither `..` nor a link leads out.
    pub fn find(&self, path: &Path, follows_last_link: bool) -> Result<(PathBuf, Entry), FileError> {
        let (mut real, mut entry) = (PathBuf::from("/"), Entry::Directory);
        let mut rest = self.folder().join(path);
        let mut links = 0;
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { return Ok((real, entry)) };
            let mut after = components.as_path().to_owned();
            match component {
                _ if entry != Entry::Directory => return Err(FileError::NotDirectory),
                Component::RootDir => real = "/".into(),
                Component::ParentDir => drop(real.pop()),
                Component::Normal(name) => match self.entry(&real.join(name))? {
                    Entry::Link { target } if follows_last_link || !after.as_os_str().is_empty() => {
                        links += 1;
                        if links > MAX_LINKS {
                            return Err(FileError::TooManyLinks);
                        }
                        after = target.join(after);
                    }
                    found => (real, entry) = (real.join(name), found),
                },
                Component::CurDir | Component::Prefix(_) => {}
            }
            rest = after;
        }
    }

    pub fn read(&self, path: &Path) -> Result<Arc<[u8]>, FileError> {
        let (real, Entry::File { .. }) = self.find(path, true)? else { return Err(FileError::IsDirectory) };
        remembered(&mut self.seen().contents, &real, || Ok(self.read_afresh(&real)?.into()))
    }

    /// The names in a folder, sorted.
    pub fn list(&self, path: &Path) -> Result<Vec<String>, FileError> {
        let (real, Entry::Directory) = self.find(path, true)? else { return Err(FileError::NotDirectory) };
        remembered(&mut self.seen().listed, &real, || match &self.0.source {
            Source::Live(grants) => live::list(grants, &real),
            Source::Stored(stored) => stored.list(&real),
        })
    }

    pub(super) fn read_afresh(&self, real: &Path) -> Result<Vec<u8>, FileError> {
        match &self.0.source {
            Source::Live(_) => read_from_host(real),
            Source::Stored(stored) => stored.read(real),
        }
    }

    /// The paths that were looked at so far, and those that the harness names.
    pub(super) fn reached(&self) -> (BTreeSet<PathBuf>, BTreeSet<PathBuf>) {
        let seen = self.seen();
        let named = match &self.0.source {
            Source::Live(grants) => grants.named.clone(),
            Source::Stored(stored) => [stored.index.base.clone()].into(),
        };
        (seen.entries.keys().chain(seen.listed.keys()).cloned().collect(), named)
    }

    /// The folder of the package that holds `path`, for one that is not in a `node_modules`.
    pub(super) fn granted_tree<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        match &self.0.source {
            Source::Live(grants) => grants.tree_of(path),
            Source::Stored(_) => None,
        }
    }

    fn entry(&self, path: &Path) -> Result<Entry, FileError> {
        remembered(&mut self.seen().entries, path, || match &self.0.source {
            Source::Live(grants) => live::entry(grants, path),
            Source::Stored(stored) => stored.entry(path),
        })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Failures are not remembered, since inputs can make up any number of paths.
fn remembered<T: Clone>(
    memory: &mut BTreeMap<PathBuf, T>,
    path: &Path,
    get: impl FnOnce() -> Result<T, FileError>,
) -> Result<T, FileError> {
    if let Some(known) = memory.get(path) {
        return Ok(known.clone());
    }
    let value = get()?;
    memory.insert(path.into(), value.clone());
    Ok(value)
}
