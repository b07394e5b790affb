//! The sanitizer's cost, the time of a search for a goal, and those of `triage` and `cov`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use test_support::{Scratch, WasmKind, files_in, goals, repository, succeed, wasm_clang};
use xshell::{Cmd, Shell, cmd};

use super::libraries::LIBRARIES;
use super::{Settings, build_binaries, median, print_table};
use crate::tools::{self, apt, modules};

/// A search that takes longer counts as this long.
const SEARCH_LIMIT_SECONDS: &str = "60";
const SEARCH_RUNS: u64 = 5;
const CRASHES: usize = 1000;

/// Gives the `afl-shim` program.
fn prepare(shell: &Shell) -> Result<PathBuf> {
    apt::install(shell, &[tools::C_FOR_WASM, &[tools::STB], modules::CLIENTS].concat())?;
    shell.set_var("SHIM_AFL_DIR", tools::afl::get(shell)?);
    modules::get()?;
    Ok(build_binaries(shell)?.join("afl-shim"))
}

/// The seconds that a command takes, and what it prints. It may find something, but must be able to run.
fn timed(command: Cmd<'_>) -> Result<(f64, String)> {
    let start = Instant::now();
    let output = command.env("SHIM_LOG_LEVEL", "warning").ignore_status().output()?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
    Ok((start.elapsed().as_secs_f64(), String::from_utf8(output.stdout)?))
}

/// The median time of a command, after one run that fills the cache.
fn median_time<'a>(settings: &Settings, command: impl Fn() -> Cmd<'a>) -> Result<f64> {
    let times = (0..=settings.runs).map(|_| Ok(timed(command())?.0)).collect::<Result<Vec<_>>>()?;
    Ok(median(times[1..].to_vec()))
}

/// A published module's harness and seeds.
fn published(name: &str) -> (PathBuf, PathBuf) {
    (repository(&format!("examples/{name}.toml")), repository("examples/seeds").join(name))
}

pub fn sanitizer(shell: &Shell, settings: &Settings) -> Result<()> {
    let shim = prepare(shell)?;
    let cost = shim.with_file_name("examples/sanitizer_cost");
    let seconds = settings.seconds.to_string();
    let mut rows = Vec::new();
    for name in
        LIBRARIES.iter().map(|library| library.name).chain(["llhttp", "usvg"]).filter(|name| settings.includes(name))
    {
        let folder = Scratch::default();
        let (target, seed) = match LIBRARIES.iter().find(|library| library.name == name) {
            Some(library) => (library.build_wasm(shell)?, repository("bench/seeds").join(name)),
            None => published(name),
        };
        let _in_folder = shell.push_dir(&folder);
        timed(cmd!(shell, "{shim} fuzz {target} -i {seed} -V {seconds} -- -s 1 -G 4096"))?;
        let queue = folder.join("out/default/queue");
        let micros = cmd!(shell, "{cost} {target} {queue}").read()?;
        let (plain, sanitized) = micros.split_once(' ').context("sanitizer_cost printed no figures")?;
        let (plain, sanitized): (f64, f64) = (plain.parse()?, sanitized.parse()?);
        rows.push(vec![
            name.to_owned(),
            files_in(&queue).len().to_string(),
            format!("{plain:.1}"),
            format!("{sanitized:.1}"),
            format!("{:.2}x", sanitized / plain),
        ]);
    }
    print_table(&["Microseconds per input", "Inputs", "Plain", "`--sanitize`", "Ratio"].map(String::from), &rows);
    println!("\nThe queue of a {seconds} s campaign, with the reset; the best of several rounds.");
    Ok(())
}

pub fn goals(shell: &Shell, settings: &Settings) -> Result<()> {
    let shim = prepare(shell)?;
    let folder = Scratch::default();
    goals::prepare_example(&folder);
    let _in_folder = shell.push_dir(&folder);
    let mut rows = Vec::new();
    for search in goals::SEARCHES.into_iter().filter(|search| settings.includes(search)) {
        let mut times = Vec::new();
        for seed in (1..=SEARCH_RUNS).map(|seed| seed.to_string()) {
            let fuzz = cmd!(shell, "{shim} fuzz {search}.toml -i meadow.jpg -o {search}-{seed} --stop-at-goal");
            times.push(timed(fuzz.args(["-V", SEARCH_LIMIT_SECONDS, "--", "-s", &seed]))?.0);
        }
        let each: Vec<_> = times.iter().map(|time| format!("{time:.1}")).collect();
        rows.push(vec![search.to_owned(), format!("{:.1}", median(times)), each.join(", ")]);
    }
    print_table(&["Seconds to the goal", "Median", "Each run"].map(String::from), &rows);
    println!("\nThe whole command, which gives up after {SEARCH_LIMIT_SECONDS} s.");
    Ok(())
}

pub fn reports(shell: &Shell, settings: &Settings) -> Result<()> {
    let shim = prepare(shell)?;
    let folder = Scratch::default();
    let _in_folder = shell.push_dir(&folder);
    let mut rows = Vec::new();
    if settings.includes("triage") {
        let source = repository("afl-shim/tests/cli/programs/shop.c");
        succeed(wasm_clang(WasmKind::LibFuzzer).arg("-g").arg(source).arg("-o").arg(folder.join("shop.wasm")));
        timed(cmd!(shell, "{shim} fuzz shop.wasm -o shop -- -E 1"))?;
        for number in 0..CRASHES {
            let start = ["d0", "d(((0", "a!", "a?", "o"][number % 5];
            folder.write(
                &format!("shop/default/crashes/{number}"),
                format!("{start}{}", format!(" order {number}").repeat(50)),
            );
        }
        let findings = timed(cmd!(shell, "{shim} triage shop --json"))?.1.lines().count();
        let time = median_time(settings, || cmd!(shell, "{shim} triage shop"))?;
        rows.push(vec![format!("`triage` of {CRASHES} crashes, {findings} findings"), format!("{time:.1}")]);
    }
    if settings.includes("usvg") {
        let ((harness, seed), seconds) = (published("usvg"), settings.seconds.to_string());
        timed(cmd!(shell, "{shim} fuzz {harness} -i {seed} -o usvg -V {seconds} -- -s 1"))?;
        let time = median_time(settings, || cmd!(shell, "{shim} cov usvg"))?;
        let (inputs, page) =
            (files_in(folder.join("usvg/default/queue")).len(), folder.join("usvg/coverage/report.html"));
        let megabytes = page.metadata()?.len() as f64 / 1e6;
        rows.push(vec![format!("`cov` of usvg, {inputs} inputs, a page of {megabytes:.0} MB"), format!("{time:.1}")]);
    }
    print_table(&["", "Seconds"].map(String::from), &rows);
    println!("\nMedians of {} runs, with the compiled module in the cache.", settings.runs);
    Ok(())
}
