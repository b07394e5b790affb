//! The published modules of examples/: how soon fuzzing starts, what the reset costs, and how soon a known bug falls.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::{Afl, Scratch, WasmKind, compile_c, repository};
use xshell::{Shell, cmd};

use super::{Settings, build_binaries, median, print_table};
use crate::tools;

pub const EXAMPLES: [&str; 7] = ["llhttp", "sqljs", "brotli", "eslexer", "usvg", "gofmt", "ananas"];
/// Of each queue entry.
const REPEATS: &str = "6";

/// Gives the path of afl-shim.
fn get_tools(shell: &Shell) -> Result<PathBuf> {
    tools::apt::install(shell, &[tools::modules::CLIENTS, tools::C_FOR_WASM, &[tools::DEBIAN_AFL]].concat())?;
    tools::modules::get()?;
    tools::afl::get(shell)?;
    Ok(build_binaries(shell)?.join("afl-shim"))
}

pub fn start_and_reset(shell: &Shell, settings: &Settings) -> Result<()> {
    let shim = get_tools(shell)?;
    let _afl = shell.push_env("SHIM_AFL_DIR", Afl::Latest.folder());
    let _quiet = shell.push_env("SHIM_LOG_LEVEL", "error");

    let examples = EXAMPLES.into_iter().filter(|name| settings.includes(name));
    let rows = examples.map(|name| row(shell, &shim, name, settings)).collect::<Result<Vec<_>>>()?;
    let heading = ["Module", "Start, cached (s)", "Inputs per second", "Run (µs)", "Reset (µs)", "Reset's share"];
    print_table(&heading.map(String::from), &rows);
    println!(
        "\nStart is the median of {} campaigns that stop after their first inputs. Run and reset are means over the \
         queue of a campaign of {} s, and the share is of their sum.",
        settings.runs, settings.seconds
    );
    Ok(())
}

fn row(shell: &Shell, shim: &Path, name: &str, settings: &Settings) -> Result<Vec<String>> {
    let (harness, seeds) =
        (repository(&format!("examples/{name}.toml")), repository(&format!("examples/seeds/{name}")));
    let folder = Scratch::default();
    let _in_folder = shell.push_dir(&folder);
    let fuzz = |out: &str, budget: &[&str]| {
        let start = Instant::now();
        cmd!(shell, "{shim} fuzz {harness} -i {seeds} -o {out} {budget...}").ignore_status().read()?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    // This one also fills the cache of compiled code.
    fuzz("out", &["-V", &settings.seconds.to_string(), "--", "-s", "1"])?;
    let starts = (0..settings.runs)
        .map(|run| fuzz(&format!("start-{run}"), &["--no-sanitizer-replay", "--", "-s", "1", "-E", "1"]));
    let start = median(starts.collect::<Result<_>>()?);

    let status: Value = serde_json::from_str(&cmd!(shell, "{shim} status out --json").read()?)?;
    let inputs: f64 = ["execs", "screened"].iter().filter_map(|count| status[count].as_f64()).sum();
    let lines =
        cmd!(shell, "{shim} run {harness} -i out/default/queue --repeat {REPEATS} --json").ignore_status().read()?;
    let mut totals = [0.0; 3];
    for line in lines.lines() {
        let report: Value = serde_json::from_str(line)?;
        for (total, key) in totals.iter_mut().zip(["runs", "run_seconds", "reset_seconds"]) {
            *total += report["repeats"][key].as_f64().context("the report has no figures")?;
        }
    }
    let [runs, running, resetting] = totals;
    let timed_runs = runs - lines.lines().count() as f64;
    Ok(vec![
        name.to_owned(),
        format!("{start:.2}"),
        format!("{:.0}", inputs / settings.seconds as f64),
        format!("{:.2}", running / timed_runs * 1e6),
        format!("{:.2}", resetting / timed_runs * 1e6),
        format!("{:.0}%", 100.0 * resetting / (running + resetting)),
    ])
}

pub fn known_answers(shell: &Shell, settings: &Settings) -> Result<()> {
    let shim = get_tools(shell)?;
    let folder = Scratch::default();
    let (source, seed) =
        (include_str!("../../../bench/harnesses/gate.c"), folder.write("seed", "a seed of some length"));
    let gate =
        |name: &str| compile_c(&folder, name, source, WasmKind::LibFuzzer, &[&format!("-D{name}"), "-Wl,--strip-all"]);
    let subjects = [
        ("An i64", gate("I64"), seed.clone()),
        ("An f64", gate("F64"), seed.clone()),
        ("12 bytes behind memcmp", gate("STRING"), seed),
        (
            "The trap in es-module-lexer 0.3.24",
            repository("examples/eslexer-trap.toml"),
            repository("examples/seeds/eslexer"),
        ),
    ];

    let mut rows = Vec::new();
    for (name, target, seed) in subjects {
        let mut row = vec![name.to_owned()];
        for afl in Afl::BOTH {
            let seconds = (1..=settings.runs).map(|random_seed| {
                let (place, limit, random_seed) =
                    (Scratch::default(), settings.seconds.to_string(), random_seed.to_string());
                let (out, start) = (place.join("out"), Instant::now());
                let fuzz = cmd!(
                    shell,
                    "{shim} fuzz {target} -i {seed} -o {out} --until-finding -V {limit} -- -s {random_seed}"
                );
                let ended = fuzz.env("SHIM_AFL_DIR", afl.folder()).ignore_status().quiet().output()?;
                ensure!(ended.status.code() == Some(1), "{name} was not found within {limit} s");
                Ok(start.elapsed().as_secs_f64())
            });
            row.push(format!("{:.1}", median(seconds.collect::<Result<_>>()?)));
        }
        rows.push(row);
    }
    print_table(&["Seconds until the summary", "AFL++ 4.04c", "AFL++ 4.40c"].map(String::from), &rows);
    println!("\nMedians of {} runs.", settings.runs);
    Ok(())
}
