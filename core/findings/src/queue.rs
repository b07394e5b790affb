//! Keeps an instance's `queue/` to what afl-fuzz can take.
//!
//! afl-fuzz aborts on resuming if anything but its own files is there, and on syncing if another
//! instance's queue holds a folder. Nothing of the user's is deleted: it is fuzzed or set aside.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use shim_target::MAX_INPUT_BYTES;
use tracing::warn;

use crate::files::{self, name_of};
use crate::layout::{NOT_INPUTS, QUEUE, QUEUE_STATE};

const ENTRY_PREFIX: &str = "id:";

/// The folders in [`QUEUE_STATE`] that every version can clear away, and how their files' names start. The
/// others differ between versions, and hold what afl-fuzz works out anew.
const LASTING_STATE: [(&str, &str); 2] = [("auto_extras", "auto_"), ("deterministic_done", ENTRY_PREFIX)];

/// The files in `folder` that afl-fuzz takes, whole, for inputs.
pub fn inputs(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = files::entries(folder)?;
    entries.retain(|entry| is_input(entry));
    Ok(entries)
}

fn is_input(path: &Path) -> bool {
    let has_content = |file: fs::Metadata| file.is_file() && (1..=MAX_INPUT_BYTES as u64).contains(&file.len());
    !name_of(path).starts_with('.') && path.symlink_metadata().is_ok_and(has_content)
}

/// The name that afl-fuzz gives to a seed.
pub fn entry_name(id: usize, original: &str) -> String {
    format!("{ENTRY_PREFIX}{id:06},time:0,execs:0,orig:{original}")
}

/// Leaves only inputs in `queue`, which is a folder of an `instance` that is not at work.
pub fn keep_only_inputs(instance: &Path, queue: &Path) -> Result<()> {
    for entry in all_entries(queue) {
        if name_of(&entry) == QUEUE_STATE && entry.is_dir() {
            clear_state(&entry)?;
        } else if name_of(&entry).starts_with(ENTRY_PREFIX) && entry.symlink_metadata()?.len() == 0 {
            // afl-fuzz was killed before it could write this one.
            remove(&entry)?;
        } else if !is_input(&entry) {
            set_aside(instance, &entry)?;
        }
    }
    Ok(())
}

/// Gives the inputs that someone has put into `queue` names like afl-fuzz's own.
pub fn adopt_foreign_inputs(queue: &Path) -> Result<()> {
    let (own, foreign): (Vec<_>, Vec<_>) =
        inputs(queue)?.into_iter().partition(|entry| name_of(entry).starts_with(ENTRY_PREFIX));
    for (id, entry) in (own.len()..).zip(foreign) {
        // Its own name might get too long.
        let name = entry_name(id, &files::digest(&files::read_input(&entry)?));
        fs::rename(&entry, queue.join(name))?;
    }
    Ok(())
}

/// Safe while the instance is at work, since afl-fuzz makes nothing but files and its state there.
pub fn set_aside_all_but_files(instance: &Path) -> Result<()> {
    let entries = fs::read_dir(instance.join(QUEUE)).into_iter().flatten().flatten();
    let mut strays =
        entries.filter(|entry| entry.file_name() != QUEUE_STATE && entry.file_type().is_ok_and(|kind| !kind.is_file()));
    strays.try_for_each(|entry| set_aside(instance, &entry.path()))
}

/// Hidden ones too.
pub fn all_entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn clear_state(state: &Path) -> Result<()> {
    for entry in all_entries(state) {
        match LASTING_STATE.iter().find(|(name, _)| name_of(&entry) == *name && entry.is_dir()) {
            Some((_, prefix)) => {
                let is_foreign = |file: &&PathBuf| !name_of(file).starts_with(prefix) || !file.is_file();
                all_entries(&entry).iter().filter(is_foreign).try_for_each(|file| remove(file))?;
            }
            None => remove(&entry)?,
        }
    }
    Ok(())
}

fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

fn set_aside(instance: &Path, entry: &Path) -> Result<()> {
    let name = entry.file_name().unwrap_or_default();
    let mut places = (1..).map(|number: u32| instance.join(NOT_INPUTS).join(number.to_string()));
    let place = places.find(|place| place.join(name).symlink_metadata().is_err()).context("no free name")?;
    match fs::create_dir_all(&place).and_then(|()| fs::rename(entry, place.join(name))) {
        Ok(()) => warn!(
            "moved {} to {}: a queue takes only visible files of 1 byte to 1 MiB, and -i adds other inputs",
            entry.display(),
            place.display()
        ),
        // Another process that shares the output folder was quicker.
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error).with_context(|| format!("cannot move {} out of the queue", entry.display())),
    }
    Ok(())
}
