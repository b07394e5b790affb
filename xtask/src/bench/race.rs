//! Ways of fuzzing the same C libraries, run in turn on one core from the same seeds.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use test_support::{Afl, Campaign, Fuzz, current_core};
use xshell::Shell;

use super::libraries::{LIBRARIES, Library};
use super::{Settings, build_binaries, median, print_table};
use crate::tools::{self, apt};

pub const MAX_INPUT_BYTES: &str = "4096";

/// One row of the table.
struct Contender {
    name: &'static str,
    run: fn(&Heat<'_>) -> Result<Score>,
}

/// One run on one library.
struct Heat<'a> {
    library: &'a Library,
    wasm: &'a str,
    native: PathBuf,
    binaries: PathBuf,
    seconds: u64,
    random_seed: u64,
    core: usize,
}

struct Score {
    inputs_per_second: f64,
}

const NATIVE: Contender = Contender {
    name: "Native, afl-clang-fast, persistent, no reset",
    run: |heat| Ok(Score::of(&heat.afl_fuzz()?.run(&heat.native, &[]))),
};

const WASMTIME: Contender = Contender { name: "afl-shim on Wasmtime", run: |heat| heat.afl_shim(&[heat.wasm]) };

const WASMI: Contender =
    Contender { name: "afl-shim on wasmi", run: |heat| heat.afl_shim(&[heat.wasm, "--engine", "wasmi"]) };

pub fn against_native(shell: &Shell, settings: &Settings) -> Result<()> {
    race(shell, settings, &[NATIVE, WASMTIME, WASMI])?;
    println!("\nThe native rate is bound by AFL++'s protocol, not by the code under test.");
    Ok(())
}

/// Prints each contender's median rate, and its ratio to the first contender's.
fn race(shell: &Shell, settings: &Settings, contenders: &[Contender]) -> Result<()> {
    let libraries: Vec<_> = LIBRARIES.iter().filter(|library| settings.includes(library.name)).collect();
    ensure!(!libraries.is_empty(), "--only names no library");
    apt::install(shell, &[tools::C_FOR_WASM, &[tools::DEBIAN_AFL]].concat())?;
    tools::afl::get(shell)?;
    let binaries = build_binaries(shell)?;
    let core = current_core();

    let mut heading = vec!["Thousands of inputs per second".to_owned()];
    let mut rows: Vec<_> = contenders.iter().map(|contender| vec![contender.name.to_owned()]).collect();
    for library in libraries {
        let wasm = library.build_wasm(shell)?;
        let mut heat = Heat {
            library,
            wasm: &wasm.to_string_lossy(),
            native: library.build_native(shell)?,
            binaries: binaries.clone(),
            seconds: settings.seconds,
            random_seed: 0,
            core,
        };
        // Taking turns spreads any drift of the machine over all contenders.
        let mut rates = vec![Vec::new(); contenders.len()];
        for random_seed in 1..=settings.runs {
            heat.random_seed = random_seed;
            for (contender, rates) in contenders.iter().zip(&mut rates) {
                let rate = (contender.run)(&heat)?.inputs_per_second;
                eprintln!("{}, {}: {rate:.0}/s", library.name, contender.name);
                rates.push(rate);
            }
        }
        heading.push(library.name.to_owned());
        let medians: Vec<_> = rates.into_iter().map(median).collect();
        for (row, rate) in rows.iter_mut().zip(&medians) {
            row.push(format!("{:.1} ({:.2}x)", rate / 1000.0, rate / medians[0]));
        }
    }
    print_table(&heading, &rows);
    println!("\nMedians of {} runs of {} s.", settings.runs, settings.seconds);
    Ok(())
}

impl Heat<'_> {
    /// afl-fuzz as every contender gets it.
    fn afl_fuzz(&self) -> Result<Fuzz> {
        let mut fuzz = Fuzz::new(Afl::Latest)
            .core(self.core)
            .random_seed(self.random_seed)
            .seconds(self.seconds)
            .option("-G", MAX_INPUT_BYTES);
        for seed in self.library.seeds() {
            fuzz = fuzz.input(fs::read(seed)?);
        }
        Ok(fuzz)
    }

    fn afl_shim(&self, arguments: &[&str]) -> Result<Score> {
        let campaign = self.afl_fuzz()?.run(self.binaries.join("afl-shim"), arguments);
        let stability = campaign.stat("stability");
        ensure!(stability == 100.0, "stability was {stability}% on {}", self.library.name);
        Ok(Score::of(&campaign))
    }
}

impl Score {
    fn of(campaign: &Campaign) -> Self {
        Self { inputs_per_second: campaign.stat("execs_per_sec") }
    }
}
