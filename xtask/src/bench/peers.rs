//! `afl-shim fuzz` beside native AFL++ and wasmfuzz. Every corpus is replayed on the same module,
//! so that edges mean the same for all.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::{Afl, Fuzz, Scratch, command, paths, repository, succeed};
use xshell::Shell;

use super::libraries::{LARGER_LIBRARIES, LIBRARIES, Library};
use super::plot::{self, Panel};
use super::race::MAX_INPUT_BYTES;
use super::{Settings, build_binaries, median, print_table, with_runs};
use crate::tools::{self, apt};

struct Contender {
    name: &'static str,
    /// At the default `--seconds 10`, and in proportion otherwise.
    seconds: u64,
    run: fn(&Heat<'_>) -> Result<Score>,
}

const CONTENDERS: [Contender; 4] = [
    Contender { name: "afl-shim fuzz", seconds: 15, run: afl_shim },
    Contender { name: "Native AFL++", seconds: 5, run: |heat| native(heat, false) },
    Contender { name: "Native AFL++ with CmpLog", seconds: 60, run: |heat| native(heat, true) },
    Contender { name: "wasmfuzz", seconds: 45, run: wasmfuzz },
];

/// Every contender has all of this library's edges at once, so it counts for rate alone.
const EXHAUSTED_AT_ONCE: &str = "jsmn";

struct Subject {
    library: &'static Library,
    wasm: PathBuf,
    native: PathBuf,
    cmplog: PathBuf,
}

struct Heat<'a> {
    subject: &'a Subject,
    binaries: &'a Path,
    seconds: u64,
    random_seed: u64,
    core: usize,
    start: SystemTime,
}

struct Score {
    inputs_per_second: f64,
    /// Of the corpus.
    mean_length: f64,
    /// Edges by the second.
    growth: Vec<(f64, f64)>,
    /// Nanoseconds per input of our own corpus: uninstrumented, screened, with the map published.
    overhead: Vec<f64>,
}

impl Score {
    fn edges(&self) -> f64 {
        self.growth.last().map_or(0.0, |&(_, edges)| edges)
    }

    fn seconds_until(&self, edges: f64) -> f64 {
        self.growth.iter().find(|&&(_, reached)| reached >= edges).map_or(f64::INFINITY, |&(seconds, _)| seconds)
    }
}

pub fn race(shell: &Shell, settings: &Settings) -> Result<()> {
    apt::install(shell, &[tools::C_FOR_WASM, &[tools::DEBIAN_AFL]].concat())?;
    tools::afl::get(shell)?;
    let binaries = build_binaries(shell)?;
    let has_wasmfuzz = paths::find_program("wasmfuzz").is_some();
    if !has_wasmfuzz {
        println!("wasmfuzz is not on PATH, so it is left out.\n");
    }
    let contenders = &CONTENDERS[..CONTENDERS.len() - usize::from(!has_wasmfuzz)];
    let mut subjects = Vec::new();
    for library in LIBRARIES.iter().chain(LARGER_LIBRARIES).filter(|library| settings.includes(library.name)) {
        let (wasm, native, cmplog) =
            (library.build_wasm(shell)?, library.build_native(shell)?, library.build_cmplog(shell)?);
        subjects.push(Subject { library, wasm, native, cmplog });
    }
    ensure!(!subjects.is_empty(), "--only names no library");

    let scores = run_heats(&subjects, contenders, &binaries, settings)?;
    print_results(&subjects, contenders, &scores, settings);
    let middle = |runs: &'_ Vec<Score>| {
        let mut order: Vec<usize> = (0..runs.len()).collect();
        order.sort_by(|&a, &b| runs[a].edges().total_cmp(&runs[b].edges()));
        order[runs.len() / 2]
    };
    let panels = subjects.iter().zip(&scores).map(|(subject, scores)| Panel {
        title: subject.library.name,
        lines: contenders
            .iter()
            .zip(scores)
            .map(|(contender, runs)| (contender.name, &*runs[middle(runs)].growth))
            .collect(),
    });
    let path = repository("target/bench/edges.svg");
    plot::draw(&path, &panels.collect::<Vec<_>>())?;
    println!("\nEdges over time, for the median runs: {}", path.display());
    Ok(())
}

fn seconds_of(contender: &Contender, subject: &Subject, settings: &Settings) -> u64 {
    let seconds = if subject.library.name == EXHAUSTED_AT_ONCE { contender.seconds.min(15) } else { contender.seconds };
    (seconds * settings.seconds).div_ceil(10)
}

