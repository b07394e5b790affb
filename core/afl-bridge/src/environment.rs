//! What AFL++'s tools tell their target through the environment.

use std::env;
use std::hint::black_box;
use std::path::PathBuf;

use findings::FailedChecks;
use findings::keep::keeper::Keeper;

use crate::pipes::Pipes;

pub const MAP: &str = "__AFL_SHM_ID";
pub const INPUT: &str = "__AFL_SHM_FUZZ_ID";
pub const CMPLOG: &str = "__AFL_CMPLOG_SHM_ID";

/// afl-fuzz searches the binary for these, NULs included, to tell that it is instrumented and
/// persistent.
#[used]
static MARKERS: [u8; 36] = *b"__AFL_SHM_ID\0##SIG_AFL_PERSISTENT##\0";

/// Whether one of AFL++'s tools started this process.
pub fn under_afl() -> bool {
    // A real use, which no linker may discard.
    black_box(&MARKERS);
    env::var_os(MAP).is_some() || instance_folder().is_some()
}

/// Whether the tool takes this process for its target. Its hooks and plug-ins inherit the same
/// variables, and may well run afl-shim's commands.
pub fn is_target_of_afl() -> bool {
    under_afl() && (Pipes::are_open() || env::var_os("AFL_NO_FORKSRV").is_some())
}

/// The folder of this afl-fuzz instance, such as `OUT/default`. The other tools set none.
pub fn instance_folder() -> Option<PathBuf> {
    env::var_os("__AFL_OUT_DIR").map(PathBuf::from)
}

/// Only tools that know the new hello set this variable, though not all of them do.
pub fn knows_new_hello() -> bool {
    env::var_os("__AFL_SHM_FUZZ_MAP_SIZE").is_some()
}

/// The folders of this afl-fuzz instance and of its campaign.
fn afl_fuzz_folders() -> Option<(PathBuf, PathBuf)> {
    let instance = instance_folder()?;
    // `afl-fuzz -n`, which has no map, makes no folder for its instance either.
    let has_own_folder = env::var_os(MAP).is_some();
    let campaign = instance.parent().filter(|_| has_own_folder).unwrap_or(&instance).to_owned();
    Some((instance, campaign))
}

/// Gives `None` under any tool but afl-fuzz.
pub fn keeper() -> Option<Keeper> {
    afl_fuzz_folders().map(|(instance, campaign)| Keeper::new(&instance, &campaign))
}

/// Gives `None` under any tool but afl-fuzz.
pub fn failed_checks() -> Option<FailedChecks> {
    afl_fuzz_folders().map(|(_, campaign)| FailedChecks::new(&campaign))
}
