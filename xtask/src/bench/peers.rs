//! `afl-shim fuzz` on a library's module, beside libFuzzer on a native build of the same source.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use test_support::{Scratch, command, files_in, succeed};
use xshell::Shell;

use super::branches::BranchCounter;
use super::campaign::ShimFuzz;
use super::libfuzzer::LibFuzzer;
use super::libraries::{FURTHER_LIBRARIES, LARGER_LIBRARIES, LIBRARIES, Library};
use super::{Settings, build_binaries, median, print_table, with_runs};
use crate::tools::{self, apt};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fuzzer {
    Shim,
    LibFuzzer { with_address_sanitizer: bool },
}

struct Contender {
    name: &'static str,
    fuzzer: Fuzzer,
    /// At the default `--seconds 10`, and in proportion otherwise.
    seconds: u64,
}

const SHIM: Contender = Contender { name: "afl-shim fuzz", fuzzer: Fuzzer::Shim, seconds: 15 };
const LIBFUZZER: Contender =
    Contender { name: "libFuzzer", fuzzer: Fuzzer::LibFuzzer { with_address_sanitizer: false }, seconds: 15 };
const WITH_SANITIZER: Contender = Contender {
    name: "libFuzzer with AddressSanitizer",
    fuzzer: Fuzzer::LibFuzzer { with_address_sanitizer: true },
    seconds: 15,
};

const SMALL: [&[Library]; 2] = [LIBRARIES, FURTHER_LIBRARIES];

struct Subject {
    library: &'static Library,
    module: PathBuf,
    /// By contender.
    natives: Vec<Option<LibFuzzer>>,
    branches: BranchCounter,
}

struct Score {
    thousands_per_second: f64,
    /// Of the corpus.
    mean_length: f64,
    branches: f64,
    /// Nanoseconds per input of our own corpus: uninstrumented, screened, with the map published.
    overhead: Vec<f64>,
}

/// A subject's scores, by contender and run.
type Scores = Vec<Vec<Score>>;

pub fn in_equal_time(shell: &Shell, settings: &Settings) -> Result<()> {
    let results = race(shell, settings, &SMALL, &[SHIM, LIBFUZZER, WITH_SANITIZER])?;
    let row = |(subject, scores): &(Subject, Scores)| {
        let times = [0, 1, 2].map(|way| middle(&scores[0], |score| score.overhead[way]));
        let cells = times.map(|time| format!("{time:.0} ({:.2}x)", time / times[0]));
        [subject.library.name.to_owned()].into_iter().chain(cells).collect()
    };
    let heading = [
        "Nanoseconds per input",
        "Uninstrumented, no reset",
        "Coverage and reset, as screened",
        "With the map published",
    ];
    println!();
    print_table(&heading.map(String::from), &results.iter().map(row).collect::<Vec<_>>());
    Ok(())
}

pub fn in_an_eighth_of_the_time(shell: &Shell, settings: &Settings) -> Result<()> {
    race(shell, settings, &SMALL, &[SHIM, Contender { seconds: 8 * SHIM.seconds, ..LIBFUZZER }]).map(drop)
}

pub fn on_large_libraries(shell: &Shell, settings: &Settings) -> Result<()> {
    let contenders = [SHIM, LIBFUZZER].map(|contender| Contender { seconds: 600, ..contender });
    race(shell, settings, &[LARGER_LIBRARIES], &contenders).map(drop)
}

