//! Before afl-fuzz starts: the output folder, its old findings, and the seeds.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use campaign::seeds::{Seed, Survey};
use findings::{Claim, Folder, FolderAccess, History, State, files};
use shim_cli::terminal::while_showing;
use shim_target::text::count;
use shim_target::{Backend, Description, Runner};
use tracing::{info, warn};

use crate::commands::fuzz::args::FuzzOptions;
use crate::commands::fuzz::watch::Examiner;
use crate::explain;

/// The longest search for a first input that runs clean.
const SEARCH_TIME: Duration = Duration::from_secs(60);

pub fn claim(backend: &dyn Backend, runner: &dyn Runner, options: &FuzzOptions) -> Result<Claim> {
    let target = backend.describe()?;
    let (access, out) = match (&options.role, options.out.clone()) {
        (Some(_), out) => (FolderAccess::Shared, out.unwrap_or("out".into())),
        (None, out) => (FolderAccess::Alone, out.unwrap_or_else(|| default_folder(&target))),
    };
    let checks = runner.checks();
    // The summary, which says it too, may be days away.
    if options.seconds.is_none() && !checks.are_requested {
        checks.gaps.iter().for_each(|gap| info!("Note: {gap}"));
    }
    Folder::claim(&out, &target, &checks.names, access)
}

/// `out`, or a folder named after the target where that one is taken.
fn default_folder(target: &Description) -> PathBuf {
    let stem = target.name.split('.').next().unwrap_or_default();
    let stem = stem.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let digest = files::digest(target.identity.to_string().as_bytes());
    let names = ["out".to_owned(), format!("out-{stem}")].map(PathBuf::from);
    let names = [&names[..], &[format!("out-{stem}-{digest}").into()]].concat();
    let available = || (names.iter()).filter(|name| Folder::check_available(name, target).is_ok());
    let resumable = available().find(|name| Folder::open(name).is_ok());
    resumable.or(available().next()).unwrap_or(&names[0]).clone()
}

pub fn replay_old_findings(claim: &Claim, examiner: &mut Examiner) -> Result<()> {
    let place = claim.folder.path().display();
    match claim.history {
        History::New => {}
        History::Resumed => info!("Resuming {place}"),
        History::Changed => {
            info!("Resuming {place}, with a new build or new options");
            while_showing("Replaying the old findings", || examiner.replay_findings(|| false))?;
            let verdicts = examiner.review.verdicts()?;
            let inputs = |is_unchecked: bool| -> usize {
                let bugs = verdicts.bugs.iter().filter(|bug| (bug.fault.state == State::Unchecked) == is_unchecked);
                bugs.map(|bug| bug.inputs.len()).sum()
            };
            let (left, unchecked) = (inputs(false), inputs(true));
            if let all @ 1.. = left + unchecked + verdicts.clean.len() {
                let note = if unchecked > 0 { format!("; {unchecked} cannot be checked") } else { String::new() };
                info!("Still reproducing: {left} of {}{note}", count(all, "old finding", "old findings"));
            }
        }
    }
    Ok(())
}

/// Runs the seeds, and says what the user should know about them.
pub fn survey(
    backend: &dyn Backend,
    folder: &Folder,
    runner: &mut dyn Runner,
    seeds: &[Seed],
    options: &FuzzOptions,
) -> Result<Survey> {
    let mut survey =
        while_showing("Running the seeds", || Survey::take(folder, runner, seeds, backend.traits().parses))?;
    for (tally, one, many) in [(&survey.given, "seed", "seeds"), (&survey.queue, "earlier input", "earlier inputs")] {
        if tally.faulty > 0 {
            warn!("{} crashed or hung", count(tally.faulty, one, many));
        }
    }
    if options.seconds == Some(0) {
        return Ok(survey);
    }
    if !survey.can_start() && backend.traits().compares {
        let deadline = Instant::now() + options.seconds.map_or(SEARCH_TIME, Duration::from_secs).min(SEARCH_TIME);
        let search = || survey.look_further(folder, runner, seeds, backend.timeout(), deadline);
        while_showing("Looking for an input that runs clean", search)?;
    }
    if !survey.can_start() {
        warn!(
            "afl-fuzz cannot start, since every input that was tried crashes or hangs. \
             Check the harness, or give a seed that works with -i"
        );
        return Ok(survey);
    }

    if let Some(input) = &survey.given.first_rejected
        && survey.given.accepted == 0
    {
        let diagnosis = runner.diagnose(input, None)?;
        let advice = diagnosis.advice.as_deref().unwrap_or("check the seeds and the harness with `afl-shim run`");
        warn!("every seed is {}; {advice}", explain::headline(&diagnosis));
    }
    match (survey.made.usable > 0, survey.seeds_cover_what_junk_does()) {
        (false, true) => warn!(
            "the seeds cover the same edges as junk does, so the input may not reach the code: \
             check the harness with `afl-shim run`"
        ),
        (true, true) => {
            warn!("starting from made-up seeds, which cover the same edges as junk does: give real inputs with -i")
        }
        (true, false) if survey.junk.usable > 0 => {
            info!("Starting from made-up seeds; real inputs, given with -i, go much further")
        }
        _ => {}
    }
    Ok(survey)
}
