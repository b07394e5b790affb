//! `afl-shim triage`: a campaign's distinct findings, each minimised and confirmed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use report::triage::{self, Agreement, Check, Finding};
use report::{StoredTarget, Symbols};
use serde::Serialize;
use tracing::warn;
use wasm_server::{Engine, Options};

use super::Verdict;
use crate::explain::{self, one_line};
use crate::shell;
use crate::terminal::{self, count, say, while_showing};

/// The whole of a stack is in `--json`.
const MOST_FRAMES: usize = 12;
const MOST_GONE: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The output folder of `afl-shim fuzz`
    out: PathBuf,
    /// Print a JSON object for each distinct finding
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    replay: String,
}

pub fn run(args: &Args) -> Result<Verdict> {
    let mut target = StoredTarget::open(&args.out)?;
    let module = target.module.clone();
    let symbols = Symbols::new(&module);
    let sorting = while_showing("Replaying the findings", || triage::sort(&mut target, &symbols))?;
    let groups = &sorting.groups;
    if !args.json {
        let (name, place) = (one_line(target.folder.target_name()), args.out.display());
        let inputs = count(groups.iter().map(|group| group.count).sum::<u64>(), "input", "inputs");
        say(match groups.len() {
            0 => format!("{name} in {place}: no findings"),
            distinct => format!("{name} in {place}: {} from {inputs}", count(distinct, "finding", "distinct findings")),
        })?;
    }
    for (number, group) in (1..).zip(groups) {
        let activity = format!("Minimising and confirming finding {number} of {}", groups.len());
        let finding = while_showing(&activity, || group.examine(&mut target, &symbols, groups.len()))?;
        let replay = replay_command(&target, &finding.options, &finding.input);
        match args.json {
            true => terminal::say_json(&Line { finding: &finding, replay })?,
            false => say(in_words(number, &finding, &replay))?,
        }
    }

    if !sorting.gone.is_empty() {
        let examples = shell::join(sorting.gone.iter().take(MOST_GONE));
        warn!("not counted: {} that ran clean on replay: {examples}", count(sorting.gone.len(), "input", "inputs"));
    }
    warn_of_damage(&symbols);
    Ok(if groups.iter().any(triage::Group::is_finding) { Verdict::Found } else { Verdict::Clean })
}

pub fn warn_of_damage(symbols: &Symbols<'_>) {
    if symbols.is_damaged() {
        warn!("some of the module's DWARF cannot be read, so files and lines may be missing");
    }
}

/// Of the campaign's own copy of the module, which a rebuild leaves alone.
fn replay_command(target: &StoredTarget, options: &Options, input: &Path) -> String {
    let mut words: Vec<OsString> = vec![shell::program(), "run".into(), target.harness_path().into()];
    words.extend(options.unusual_flags());
    words.extend(["--input".into(), input.into()]);
    shell::join(words)
}

fn in_words(number: usize, finding: &Finding, replay: &str) -> String {
    let mut lines = Vec::from_iter(finding.arguments.as_ref().map(|values| format!("arguments: {}", values.join(","))));
    lines.extend(explain::places(&finding.stack, MOST_FRAMES));
    for related in &finding.related {
        lines.extend(explain::event(&related.what, &related.stack, MOST_FRAMES));
    }
    lines.extend(finding.output.iter().map(|line| format!("| {line}")));
    lines.extend(explain::stubs(&finding.stubs));
    lines.extend(finding.sanitizer.as_ref().map(|bug| format!("the sanitizer stops it earlier, at {}", one_line(bug))));
    if finding.outcome == "rejected" {
        lines.extend(explain::advice(finding.kind, &finding.message).map(|advice| format!("not counted; {advice}")));
    }

    let mut size = count(finding.bytes, "byte", "bytes");
    if finding.input != finding.found {
        size += &format!(", minimised from {}", finding.found_bytes);
    }
    lines.push(format!("input: {} ({size})", shell::quote(finding.input.as_os_str())));
    let other_engine = if finding.options.engine == Engine::Wasmi { "Wasmtime" } else { "wasmi" };
    lines.extend(finding.original.as_ref().map(|check| opinion("the original module", check)));
    lines.extend(finding.other_engine.as_ref().map(|check| opinion(other_engine, check)));
    lines.push(format!("replay: {replay}"));

    let (message, inputs) = (one_line(finding.message.trim()), count(finding.count, "input", "inputs"));
    let headline = format!("\n{number}. {}: {message} [{inputs}]", finding.kind);
    lines.iter().fold(headline, |text, line| format!("{text}\n    {line}"))
}

fn opinion(whose: &str, check: &Check) -> String {
    let detail = one_line(&check.detail);
    match check.agreement {
        Agreement::Same => format!("on {whose}: confirmed"),
        Agreement::Differs => format!("on {whose}: NOT confirmed; the run ends as {detail}"),
        Agreement::NotApplicable => format!("on {whose}: does not apply; {detail}"),
    }
}
