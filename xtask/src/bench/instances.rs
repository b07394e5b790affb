//! `afl-shim fuzz -j 2` against `-j 1`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use test_support::Scratch;
use xshell::{Shell, cmd};

use super::libraries::{LIBRARIES, Library};
use super::{Settings, build_binaries, median, print_table};
use crate::tools::{self, apt};

pub fn two_against_one(shell: &Shell, settings: &Settings) -> Result<()> {
    apt::install(shell, tools::C_FOR_WASM)?;
    let _afl = shell.push_env("SHIM_AFL_DIR", tools::afl::get(shell)?);
    let shim = build_binaries(shell)?.join("afl-shim");

    let mut rows = Vec::new();
    for library in LIBRARIES.iter().filter(|one| settings.includes(one.name)) {
        let mut totals = [Vec::new(), Vec::new()];
        for random_seed in 1..=settings.runs {
            for (jobs, totals) in (1..).zip(&mut totals) {
                let total = inputs(shell, &shim, library, [jobs, settings.seconds, random_seed])?;
                eprintln!("{}, -j {jobs}: {total} inputs", library.name);
                totals.push(total);
            }
        }
        let [one, two] = totals.map(|totals| median(totals) / settings.seconds as f64 / 1000.0);
        rows.push(vec![
            library.name.to_owned(),
            format!("{one:.1}"),
            format!("{two:.1}"),
            format!("{:.2}x", two / one),
        ]);
    }
    let heading = ["Thousands of inputs per second", "-j 1", "-j 2", "Ratio"];
    print_table(&heading.map(String::from), &rows);
    println!("\nMedians of {} runs of {} s.", settings.runs, settings.seconds);
    Ok(())
}

fn inputs(shell: &Shell, shim: &Path, library: &Library, numbers: [u64; 3]) -> Result<f64> {
    let [jobs, seconds, random_seed] = numbers.map(|number| number.to_string());
    let (wasm, folder) = (library.build_wasm(shell)?, Scratch::default());
    let _in_folder = shell.push_dir(&folder);
    let seeds = library.seeds().into_iter().flat_map(|seed| ["-i".into(), seed]);
    cmd!(shell, "{shim} fuzz {wasm} {seeds...} -j {jobs} -V {seconds} -- -s {random_seed} -G 4096")
        .env("SHIM_LOG_LEVEL", "warning")
        .ignore_status()
        .read()?;
    let status: Value = serde_json::from_str(&cmd!(shell, "{shim} status out --json").read()?)?;
    let counts = ["execs", "screened"].map(|name| status[name].as_f64());
    counts.into_iter().sum::<Option<f64>>().context("status has no counts")
}
