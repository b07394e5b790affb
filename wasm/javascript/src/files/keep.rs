//! Writes the copy of a harness's files that an output folder keeps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::entry::{Entry, normalized};
use super::packages::{self, MANIFEST, NODE_MODULES};
use super::stored::{INDEX, Index, TREE};
use super::view::FileView;

/// How much is kept of the files that have not been read yet.
pub const KEPT_MIB: u64 = 256;
const MAX_ENTRIES: usize = 50_000;
/// Packages ship much that is only for people, editors and compilers.
const NEVER_RUN: [&str; 13] = ["map", "ts", "mts", "cts", "md", "node", "rs", "c", "cc", "cpp", "h", "o", "a"];

impl FileView {
    /// Copies into `folder`, which must be new or empty, all that has been read. An input may need
    /// more, so up to [`KEPT_MIB`] follow: what the harness names, the rest of each package that was
    /// reached, and their dependencies. A replay that asks for anything else gets an error.
    pub fn keep(&self, folder: &Path) -> Result<()> {
        let read: BTreeMap<_, _> = self.files_read().into_iter().collect();
        let (seen, named) = self.reached();
        let mut plan = Plan { view: self, index: Index::default(), packages: BTreeSet::new(), room: KEPT_MIB << 20 };
        plan.index.harness = self.harness().into();
        plan.index.entries.insert("/".into(), Entry::Directory);
        plan.index.omitted.insert("/".into());
        for path in seen.iter().chain(&named) {
            plan.add_way_to(path);
        }
        for path in read.keys() {
            plan.index.omitted.remove(path);
        }
        let package_of = |path: &PathBuf| {
            let outside = || self.granted_tree(path).filter(|tree| !tree.ends_with(NODE_MODULES));
            packages::installed_root(path).or_else(outside).map(PathBuf::from)
        };
        let packages = read.keys().chain(&named).filter_map(package_of);
        let mut waiting: VecDeque<PathBuf> = named.iter().cloned().chain(packages).collect();
        while let Some(path) = waiting.pop_front() {
            waiting.extend(plan.add_package(path));
        }
        let written = plan.write(folder, &read);
        written.with_context(|| format!("cannot copy the harness's packages to {}", folder.display()))
    }
}

struct Plan<'a> {
    view: &'a FileView,
    index: Index,
    packages: BTreeSet<PathBuf>,
    room: u64,
}

impl Plan<'_> {
    fn add_way_to(&mut self, path: &Path) {
        for step in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            self.add_entry(step);
            self.add_listing(step);
        }
    }

    fn add_entry(&mut self, path: &Path) {
        if self.index.entries.contains_key(path) {
            return;
        }
        let Ok((real, entry)) = self.view.find(path, false) else { return };
        if real != path {
            return;
        }
        if !matches!(entry, Entry::Link { .. }) {
            self.index.omitted.insert(real.clone());
        }
        self.index.entries.insert(real, entry);
    }

    /// Gives what is in the folder.
    fn add_listing(&mut self, folder: &Path) -> Vec<PathBuf> {
        if self.index.entries.get(folder) != Some(&Entry::Directory) {
            return Vec::new();
        }
        let Ok(names) = self.view.list(folder) else { return Vec::new() };
        let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
        if self.index.omitted.remove(folder) {
            paths.iter().for_each(|path| self.add_entry(path));
        }
        paths
    }

    /// Adds a file or a whole folder, and gives the folders of the packages that it depends on.
    fn add_package(&mut self, root: PathBuf) -> Vec<PathBuf> {
        if !self.packages.insert(root.clone()) {
            return Vec::new();
        }
        self.add_way_to(&root);
        let mut waiting = VecDeque::from([root.clone()]);
        while let Some(path) = waiting.pop_front() {
            match self.index.entries.get(&path) {
                Some(&Entry::File { size }) => {
                    let is_useful = path == root || !NEVER_RUN.iter().any(|end| path.extension() == Some(end.as_ref()));
                    if is_useful && size <= self.room && self.index.omitted.remove(&path) {
                        self.room -= size;
                    }
                }
                Some(Entry::Directory) if self.index.entries.len() < MAX_ENTRIES => {
                    let inside = self.add_listing(&path);
                    // Build tools mark their folders with this tag.
                    if !inside.iter().any(|path| path.ends_with("CACHEDIR.TAG")) {
                        waiting.extend(inside);
                    }
                }
                _ => {}
            }
        }
        let manifest = self.view.find(&root.join(MANIFEST), true).and_then(|(real, _)| self.view.read_afresh(&real));
        let names = packages::dependencies(&manifest.unwrap_or_default());
        names.iter().filter_map(|name| self.add_dependency(&root, name)).collect()
    }

    fn add_dependency(&mut self, from: &Path, name: &str) -> Option<PathBuf> {
        packages::search_path(from).find_map(|folder| {
            let path = normalized(&folder.join(name));
            self.add_way_to(&path);
            Some(self.view.find(&path, true).ok()?.0)
        })
    }

    fn write(mut self, folder: &Path, read: &BTreeMap<PathBuf, Arc<[u8]>>) -> Result<()> {
        let kept = || self.index.entries.iter().filter(|(path, _)| !self.index.omitted.contains(*path));
        let files = || kept().filter(|(_, entry)| matches!(entry, Entry::File { .. })).map(|(path, _)| path);
        let holds_all = |base: &&Path| files().all(|path| path.starts_with(base));
        let base = self.view.folder().ancestors().find(holds_all).unwrap_or(Path::new("/"));
        let place = |path: &Path| -> Result<PathBuf> {
            let copy = folder.join(TREE).join(path.strip_prefix(base)?);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            Ok(copy)
        };
        let mut unreadable = Vec::new();
        for path in files() {
            match read.get(path).map_or_else(|| self.view.read_afresh(path), |bytes| Ok(bytes.to_vec())) {
                Ok(bytes) => fs::write(place(path)?, bytes)?,
                Err(_) => unreadable.push(path.clone()),
            }
        }
        // We go by the index alone. These links let Node run the copy, where the disk can hold them.
        for (path, _) in kept().filter(|(_, entry)| matches!(entry, Entry::Link { .. })) {
            let Ok((real, _)) = self.view.find(path, true) else { continue };
            if let (Ok(link), Ok(target)) = (path.strip_prefix(base), real.strip_prefix(base)) {
                let up: PathBuf = link.iter().skip(1).map(|_| "..").collect();
                let _ = std::os::unix::fs::symlink(up.join(target), place(path)?);
            }
        }
        self.index.base = base.into();
        self.index.omitted.extend(unreadable);
        Ok(fs::write(folder.join(INDEX), serde_json::to_vec(&self.index)?)?)
    }
}
