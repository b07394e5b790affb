//! The benchmarks. Each prints Markdown tables, as docs/performance.md shows them.

mod instances;
mod interfaces;
mod libraries;
mod peers;
mod pi;
mod plot;
mod published;
mod race;
mod reports;
mod screening;
mod server;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use xshell::Shell;

use crate::cargo;

struct Benchmark {
    name: &'static str,
    about: &'static str,
    run: fn(&Shell, &Settings) -> Result<()>,
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "native",
        about: "C libraries as WebAssembly, against the same source built with afl-clang-fast",
        run: race::against_native,
    },
    Benchmark { name: "peers", about: "afl-shim fuzz, against native AFL++ and wasmfuzz", run: peers::race },
    Benchmark {
        name: "screening",
        about: "published modules with screening and without",
        run: screening::with_and_without,
    },
    Benchmark { name: "interfaces", about: "each command, on small and large cases", run: interfaces::time_all },
    Benchmark { name: "instances", about: "two instances on two cores, against one", run: instances::two_against_one },
    Benchmark {
        name: "server",
        about: "Fuzzing through wasm-server, against fuzzing in process",
        run: server::against_in_process,
    },
    Benchmark { name: "sanitizer", about: "An input under the sanitizer, against without", run: reports::sanitizer },
    Benchmark { name: "goals", about: "The searches of examples/goals", run: reports::goals },
    Benchmark { name: "reports", about: "triage and cov", run: reports::reports },
    Benchmark { name: "published", about: "start and reset on the published modules", run: published::start_and_reset },
    Benchmark {
        name: "known",
        about: "the time until known constants and bugs are found",
        run: published::known_answers,
    },
    Benchmark { name: "pi-score", about: "Each observer's score on the Pi, beside blind input", run: pi::observers },
    Benchmark { name: "pi-guided", about: "Behaviours found with guidance and without", run: pi::guidance },
    Benchmark { name: "pi-wire", about: "Bytes on the UART for each input", run: pi::wire },
    Benchmark { name: "pi-sweep", about: "A sweep, against one word at a time", run: pi::sweep },
];

pub struct Settings {
    /// The length of each run.
    pub seconds: u64,
    /// How many runs a median is taken of.
    pub runs: u64,
    /// How many runs of `peers` or `screening` go on at once, each on its own core.
    pub cores: usize,
    /// The subjects to run, or none for all.
    only: Vec<String>,
}

impl Settings {
    pub fn includes(&self, subject: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == subject)
    }
}

pub fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    let mut settings = Settings { seconds: 10, runs: 3, cores: 1, only: Vec::new() };
    let mut chosen = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().with_context(|| format!("{argument} needs a value"));
        match argument.as_str() {
            "--seconds" => settings.seconds = positive(value()?)?,
            "--runs" => settings.runs = positive(value()?)?,
            "--cores" => settings.cores = positive(value()?)? as usize,
            "--only" => settings.only.push(value()?.clone()),
            "--help" | "-h" => {
                println!("{}", usage());
                return Ok(());
            }
            name => match BENCHMARKS.iter().find(|benchmark| benchmark.name == name) {
                Some(benchmark) => chosen.push(benchmark),
                None => bail!("there is no benchmark {name}\n\n{}", usage()),
            },
        }
    }
    if chosen.is_empty() {
        chosen.extend(BENCHMARKS);
    }
    chosen.into_iter().try_for_each(|benchmark| {
        println!("\n## {}: {}\n", benchmark.name, benchmark.about);
        (benchmark.run)(shell, &settings)
    })
}

fn positive(text: &str) -> Result<u64> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.with_context(|| format!("{text} is not a positive whole number"))
}

fn usage() -> String {
    let mut text =
        "Usage: cargo xtask bench [NAME...] [--seconds 10] [--runs 3] [--cores 1] [--only SUBJECT]...\n".to_owned();
    for benchmark in BENCHMARKS {
        text += &format!("\n  {:10} {}", benchmark.name, benchmark.about);
    }
    text
}

/// Builds the binaries as they ship, and gives their folder.
pub fn build_binaries(shell: &Shell) -> Result<PathBuf> {
    cargo(shell).args(["build", "--release", "--workspace", "--bins", "--examples", "--locked"]).run()?;
    let target = shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    Ok(shell.current_dir().join(target).join("release"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The median in bold, and then every run.
pub fn with_runs(values: Vec<f64>) -> String {
    let each: Vec<String> = values.iter().map(|value| format!("{value:.0}")).collect();
    format!("**{:.0}** ({})", median(values), each.join(", "))
}

pub fn print_table(heading: &[String], rows: &[Vec<String>]) {
    println!("| {} |", heading.join(" | "));
    println!("|{}", "---|".repeat(heading.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
}
