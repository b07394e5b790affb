//! What a path may stand for.

use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

const MAX_FILE_MIB: u64 = 512;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    File { size: u64 },
    Directory,
    Link { target: PathBuf },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileError {
    /// Also stands for what exists but may not be read.
    NotFound,
    NotDirectory,
    IsDirectory,
    TooManyLinks,
    /// We cannot give the true answer. JavaScript must not go on as if the file were missing.
    Unavailable(String),
}

impl FileError {
    pub(super) fn of_host(path: &Path, error: impl fmt::Display) -> Self {
        Self::Unavailable(format!("cannot read {}: {error}", path.display()))
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotFound => "no such file or directory",
            Self::NotDirectory => "not a directory",
            Self::IsDirectory => "is a directory",
            Self::TooManyLinks => "too many symbolic links",
            Self::Unavailable(reason) => reason,
        })
    }
}

impl std::error::Error for FileError {}

pub fn read_from_host(path: &Path) -> Result<Vec<u8>, FileError> {
    let read = || match fs::metadata(path)? {
        metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        metadata if metadata.len() > MAX_FILE_MIB << 20 => {
            Err(io::Error::other(format!("it is larger than {MAX_FILE_MIB} MiB")))
        }
        _ => fs::read(path),
    };
    read().map_err(|error| FileError::of_host(path, error))
}

/// Takes out `.` and `..` without looking at any file.
pub fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            Component::CurDir => {}
            _ => result.push(component),
        }
    }
    result
}
