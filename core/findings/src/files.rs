//! Listing, reading and writing files, with errors that name them.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use shim_target::MAX_REPLAY_BYTES;

use crate::layout::{CRASHES, CRASHES_README};

/// A short name for these bytes.
pub fn digest(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The visible entries of `folder`, sorted. A folder that is not there has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listing {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        other => other.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    paths.retain(|path| !name_of(path).starts_with('.'));
    // In one folder this is the order of the paths, and far quicker.
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// The file `path`, or every input file below the folder `path`. Links are followed.
pub fn inputs_at(path: &Path) -> Result<Vec<PathBuf>> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    if !metadata.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut inputs = Vec::new();
    // A link may lead back to a folder above it.
    let mut visited = HashSet::from([(metadata.dev(), metadata.ino())]);
    let mut waiting = Vec::from_iter(entries(path)?.into_iter().rev());
    while let Some(entry) = waiting.pop() {
        match fs::metadata(&entry) {
            Ok(folder) if folder.is_dir() && visited.insert((folder.dev(), folder.ino())) => {
                waiting.extend(entries(&entry)?.into_iter().rev());
            }
            Ok(file) if file.is_file() && !is_afl_readme(&entry) => inputs.push(entry),
            Ok(other) if other.is_dir() || other.is_file() => {}
            Ok(_) => tracing::warn!("{} is skipped: it is neither a file nor a folder", entry.display()),
            Err(error) => tracing::warn!("{} is skipped: {error}", entry.display()),
        }
    }
    Ok(inputs)
}

/// AFL++ leaves a note among its crashes.
pub fn is_afl_readme(path: &Path) -> bool {
    name_of(path) == CRASHES_README && path.parent().is_some_and(|folder| name_of(folder).starts_with(CRASHES))
}

pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_start(path, MAX_REPLAY_BYTES + 1)?;
    let limit_mib = MAX_REPLAY_BYTES >> 20;
    ensure!(
        bytes.len() <= MAX_REPLAY_BYTES,
        "{} is larger than {limit_mib} MiB, the limit for an input",
        path.display()
    );
    Ok(bytes)
}

/// The first `most` bytes of a file.
pub fn read_start(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most as u64).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// Writes a file and the folders above it. No reader ever sees it half written.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, &[bytes], 0o666)
}

/// As [`write`], for a file that no other user may change. It holds `parts`, one after another.
pub fn write_private(path: &Path, parts: &[&[u8]]) -> Result<()> {
    write_atomically(path, parts, 0o600)
}

fn write_atomically(path: &Path, parts: &[&[u8]], mode: u32) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes `bytes` into `folder` under their [`digest`], unless they are there already.
pub fn store(folder: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let name = digest(bytes);
    save_if_absent(folder, &name, bytes).map(|()| folder.join(name))
}

pub fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub fn save_if_absent(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    if path.exists() { Ok(()) } else { write(&path, bytes) }
}