/// By subject, contender and run. Taking turns spreads any drift of the machine over all contenders.
fn run_heats(
    subjects: &[Subject],
    contenders: &[Contender],
    binaries: &Path,
    settings: &Settings,
) -> Result<Vec<Vec<Vec<Score>>>> {
    let heats = (1..=settings.runs).flat_map(|seed| {
        (0..subjects.len())
            .flat_map(move |subject| (0..contenders.len()).map(move |contender| (seed, subject, contender)))
    });
    let heats = Mutex::new(heats);
    let scores = Mutex::new(
        subjects.iter().map(|_| contenders.iter().map(|_| Vec::new()).collect::<Vec<_>>()).collect::<Vec<_>>(),
    );
    let work = |core: usize| -> Result<()> {
        while let Some((random_seed, subject_index, contender_index)) = { heats.lock().unwrap().next() } {
            let (subject, contender) = (&subjects[subject_index], &contenders[contender_index]);
            let seconds = seconds_of(contender, subject, settings);
            let score =
                (contender.run)(&Heat { subject, binaries, seconds, random_seed, core, start: SystemTime::now() })?;
            eprintln!(
                "{}, {}: {:.0}/s, {} edges {:?}",
                subject.library.name,
                contender.name,
                score.inputs_per_second,
                score.edges(),
                score.overhead
            );
            scores.lock().unwrap()[subject_index][contender_index].push(score);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..settings.cores).map(|core| scope.spawn(move || work(core))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    Ok(scores.into_inner()?)
}

fn print_results(subjects: &[Subject], contenders: &[Contender], scores: &[Vec<Vec<Score>>], settings: &Settings) {
    let middle = |runs: &[Score], measure: &dyn Fn(&Score) -> f64| median(runs.iter().map(measure).collect());
    let with_runs = |runs: &[Score], measure: &dyn Fn(&Score) -> f64| with_runs(runs.iter().map(measure).collect());
    let rate = |score: &Score| score.inputs_per_second / 1000.0;
    let mut rows = Vec::new();
    for (subject, scores) in subjects.iter().zip(scores) {
        for (contender, runs) in contenders.iter().zip(scores) {
            rows.push(vec![
                subject.library.name.to_owned(),
                format!("{}, {} s", contender.name, seconds_of(contender, subject, settings)),
                with_runs(runs, &rate),
                format!("{:.0}", middle(runs, &|score| score.mean_length)),
                with_runs(runs, &Score::edges),
                match middle(&scores[0], &|ours| ours.seconds_until(middle(runs, &Score::edges))) {
                    _ if contender.name == CONTENDERS[0].name => String::new(),
                    f64::INFINITY => "never".to_owned(),
                    seconds => format!("{seconds:.1} s"),
                },
            ]);
        }
    }
    print_table(
        &[
            "Library",
            "Fuzzer",
            "Thousands of inputs per second",
            "Mean bytes in corpus",
            "Edges",
            "afl-shim has as many after",
        ]
        .map(String::from),
        &rows,
    );

    let is_tuned_on = |subject: &Subject| LIBRARIES.iter().any(|library| library.name == subject.library.name);
    let small: Vec<_> = subjects.iter().zip(scores).filter(|(subject, _)| is_tuned_on(subject)).collect();
    println!();
    for (index, contender) in contenders.iter().enumerate().skip(1).filter(|_| !small.is_empty()) {
        let logs: f64 =
            small.iter().map(|(_, scores)| (middle(&scores[0], &rate) / middle(&scores[index], &rate)).ln()).sum();
        let ratio = (logs / small.len() as f64).exp();
        println!(
            "Rate against {}: {ratio:.1}x, as a geometric mean over {} small libraries.",
            contender.name,
            small.len()
        );
    }

    let overhead_row = |(subject, scores): (&Subject, &Vec<Vec<Score>>)| {
        let times = [0, 1, 2].map(|way| middle(&scores[0], &|score| score.overhead[way]));
        let cells = times.map(|time| format!("{time:.0} ({:.2}x)", time / times[0]));
        [subject.library.name.to_owned()].into_iter().chain(cells).collect()
    };
    println!();
    let heading = [
        "Nanoseconds per input",
        "Uninstrumented, no reset",
        "Coverage and reset, as screened",
        "With the map published",
    ];
    print_table(&heading.map(String::from), &subjects.iter().zip(scores).map(overhead_row).collect::<Vec<_>>());
}

impl Heat<'_> {
    fn pinned(&self, program: impl AsRef<Path>) -> Command {
        let mut taskset = command("taskset");
        taskset.args(["--cpu-list", &self.core.to_string()]).arg(program.as_ref());
        taskset
    }

    fn measure(&self, task: &str, corpus: &Path) -> Result<Vec<f64>> {
        let output =
            succeed(self.pinned(self.binaries.join("examples/corpus")).arg(task).arg(&self.subject.wasm).arg(corpus));
        Ok(output.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    }

    fn score(&self, inputs_per_second: f64, corpus: &Path) -> Result<Score> {
        let figures = self.measure("growth", corpus)?;
        let (files, _) = figures.as_chunks::<3>();
        let start = self.start.duration_since(UNIX_EPOCH)?.as_secs_f64();
        let end = self.seconds as f64;
        let mut growth: Vec<_> =
            files.iter().map(|&[written, _, edges]| ((written / 1000.0 - start).clamp(0.0, end), edges)).collect();
        growth.push((end, growth.last().context("the corpus is empty")?.1));
        let mean_length = files.iter().map(|[_, length, _]| length).sum::<f64>() / files.len() as f64;
        Ok(Score { inputs_per_second, mean_length, growth, overhead: Vec::new() })
    }

    fn seeds(&self) -> PathBuf {
        repository("bench/seeds").join(self.subject.library.name)
    }
}

/// With the compiled code in the cache, as the native programs are built beforehand.
fn afl_shim(heat: &Heat<'_>) -> Result<Score> {
    let (shim, folder) = (heat.binaries.join("afl-shim"), Scratch::default());
    let fuzz = |out: &str, seconds: u64| {
        let mut fuzz = heat.pinned(&shim);
        fuzz.env("SHIM_AFL_DIR", Afl::Latest.folder()).arg("fuzz").arg(&heat.subject.wasm).arg("-i").arg(heat.seeds());
        fuzz.arg("-o").arg(folder.join(out)).args(["-V", &seconds.to_string()]);
        let output = fuzz.args(["--", "-G", MAX_INPUT_BYTES, "-s", &heat.random_seed.to_string()]).output()?;
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    fuzz("warming", 1)?;
    let heat = Heat { start: SystemTime::now(), ..*heat };
    fuzz("out", heat.seconds)?;
    let status = command(&shim).arg("status").arg(folder.join("out")).arg("--json").output()?;
    let status: Value = serde_json::from_slice(&status.stdout)?;
    let inputs: f64 = ["execs", "screened"].iter().filter_map(|name| status[name].as_f64()).sum();
    let queue = folder.join("out/default/queue");
    Ok(Score { overhead: heat.measure("overhead", &queue)?, ..heat.score(inputs / heat.seconds as f64, &queue)? })
}

/// Debian's afl-fuzz, since its CmpLog must be of the same version as its compiler's.
fn native(heat: &Heat<'_>, with_cmplog: bool) -> Result<Score> {
    let mut fuzz = Fuzz::new(Afl::Debian).core(heat.core).random_seed(heat.random_seed).seconds(heat.seconds);
    fuzz = fuzz.option("-G", MAX_INPUT_BYTES);
    if with_cmplog {
        fuzz = fuzz.option("-c", &heat.subject.cmplog);
    }
    for seed in heat.subject.library.seeds() {
        fuzz = fuzz.input(fs::read(seed)?);
    }
    let campaign = fuzz.run(&heat.subject.native, &[]);
    heat.score(campaign.stat("execs_per_sec"), &campaign.path("queue"))
}

fn wasmfuzz(heat: &Heat<'_>) -> Result<Score> {
    let folder = Scratch::default();
    let (corpus, metrics) = (folder.join("corpus"), folder.join("metrics.json"));
    fs::create_dir(&corpus)?;
    let mut fuzz = heat.pinned(paths::program("wasmfuzz"));
    fuzz.env("WASMFUZZ_METRICS_JSON", &metrics).arg("fuzz").arg(&heat.subject.wasm);
    fuzz.arg("--seed-dir")
        .arg(heat.seeds())
        .arg("--out-dir")
        .arg(&corpus)
        .args(["--input-size-limit", MAX_INPUT_BYTES]);
    succeed(fuzz.args(["--cores", "1", "--timeout", &format!("{}s", heat.seconds)]));
    let metrics: Value = serde_json::from_slice(&fs::read(metrics)?)?;
    let figure = |name: &str| metrics[name].as_f64().with_context(|| format!("wasmfuzz reports no {name}"));
    let mut score = heat.score(figure("reusable_stage_executions")? / (figure("wall_elapsed_ns")? / 1e9), &corpus)?;
    // It writes its corpus at its end, so nothing tells when each input came.
    score.growth.drain(..score.growth.len() - 1);
    Ok(score)
}
