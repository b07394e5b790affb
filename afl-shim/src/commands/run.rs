//! `afl-shim run`: inputs one by one, with no AFL++.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use campaign::{Replayer, files};
use serde::Serialize;
use shim_target::{Event, Frame, InputShape, Outcome};
use wasm_server::settings::Variables;

use super::Verdict;
use super::probes::{Observations, Probes};
use crate::backend::{Choice, Runner};
use crate::{explain, terminal};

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
    #[command(flatten)]
    probes: Probes,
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
    results: Vec<String>,
    edges: usize,
    stack: &'a [Frame],
    stubs: &'a [String],
    related: &'a [Event],
    #[serde(flatten)]
    observations: Observations,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let backend = args.choice.pick(variables)?;
    let paths = args.input.iter().map(|path| inputs_at(path));
    let paths = paths.collect::<Result<Vec<_>>>()?.concat();
    let mut replayer = args.probes.start(&*backend)?;
    let shape = replayer.target().input_shape();

    let mut verdict = Verdict::Clean;
    let mut try_input = |name: &str, input: &[u8]| {
        let (outcome, observations) = args.probes.run(&mut replayer, input)?;
        if outcome.is_finding() {
            verdict = Verdict::Found;
        }
        let report = Report::new(name, &outcome, &replayer, observations);
        if args.json {
            return terminal::say_json(&report);
        }
        let mut details = Vec::from_iter(explain::arguments(&shape, input));
        details.extend(explain::details(&outcome, replayer.target().module()));
        details.extend(report.observations.lines());
        if outcome != Outcome::Ok || args.probes.trace {
            details.extend(last_words(replayer.target(), if args.probes.trace { usize::MAX } else { OUTPUT_LINES }));
        }
        terminal::say(report.in_words(&outcome, &details))
    };
    if args.input.is_empty() {
        match backend.seed(&shape)? {
            Some(seed) => try_input("seed", &seed)?,
            None if shape == InputShape::Bytes => try_input("empty input", &[])?,
            None => bail!("nothing to run: give a seed CSV, or --input FILE_OR_DIR"),
        }
    }
    for path in &paths {
        try_input(&path.to_string_lossy(), &files::read_input(path)?)?;
    }
    if paths.is_empty() && !args.input.is_empty() {
        tracing::warn!("there are no inputs in {}", args.input[0].display());
    }
    Ok(verdict)
}

fn inputs_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new("-") {
        return Ok(vec!["/dev/stdin".into()]);
    }
    ensure!(
        campaign::Folder::open(path).is_err(),
        "{0} is a whole campaign: name a folder in it, such as {0}/default/crashes",
        path.display()
    );
    files::inputs_at(path)
}

fn last_words(runner: &dyn Runner, most: usize) -> Vec<String> {
    let output = String::from_utf8_lossy(runner.output());
    let lines: Vec<_> = output.lines().collect();
    let last = &lines[lines.len().saturating_sub(most)..];
    last.iter().map(|line| format!("| {line}")).collect()
}

impl<'a> Report<'a> {
    fn new(input: &'a str, outcome: &'a Outcome, replayer: &Replayer<dyn Runner>, observations: Observations) -> Self {
        let (stack, stubs, related): (&[_], &[_], &[_]) = match outcome {
            Outcome::Crash(crash) => (&crash.stack, &crash.stubs, &crash.related),
            _ => (&[], &[], &[]),
        };
        Self {
            input,
            outcome: outcome.name(),
            kind: outcome.kind(),
            message: outcome.message(),
            results: replayer.target().results(),
            edges: replayer.target().edges_hit(replayer.map()),
            stack,
            stubs,
            related,
            observations,
        }
    }

    fn in_words(&self, outcome: &Outcome, details: &[String]) -> String {
        let name = explain::one_line(self.input);
        let mut text = format!("{name}: {}", explain::headline(outcome));
        if !self.results.is_empty() && !outcome.is_finding() {
            text += &format!(", returned {}", self.results.join(", "));
        }
        text += &format!(" [{}]", terminal::count(self.edges, "edge", "edges"));
        (details.iter()).fold(text, |text, line| format!("{text}\n    {line}"))
    }
}