/// Compares the first contender with each of the others.
fn race(
    shell: &Shell,
    settings: &Settings,
    groups: &[&'static [Library]],
    contenders: &[Contender],
) -> Result<Vec<(Subject, Scores)>> {
    let libraries: Vec<_> =
        groups.iter().copied().flatten().filter(|library| settings.includes(library.name)).collect();
    ensure!(!libraries.is_empty(), "--only names no library");
    apt::install(shell, &[tools::C_FOR_WASM, tools::CPP_AND_RUST_FOR_WASM].concat())?;
    tools::afl::get(shell)?;
    let binaries = build_binaries(shell)?;
    let mut subjects = Vec::new();
    for library in libraries {
        let native = |contender: &Contender| match contender.fuzzer {
            Fuzzer::Shim => Ok(None),
            Fuzzer::LibFuzzer { with_address_sanitizer } => {
                LibFuzzer::build(shell, library, with_address_sanitizer).map(Some)
            }
        };
        let natives = contenders.iter().map(native).collect::<Result<_>>()?;
        let (module, branches) = (library.build_wasm(shell)?, BranchCounter::build(shell, library)?);
        ShimFuzz { shim: &binaries.join("afl-shim"), target: module.as_ref(), seeds: &library.seed_folder() }
            .warm(0)?;
        subjects.push(Subject { library, module, natives, branches });
    }
    let scores = run_heats(&subjects, contenders, &binaries, settings)?;
    let results: Vec<_> = subjects.into_iter().zip(scores).collect();
    print_results(&results, contenders, settings);
    Ok(results)
}

fn seconds_of(contender: &Contender, settings: &Settings) -> u64 {
    (contender.seconds * settings.seconds).div_ceil(10)
}

fn middle(runs: &[Score], measure: impl Fn(&Score) -> f64) -> f64 {
    median(runs.iter().map(measure).collect())
}

/// Taking turns spreads any drift of the machine over all contenders.
fn run_heats(
    subjects: &[Subject],
    contenders: &[Contender],
    binaries: &Path,
    settings: &Settings,
) -> Result<Vec<Scores>> {
    let heats = (1..=settings.runs).flat_map(|seed| {
        (0..subjects.len())
            .flat_map(move |subject| (0..contenders.len()).map(move |contender| (seed, subject, contender)))
    });
    let heats = Mutex::new(heats);
    let scores: Vec<Scores> = subjects.iter().map(|_| contenders.iter().map(|_| Vec::new()).collect()).collect();
    let scores = Mutex::new(scores);
    let work = |core: usize| -> Result<()> {
        while let Some((random_seed, subject, contender)) = { heats.lock().unwrap().next() } {
            let seconds = seconds_of(&contenders[contender], settings);
            let score = subjects[subject].run(contender, binaries, seconds, core, random_seed)?;
            eprintln!(
                "{}, {}: {:.0} thousand a second, {} branches",
                subjects[subject].library.name, contenders[contender].name, score.thousands_per_second, score.branches
            );
            scores.lock().unwrap()[subject][contender].push(score);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..settings.cores).map(|core| scope.spawn(move || work(core))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    Ok(scores.into_inner()?)
}

impl Subject {
    fn run(&self, contender: usize, binaries: &Path, seconds: u64, core: usize, random_seed: u64) -> Result<Score> {
        let (folder, seeds) = (Scratch::default(), self.library.seed_folder());
        let (inputs, corpus, overhead) = match &self.natives[contender] {
            Some(native) => {
                let campaign = native.fuzz(&folder, seconds, core, random_seed)?;
                (campaign.inputs, campaign.corpus, Vec::new())
            }
            None => {
                let fuzz = ShimFuzz { shim: &binaries.join("afl-shim"), target: self.module.as_ref(), seeds: &seeds };
                let inputs = fuzz.run(&folder.join("out"), seconds, core, random_seed)?;
                let queue = folder.join("out/default/queue");
                let mut measure = command("taskset");
                measure.args(["--cpu-list", &core.to_string()]).arg(binaries.join("examples/overhead"));
                // With no reset, a large library's corpus sooner or later makes its module trap.
                let is_large = LARGER_LIBRARIES.iter().any(|large| large.name == self.library.name);
                let times = if is_large { String::new() } else { succeed(measure.arg(&self.module).arg(&queue)) };
                (inputs, queue, times.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
            }
        };
        // libFuzzer leaves the seeds out of its corpus.
        let files = [files_in(corpus), self.library.seeds()].concat();
        let bytes = files.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
        Ok(Score {
            thousands_per_second: inputs as f64 / seconds as f64 / 1000.0,
            mean_length: bytes as f64 / files.len() as f64,
            branches: self.branches.count(&files)?,
            overhead,
        })
    }
}

fn print_results(results: &[(Subject, Scores)], contenders: &[Contender], settings: &Settings) {
    let (rate, branches) = (|score: &Score| score.thousands_per_second, |score: &Score| score.branches);
    let lead = |scores: &Scores, contender: usize, measure: fn(&Score) -> f64| {
        middle(&scores[0], measure) / middle(&scores[contender], measure)
    };
    let mut rows = Vec::new();
    for (subject, scores) in results {
        for (index, (contender, runs)) in contenders.iter().zip(scores).enumerate() {
            let leads =
                format!("{:.2}x, {:+.1}%", lead(scores, index, rate), 100.0 * (lead(scores, index, branches) - 1.0));
            rows.push(vec![
                subject.library.name.to_owned(),
                format!("{}, {} s", contender.name, seconds_of(contender, settings)),
                with_runs(runs.iter().map(rate).collect()),
                format!("{:.0}", middle(runs, |score| score.mean_length)),
                with_runs(runs.iter().map(branches).collect()),
                if index == 0 { String::new() } else { leads },
            ]);
        }
    }
    let heading = [
        "Library",
        "Fuzzer",
        "Thousands of inputs per second",
        "Mean bytes in corpus",
        "Source branches",
        "afl-shim's rate and branches against it",
    ];
    print_table(&heading.map(String::from), &rows);
    println!();
    for (index, contender) in contenders.iter().enumerate().skip(1) {
        let logs: f64 = results.iter().map(|(_, scores)| lead(scores, index, rate).ln()).sum();
        println!("Rate against {}: {:.2}x, as a geometric mean.", contender.name, (logs / results.len() as f64).exp());
    }
}
