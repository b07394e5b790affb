//! `afl-shim fuzz` with no flags, on one core.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use test_support::{Afl, Scratch, command};

use super::race::MAX_INPUT_BYTES;

pub struct ShimFuzz<'a> {
    pub shim: &'a Path,
    /// A module's path, or `--server=ADDRESS`.
    pub target: &'a OsStr,
    pub seeds: &'a Path,
}

impl ShimFuzz<'_> {
    /// Puts the compiled code in the cache, as a native program is built beforehand.
    pub fn warm(&self, core: usize) -> Result<()> {
        self.run(&Scratch::default().join("out"), 1, core, 1).map(drop)
    }

    /// Gives the number of inputs that were tried.
    pub fn run(&self, out: &Path, seconds: u64, core: usize, random_seed: u64) -> Result<u64> {
        let mut fuzz = command("taskset");
        fuzz.args(["--cpu-list", &core.to_string()]).arg(self.shim).env("SHIM_AFL_DIR", Afl::Latest.folder());
        fuzz.arg("fuzz").arg(self.target).arg("-i").arg(self.seeds).arg("-o").arg(out);
        fuzz.args(["-V", &seconds.to_string(), "--", "-G", MAX_INPUT_BYTES, "-s", &random_seed.to_string()]);
        let output = fuzz.output()?;
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        let status = command(self.shim).arg("status").arg(out).arg("--json").output()?;
        let status: Value = serde_json::from_slice(&status.stdout)?;
        Ok(["execs", "screened"].iter().filter_map(|name| status[name].as_u64()).sum())
    }
}
