//! What a campaign has found, and how to see each finding again.

use std::path::Path;

use anyhow::Result;
use campaign::{Findings, Folder, Replayer, Status, files};
use shim_target::Outcome;

use crate::backend::{Backend, Runner, Sanitized};
use crate::commands::{Verdict, status};
use crate::terminal::{self, count, say};
use crate::{explain, shell};

/// Each takes the whole time limit, and someone has just asked us to stop.
const MOST_HANGS: usize = 1;

/// Of the lists that are not findings.
const MOST_LISTED: usize = 10;

/// Of a crash's stack. Its replay shows more.
const MOST_DETAILS: usize = 3;

pub fn print(
    backend: &dyn Backend,
    sanitized: Option<&Sanitized>,
    sanitizer_line: Option<String>,
    folder: &Folder,
    findings: &mut Findings,
    replayer: &mut Replayer<dyn Runner>,
) -> Result<Verdict> {
    let review = terminal::while_showing("Replaying the findings", || findings.review(replayer, MOST_HANGS))?;
    say(status::overview(folder, &Status::read(folder, findings)?))?;
    sanitizer_line.iter().try_for_each(|line| say(format!("  {line}")))?;

    let shape = replayer.target().input_shape();
    for group in &review.groups {
        let mut inputs = count(group.count, "input", "inputs");
        if group.sites.len() > 1 {
            inputs += &format!(", {} call stacks", group.sites.len());
        }
        say(format!("\n{} [{inputs}]", explain::headline(&group.outcome)))?;
        let arguments = explain::arguments(&shape, &files::read_input(&group.input)?);
        let mut outcome = group.outcome.clone();
        if let Outcome::Crash(crash) = &mut outcome {
            // They would be cut short.
            crash.related.clear();
        }
        let details = explain::details(&outcome, replayer.target().module()).into_iter();
        for line in arguments.into_iter().chain(details.take(MOST_DETAILS)) {
            say(format!("    {line}"))?;
        }
        let sanitized = sanitized.filter(|_| campaign::sanitizer::is_finding_of(folder, &group.input));
        say(replay_line(sanitized.map_or(backend, |one| &*one.backend), &group.input))?;
    }
    if !review.groups.is_empty() && replayer.target().module().is_some() {
        let command = shell::join([shell::program(), "triage".into(), folder.path().into()]);
        say(format!("\nTo minimise and confirm them: {command}"))?;
    }

    if !review.gone.is_empty() {
        let inputs = count(review.gone.len(), "input", "inputs");
        say(format!("\nNot counted: {inputs} that afl-fuzz filed ran clean on replay"))?;
        for input in review.gone.iter().take(MOST_LISTED) {
            say(replay_line(backend, input))?;
        }
    }
    print_doubts(backend, folder)?;
    if let Some(place) = folder.goals()?.first().and_then(|goal| goal.parent()) {
        say(format!("\nThe inputs that met a goal are in {}", place.display()))?;
    }
    Ok(match review.groups.is_empty() {
        true => Verdict::Clean,
        false => Verdict::Found,
    })
}

fn print_doubts(backend: &dyn Backend, folder: &Folder) -> Result<()> {
    let doubts = campaign::doubtful_rejections(folder)?;
    for doubt in doubts.iter().take(MOST_LISTED) {
        let (kind, message) = (&doubt.kind, explain::one_line(&doubt.message));
        let inputs = count(doubt.count, "input", "inputs");
        say(format!("\nrejected, but may hide a bug ({kind}): {message} [{inputs}]"))?;
        if let Some(advice) = explain::advice(kind, &doubt.message) {
            say(format!("    {advice}"))?;
        }
        if let Some(sample) = &doubt.sample {
            say(replay_line(backend, sample))?;
        }
    }
    if doubts.len() > MOST_LISTED {
        let (more, place) = (doubts.len() - MOST_LISTED, folder.path().display());
        say(format!("\nand {more} more such rejections, in {place}/*/shim/rejected"))?;
    }
    Ok(())
}

pub fn replay_line(backend: &dyn Backend, input: &Path) -> String {
    let mut words = vec![shell::program(), "run".into()];
    words.extend(backend.words());
    words.extend(["--input".into(), input.into()]);
    format!("    replay: {}", shell::join(words))
}
