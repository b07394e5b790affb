//! What getting any tool may take: parallel jobs, a folder that is made once, and a checksum.

use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// Does `job` for every item, on all cores.
pub fn for_each_at_once<T: Sync>(items: &[T], job: impl Fn(&Shell, &T) -> Result<()> + Sync) -> Result<()> {
    let waiting = Mutex::new(items.iter());
    let next = || waiting.lock().expect("taking an item does not panic").next();
    let work = || {
        let shell = crate::shell()?;
        std::iter::from_fn(next).try_for_each(|item| job(&shell, item))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a job panicked"))
    })
}

/// Has `make` fill `folder` unless that exists. An interrupted or parallel attempt does no harm,
/// since the folder gets its name only when it is whole.
pub fn make_folder_once(shell: &Shell, folder: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let draft = folder.with_added_extension(format!("{}.draft", std::process::id()));
    shell.create_dir(&draft)?;
    let made = make(&draft).and_then(|()| match fs::rename(&draft, folder) {
        Err(error) if !folder.exists() => Err(error.into()),
        _ => Ok(()),
    });
    shell.remove_path(&draft)?;
    made
}

pub fn check_sha256(shell: &Shell, file: &Path, expected: &str) -> Result<()> {
    let line = cmd!(shell, "sha256sum").stdin(shell.read_binary_file(file)?).read()?;
    ensure!(line.starts_with(&format!("{expected} ")), "{} does not have the SHA-256 {expected}", file.display());
    Ok(())
}
