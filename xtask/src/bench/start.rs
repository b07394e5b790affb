//! How long `afl-shim fuzz` takes to start on large packages, and to end after its first inputs.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use test_support::packages::Package;
use test_support::{Afl, Scratch, command};
use xshell::Shell;

use super::interfaces::{TIME, peak_mib};
use super::{Settings, build_binaries, print_table};
use crate::tools::{self, apt};

const PACKAGES: [&str; 4] = ["lightningcss", "swc", "esbuild", "biome"];

pub fn cold_and_warm(shell: &Shell, settings: &Settings) -> Result<()> {
    let packages = Vec::from_iter(PACKAGES.into_iter().filter(|name| settings.includes(name)).map(Package::named));
    apt::install(shell, &[TIME])?;
    tools::npm_packages::get(shell, &packages)?;
    tools::afl::get(shell)?;
    let (shim, mut rows) = (build_binaries(shell)?.join("afl-shim"), Vec::new());
    for package in packages {
        let cache = Scratch::default();
        let [cold, warm] = [(); 2].map(|()| time(&shim, &package, &cache));
        rows.push(vec![package.name, cold?, warm?]);
    }
    let heading = ["Seconds until it fuzzes, until it has ended, and peak memory", "Empty cache", "From the cache"];
    print_table(&heading.map(String::from), &rows);
    Ok(())
}

fn time(shim: &Path, package: &Package, cache: &Path) -> Result<String> {
    let folder = Scratch::default();
    let mut fuzz = command("/usr/bin/time");
    fuzz.current_dir(&folder).env("XDG_CACHE_HOME", cache).env("SHIM_AFL_DIR", Afl::Latest.folder());
    fuzz.args(["-f", "%M", "-o", "peak"]).arg(shim).arg("fuzz").arg(package.harness()).arg("-i").arg(package.seed());
    let start = Instant::now();
    let mut child = fuzz.args(["--", "-E", "1"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut fuzzing = None;
    for line in BufReader::new(child.stderr.take().context("there is no stderr")?).lines() {
        if line?.starts_with("Fuzzing ") {
            fuzzing = Some(start.elapsed().as_secs_f64());
        }
    }
    ensure!(child.wait()?.success(), "the campaign on {} failed", package.name);
    let (fuzzing, ended) = (fuzzing.context("it never fuzzed")?, start.elapsed().as_secs_f64());
    Ok(format!("{fuzzing:.1}, {ended:.1}, {} MiB", peak_mib(&folder.join("peak"))?))
}
