//! `afl-shim run`: inputs one by one, with no AFL++.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use findings::files;
use serde::Serialize;
use shim_cli::{Verdict, terminal};
use shim_settings::Variables;
use shim_target::{Backend, Diagnosis, Frame, InputShape, Outcome, Probe, Related, Runner, text};

use crate::choice::{self, Choice};
use crate::explain;

/// Of what the module printed before it failed.
const OUTPUT_LINES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// An input file, a folder of them, or `-` for standard input (repeatable) [default: the seed CSV]
    #[arg(short, long, value_name = "FILE_OR_DIR")]
    input: Vec<PathBuf>,
    /// Print a JSON object for each input
    #[arg(long)]
    json: bool,
    /// Show each step's result, the imports called and the module's output
    #[arg(long, conflicts_with = "repeat")]
    trace: bool,
    /// Run each input N times, and report the time and the memory that this takes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    repeat: Option<u64>,
    /// Keep the module's state from one repeat to the next, so that leaks show
    #[arg(long, requires = "repeat")]
    no_reset: bool,
    #[command(flatten)]
    choice: Choice,
}

/// One line of `--json`.
#[derive(Serialize)]
struct Report<'a> {
    input: &'a str,
    outcome: &'a str,
    kind: Option<&'a str>,
    message: Option<&'a str>,
    results: &'a [String],
    edges: usize,
    stack: &'a [Frame],
    stubs: &'a [String],
    related: &'a [Related],
    #[serde(skip_serializing_if = "Option::is_none")]
    called: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sanitizer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unchecked: Option<&'a str>,
    #[serde(flatten)]
    observations: serde_json::Map<String, serde_json::Value>,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let backend = args.choice.pick(variables)?;
    let paths = args.input.iter().map(|path| inputs_at(path));
    let paths = paths.collect::<Result<Vec<_>>>()?.concat();
    let mut runner = start(args, &*backend)?;
    let shape = runner.target().input_shape();

    let mut verdict = Verdict::Clean;
    let mut try_input = |name: &str, input: &[u8]| {
        let (diagnosis, observations) = runner.probe(input)?;
        if diagnosis.outcome.is_finding() {
            verdict = Verdict::Found;
        }
        if args.json {
            return terminal::say_json(&Report::new(name, &diagnosis, observations.json));
        }
        let mut details = [explain::details(&diagnosis), observations.lines].concat();
        if diagnosis.outcome != Outcome::Ok || args.trace {
            let output = diagnosis.last_lines(if args.trace { usize::MAX } else { OUTPUT_LINES });
            details.extend(output.iter().map(|line| format!("| {line}")));
        }
        terminal::say(in_words(name, &diagnosis, &details))
    };
    if args.input.is_empty() {
        match backend.seed(&shape)? {
            Some(seed) => try_input("seed", &seed)?,
            None if shape == InputShape::Bytes => try_input("empty input", &[])?,
            None => bail!("nothing to run: give a seed CSV, or --input FILE_OR_DIR"),
        }
    }
    // One file that cannot be read must not keep the others from running.
    let mut unread = Vec::new();
    for path in &paths {
        match files::read_input(path) {
            Ok(input) => try_input(&path.to_string_lossy(), &input)?,
            Err(error) => unread.push(error),
        }
    }
    if paths.is_empty() && !args.input.is_empty() {
        tracing::warn!("there are no inputs in {}", args.input[0].display());
    }
    let last = unread.pop();
    unread.iter().for_each(terminal::report);
    last.map_or(Ok(verdict), Err)
}

fn start(args: &Args, backend: &dyn Backend) -> Result<Box<dyn Runner>> {
    let mut runner = backend.runner()?;
    let repeat = args.repeat.map(|times| Probe::Repeat { times, resets: !args.no_reset });
    if let Some(probe) = repeat.or(args.trace.then_some(Probe::Trace)) {
        runner.start_probing(probe)?;
    }
    if let Err(error) = choice::prepare(backend, &mut *runner) {
        runner.take_trace().iter().try_for_each(terminal::say)?;
        return Err(error);
    }
    Ok(runner)
}

fn inputs_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new("-") {
        return Ok(vec!["/dev/stdin".into()]);
    }
    ensure!(
        findings::Folder::open(path).is_err(),
        "{0} is a whole campaign: name a folder in it, such as {0}/default/crashes",
        path.display()
    );
    files::inputs_at(path)
}

impl<'a> Report<'a> {
    fn new(input: &'a str, diagnosis: &'a Diagnosis, observations: serde_json::Map<String, serde_json::Value>) -> Self {
        let outcome = &diagnosis.outcome;
        Self {
            input,
            outcome: outcome.name(),
            kind: outcome.kind(),
            message: diagnosis.message.as_deref(),
            results: &diagnosis.results,
            edges: diagnosis.edges,
            stack: &diagnosis.stack,
            stubs: if outcome.is_finding() { &diagnosis.stubs } else { &[] },
            related: &diagnosis.related,
            called: diagnosis.called.as_deref(),
            sanitizer: diagnosis.earlier_fault.as_deref(),
            unchecked: diagnosis.unchecked.as_deref(),
            observations,
        }
    }
}

fn in_words(name: &str, diagnosis: &Diagnosis, details: &[String]) -> String {
    let mut text = format!("{}: {}", text::one_line(name), explain::headline(diagnosis));
    if !diagnosis.results.is_empty() && !diagnosis.outcome.is_finding() {
        text += &format!(", returned {}", diagnosis.results.join(", "));
    }
    text += &format!(" [{}]", text::count(diagnosis.edges, "edge", "edges"));
    details.iter().fold(text, |text, line| format!("{text}\n    {line}"))
}
