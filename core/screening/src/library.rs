//! The custom mutator as a file that afl-fuzz can load.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, process};

use anyhow::{Context, Result};
use findings::files;
use nix::sys::memfd::{MFdFlags, memfd_create};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mutator.so"));
const LIBRARY_VARIABLE: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";
/// AFL++'s FrameShift writes the length fields of the entry in hand into each find, even past the find's end.
const NO_FRAMESHIFT: &str = "AFL_FRAMESHIFT_DISABLE";

/// The custom mutator as a file that afl-fuzz can load.
pub struct MutatorLibrary {
    path: PathBuf,
    _in_memory: Option<File>,
}

impl MutatorLibrary {
    /// Valid while it is held. It needs no folder that is writable and allows programs.
    pub fn in_memory() -> Result<Self> {
        let mut file = File::from(memfd_create("afl-shim-mutator", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(LIBRARY).context("cannot provide the custom mutator")?;
        // Our own id as /proc knows it, which may differ in a container.
        let path = fs::canonicalize("/proc/self").unwrap_or_else(|_| format!("/proc/{}", process::id()).into());
        Ok(Self { path: path.join(format!("fd/{}", file.as_raw_fd())), _in_memory: Some(file) })
    }

    /// For an afl-fuzz that is started later.
    pub fn in_cache() -> Result<Self> {
        let folder = dirs::cache_dir().context("there is no cache folder")?.join("afl-shim");
        let path = folder.join(format!("screen-{}.so", files::digest(LIBRARY)));
        if fs::read(&path).ok().as_deref() != Some(LIBRARY) {
            files::write(&path, LIBRARY)?;
        }
        Ok(Self { path, _in_memory: None })
    }

    /// The variables that load it, after any mutators of the user's own.
    pub fn variables(&self) -> [(String, OsString); 2] {
        let given = env::var_os(LIBRARY_VARIABLE).unwrap_or_default();
        let paths = given.as_bytes().split(|byte| b";:,".contains(byte)).map(OsStr::from_bytes);
        let is_ours = |path: &&OsStr| Path::new(path).parent().is_some_and(|folder| folder.ends_with("afl-shim"));
        let paths: Vec<&OsStr> =
            paths.filter(|path| !path.is_empty() && !is_ours(path)).chain([self.path.as_os_str()]).collect();
        [(LIBRARY_VARIABLE.to_owned(), paths.join(OsStr::new(";"))), (NO_FRAMESHIFT.to_owned(), "1".into())]
    }
}
