//! The published modules with screening and without, which must never do better.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::{Afl, Scratch, command, repository};
use xshell::Shell;

use super::published::EXAMPLES;
use super::{Settings, build_binaries, median, print_table, with_runs};
use crate::tools;

/// A minute at the default `--seconds 10`.
const LENGTH_FACTOR: u64 = 6;

pub fn with_and_without(shell: &Shell, settings: &Settings) -> Result<()> {
    tools::apt::install(shell, tools::modules::CLIENTS)?;
    tools::modules::get()?;
    tools::afl::get(shell)?;
    let shim = &build_binaries(shell)?.join("afl-shim");
    let seconds = LENGTH_FACTOR * settings.seconds;
    let mut rows = Vec::new();
    for name in EXAMPLES.into_iter().filter(|name| settings.includes(name)) {
        // Fills the cache of compiled code.
        fuzz(shim, name, true, 1, None)?;
        let mut figures = [const { Vec::new() }; 2];
        for _ in 0..settings.runs {
            let on = |screening: bool, core: usize| fuzz(shim, name, screening, seconds, Some(core));
            let [without, with] = match settings.cores {
                1 => [on(false, 0), on(true, 0)],
                _ => std::thread::scope(|scope| {
                    [scope.spawn(|| on(false, 0)), scope.spawn(|| on(true, 1))].map(|run| run.join().unwrap())
                }),
            };
            figures[0].push(without?);
            figures[1].push(with?);
        }
        let [[slow, without], [fast, with]] =
            figures.map(|runs| [0, 1].map(|figure| runs.iter().map(|run| run[figure]).collect::<Vec<_>>()));
        let gain = format!("{:+.1}%", 100.0 * (median(with.clone()) / median(without.clone()) - 1.0));
        let [slow, fast] = [slow, fast].map(|rates| format!("{:.1}", median(rates) / 1000.0));
        rows.push(vec![name.to_owned(), slow, fast, with_runs(without), with_runs(with), gain]);
        eprintln!("{:?}", rows.last());
    }
    let heading = ["Module", "Thousands of inputs per second, without", "With", "Edges, without", "With", "Gain"];
    print_table(&heading.map(String::from), &rows);
    println!("\nMedians of {} runs of {seconds} s.", settings.runs);
    Ok(())
}

/// Gives the inputs per second, and the edges.
fn fuzz(shim: &Path, name: &str, screening: bool, seconds: u64, core: Option<usize>) -> Result<[f64; 2]> {
    let out = Scratch::default();
    let mut fuzz = command(if core.is_some() { "taskset" } else { "env" });
    fuzz.args(core.iter().flat_map(|core| ["--cpu-list".to_owned(), core.to_string()]));
    fuzz.env("SHIM_AFL_DIR", Afl::Latest.folder())
        .arg(shim)
        .arg("fuzz")
        .arg(repository(&format!("examples/{name}.toml")));
    fuzz.arg("-i").arg(repository(&format!("examples/seeds/{name}"))).arg("-o").arg(&*out);
    let output = fuzz.args(["-V", &seconds.to_string()]).args((!screening).then_some("--no-screening")).output()?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
    let status: Value = serde_json::from_slice(&command(shim).arg("status").arg(&*out).arg("--json").output()?.stdout)?;
    let figure = |name: &str| status[name].as_f64().with_context(|| format!("the status has no {name}"));
    Ok([(figure("execs")? + figure("screened")?) / seconds as f64, figure("edges")?])
}
