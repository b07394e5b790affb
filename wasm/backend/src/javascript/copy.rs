//! The copy of a harness and its packages in an output folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use findings::files;
use wasm_javascript::FileView;

use crate::flags::STORED_JAVASCRIPT;

/// An output folder keeps only plain files, so the links that Node needs, as for pnpm, are listed in this one.
const LINKS: &str = "links.json";

/// The TARGET that names the copy in a version's folder.
pub fn stored_harness(version_folder: &Path) -> PathBuf {
    version_folder.join(STORED_JAVASCRIPT)
}

/// The names and contents of the copy's files, for a version's folder.
pub fn files_to_keep(view: &FileView) -> Result<Vec<(OsString, Vec<u8>)>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    view.keep(scratch.path())?;
    let (mut kept, mut links) = (Vec::new(), BTreeMap::new());
    let mut waiting = vec![PathBuf::new()];
    while let Some(name) = waiting.pop() {
        let path = scratch.path().join(&name);
        if path.is_symlink() {
            links.insert(name, fs::read_link(path)?);
        } else if path.is_dir() {
            for entry in fs::read_dir(path)? {
                waiting.push(name.join(entry?.file_name()));
            }
        } else {
            kept.push((name, fs::read(path)?));
        }
    }
    kept.push((LINKS.into(), serde_json::to_vec(&links)?));
    kept.sort();
    Ok(kept.into_iter().map(|(name, bytes)| (Path::new(STORED_JAVASCRIPT).join(name).into(), bytes)).collect())
}

/// Makes the links of the copy in `folder`.
pub fn make_links(folder: &Path) -> Result<()> {
    let links: BTreeMap<PathBuf, PathBuf> = serde_json::from_slice(&files::read_input(&folder.join(LINKS))?)?;
    for (name, target) in links {
        // The list may have come from somebody else, and must make nothing outside the copy.
        let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
        if is_plain && name.ancestors().all(|way| way == Path::new("") || !folder.join(way).is_symlink()) {
            let link = folder.join(name);
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            symlink(target, &link).with_context(|| format!("cannot make the link {}", link.display()))?;
        }
    }
    Ok(())
}
