//! The benchmarks. Each prints Markdown tables, as docs/performance.md shows them.

mod branches;
mod bugs;
mod campaign;
mod common;
mod instances;
mod interfaces;
mod javascript;
mod libfuzzer;
mod libraries;
mod obstacles;
mod peers;
mod pi;
mod published;
mod race;
mod reports;
mod screening;
mod server;
mod start;
mod web;

use anyhow::{Context, Result, bail};
use xshell::Shell;

pub use common::{Settings, build_binaries, median, print_table, with_runs};

const DEFAULT_SECONDS: u64 = 10;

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
    Benchmark { name: "peers", about: "afl-shim fuzz, against native libFuzzer", run: peers::in_equal_time },
    Benchmark {
        name: "peers-long",
        about: "the same, where libFuzzer has eight times as long",
        run: peers::in_an_eighth_of_the_time,
    },
    Benchmark {
        name: "peers-large",
        about: "the same on large libraries, for ten minutes each",
        run: peers::on_large_libraries,
    },
    Benchmark {
        name: "obstacles",
        about: "the rate with a hang or a trap that is already known",
        run: obstacles::known_findings,
    },
    Benchmark {
        name: "bugs",
        about: "bugs found in old libraries, against libFuzzer with AddressSanitizer",
        run: bugs::against_libfuzzer,
    },
    Benchmark {
        name: "screening",
        about: "published modules with screening and without",
        run: screening::with_and_without,
    },
    Benchmark {
        name: "javascript",
        about: "npm packages under their own JavaScript, against plain Node",
        run: javascript::against_node,
    },
    Benchmark { name: "interfaces", about: "each command, on small and large cases", run: interfaces::time_all },
    Benchmark { name: "start", about: "fuzz from start to end on large npm packages", run: start::cold_and_warm },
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
    Benchmark { name: "web", about: "Real web applications, beside Schemathesis", run: web::against_schemathesis },
    Benchmark { name: "pi-score", about: "Each observer's score on the Pi, beside blind input", run: pi::observers },
    Benchmark { name: "pi-guided", about: "Behaviours found with guidance and without", run: pi::guidance },
    Benchmark { name: "pi-wire", about: "Bytes on the UART for each input", run: pi::wire },
    Benchmark { name: "pi-sweep", about: "A sweep, against one word at a time", run: pi::sweep },
];

pub fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    let mut settings = Settings { seconds: DEFAULT_SECONDS, runs: 3, cores: 1, only: Vec::new() };
    let (mut chosen, mut seconds) = (Vec::new(), None);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().with_context(|| format!("{argument} needs a value"));
        match argument.as_str() {
            "--seconds" => seconds = Some(positive(value()?)?),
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
        settings.seconds =
            seconds.unwrap_or(if benchmark.name == "web" { web::DEFAULT_SECONDS } else { DEFAULT_SECONDS });
        (benchmark.run)(shell, &settings)
    })
}

fn positive(text: &str) -> Result<u64> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.with_context(|| format!("{text} is not a positive whole number"))
}

fn usage() -> String {
    let mut text =
        "Usage: cargo xtask bench [NAME...] [--seconds 10, or 300 for web] [--runs 3] [--cores 1] [--only SUBJECT]...\n".to_owned();
    for benchmark in BENCHMARKS {
        text += &format!("\n  {:11} {}", benchmark.name, benchmark.about);
    }
    text
}
