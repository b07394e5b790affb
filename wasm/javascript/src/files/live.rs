//! The granted files as they are on the host.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::entry::{Entry, FileError};
use super::grants::Grants;

pub fn entry(grants: &Grants, path: &Path) -> Result<Entry, FileError> {
    if !grants.allows(path) {
        return Err(FileError::NotFound);
    }
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput | ErrorKind::InvalidFilename => {
            FileError::NotFound
        }
        _ => FileError::of_host(path, error),
    };
    match fs::symlink_metadata(path).map_err(failed)? {
        metadata if metadata.is_file() => Ok(Entry::File { size: metadata.len() }),
        metadata if metadata.is_dir() => Ok(Entry::Directory),
        metadata if metadata.is_symlink() => Ok(Entry::Link { target: fs::read_link(path).map_err(failed)? }),
        _ => Err(FileError::NotFound),
    }
}

pub fn list(grants: &Grants, folder: &Path) -> Result<Vec<String>, FileError> {
    let mut names: BTreeSet<OsString> = grants.names_in(folder).map(OsString::from).collect();
    if grants.tree_of(folder).is_some() {
        let entries = fs::read_dir(folder).map_err(|error| FileError::of_host(folder, error))?;
        names.extend(entries.flatten().map(|entry| entry.file_name()));
    }
    let names = names.into_iter().filter_map(|name| name.into_string().ok());
    Ok(names.filter(|name| entry(grants, &folder.join(name)).is_ok()).collect())
}
