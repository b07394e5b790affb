//! What a campaign has found, and how to see each finding again.

use std::path::Path;

use anyhow::Result;
use campaign::Status;
use findings::{Findings, Folder, ReviewResult, files};
use report::Finding;
use shim_cli::terminal::say;
use shim_cli::{Verdict, shell};
use shim_target::Backend;
use shim_target::text::{self, count};

use crate::choice;
use crate::commands::fuzz::watch::Examiner;
use crate::commands::status;
use crate::explain;

/// Of the lists that are not findings.
const MOST_LISTED: usize = 10;

/// Of a crash's stack. Its replay shows more.
const MOST_FRAMES: usize = 3;

pub fn print(
    backend: &dyn Backend,
    folder: &Folder,
    examiner: &mut Examiner,
    verdicts: &ReviewResult,
) -> Result<Verdict> {
    let status = Status { findings: verdicts.bugs.len(), ..Status::read(folder, &mut Findings::of(folder))? };
    say(status::overview(folder, &status))?;
    for line in checks(examiner)? {
        say(format!("  {}", text::one_line(&line)))?;
    }

    for finding in verdicts.bugs.iter().map(Finding::of) {
        let headline = explain::headline_of(&finding.outcome, Some(&finding.kind), &finding.message);
        say(format!("\n{headline} {}", explain::tally(&finding)))?;
        let stack =
            explain::stack(&finding.stack, finding.called.as_deref(), MOST_FRAMES).into_iter().take(MOST_FRAMES);
        let lines = explain::state(finding.state).into_iter().chain(explain::arguments(finding.arguments.as_deref()));
        lines.chain(stack).try_for_each(|line| say(format!("    {line}")))?;
        say_replay(backend, &finding.input)?;
    }
    if !verdicts.bugs.is_empty() {
        let command = shell::join([shell::program(), "triage".into(), folder.path().into()]);
        say(format!("\nTo minimise and confirm them: {command}"))?;
    }

    if !verdicts.clean.is_empty() {
        say(format!(
            "\nNot counted: {} that ran clean on every replay",
            count(verdicts.clean.len(), "input", "inputs")
        ))?;
        verdicts.clean.iter().take(MOST_LISTED).try_for_each(|input| say_replay(backend, input))?;
    }
    for (input, reason) in examiner.corpus.unchecked.iter().take(MOST_LISTED) {
        say(format!("\nunchecked: {reason}"))?;
        say_replay(backend, input)?;
    }
    print_doubts(backend, folder, examiner)?;
    if let Some(place) = folder.goals()?.first().and_then(|goal| goal.parent()) {
        say(format!("\nThe inputs that met a goal are in {}", place.display()))?;
    }
    Ok(if verdicts.bugs.is_empty() { Verdict::Clean } else { Verdict::Found })
}

/// What was looked for, and what could have passed unseen.
fn checks(examiner: &Examiner) -> Result<Vec<String>> {
    let (checks, corpus) = (examiner.runner.checks(), &examiner.corpus);
    let mut lines = Vec::new();
    if !checks.names.is_empty() {
        let mut line = format!("memory checks: {}", checks.names.join(", "));
        if let unchecked @ 1.. = corpus.unchecked.len() {
            line += &format!("; {} unchecked", count(unchecked, "input is", "inputs are"));
        }
        if let waiting @ 1.. = corpus.waiting()?.len() {
            line += &format!("; `fuzz -V 0` checks the last {}", count(waiting, "queue entry", "queue entries"));
        }
        lines.push(line);
    }
    lines.extend(checks.gaps);
    lines.extend(explain::stubs(&Vec::from_iter(corpus.stubs.iter().cloned())));
    Ok(lines)
}

fn print_doubts(backend: &dyn Backend, folder: &Folder, examiner: &mut Examiner) -> Result<()> {
    let doubts = findings::doubtful_rejections(folder)?;
    for doubt in doubts.iter().take(MOST_LISTED) {
        let (kind, message) = (&doubt.kind, text::one_line(&doubt.message));
        let inputs = count(doubt.count, "input", "inputs");
        say(format!("\nrejected, but may hide a bug ({kind}): {message} [{inputs}]"))?;
        let Some(sample) = &doubt.sample else { continue };
        let input = files::read_input(sample).ok().filter(|_| !examiner.is_broken);
        if let Some(advice) = input.and_then(|input| examiner.runner.diagnose(&input, None).ok()?.advice) {
            say(format!("    {advice}"))?;
        }
        say_replay(backend, sample)?;
    }
    if doubts.len() > MOST_LISTED {
        let (more, place) = (doubts.len() - MOST_LISTED, folder.path().display());
        say(format!("\nand {more} more such rejections, in {place}/*/shim/rejected"))?;
    }
    Ok(())
}

fn say_replay(backend: &dyn Backend, input: &Path) -> Result<()> {
    say(format!("    replay: {}", choice::replay_command(backend, input)))
}
