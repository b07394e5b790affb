//! What a hang or a trap that is already known costs the rate of a very quick function.

use anyhow::Result;
use test_support::{Scratch, WasmKind, compile_c, current_core, repository};
use xshell::Shell;

use super::campaign::ShimFuzz;
use super::{Settings, build_binaries, median, print_table, with_runs};
use crate::tools::{self, apt};

/// A name, and the conditions on which it hangs and traps. No one byte foretells the hash.
const CASES: [(&str, &str, &str); 5] = [
    ("Nothing", "0", "0"),
    ("A hang in 1 of 256, by a byte", "data[0]==200", "0"),
    ("A hang in 1 of 256, by a hash", "hash%256==7", "0"),
    ("A trap in 1 of 4, by a byte", "0", "data[0]%4==3"),
    ("A trap in 1 of 4, by a hash", "0", "hash%4==3"),
];
/// So that one of them is no finding.
const SEEDS: [&str; 3] = ["apple", "pear", "damson"];

pub fn known_findings(shell: &Shell, settings: &Settings) -> Result<()> {
    apt::install(shell, tools::C_FOR_WASM)?;
    tools::afl::get(shell)?;
    let (shim, core) = (build_binaries(shell)?.join("afl-shim"), current_core());
    let (folder, seeds) = (Scratch::default(), Scratch::default());
    SEEDS.iter().for_each(|seed| drop(seeds.write(seed, seed)));
    let source = shell.read_file(repository("bench/harnesses/obstacles.c"))?;
    let modules = (0..).zip(CASES).map(|(index, (_, hangs, traps))| {
        let flags = [&*format!("-DHANGS={hangs}"), &format!("-DTRAPS={traps}")];
        compile_c(&folder, &format!("case{index}"), &source, WasmKind::LibFuzzer, &flags)
    });
    let modules: Vec<_> = modules.collect();

    // Taking turns spreads any drift of the machine over all cases.
    let mut rates = vec![Vec::new(); CASES.len()];
    for random_seed in 1..=settings.runs {
        for (module, rates) in modules.iter().zip(&mut rates) {
            let fuzz = ShimFuzz { shim: &shim, target: module.as_ref(), seeds: &seeds };
            let inputs = fuzz.run(&Scratch::default().join("out"), settings.seconds, core, random_seed)?;
            rates.push(inputs as f64 / settings.seconds as f64 / 1000.0);
        }
    }
    let clean = median(rates[0].clone());
    let row = |((name, ..), rates): ((&str, _, _), Vec<f64>)| {
        vec![name.to_owned(), with_runs(rates.clone()), format!("{:.0}%", 100.0 * median(rates) / clean)]
    };
    let heading = ["The function has", "Thousands of inputs per second", "Of the clean rate"].map(String::from);
    print_table(&heading, &CASES.into_iter().zip(rates).map(row).collect::<Vec<_>>());
    println!("\nMedians of {} runs of {} s, and then each run.", settings.runs, settings.seconds);
    Ok(())
}
