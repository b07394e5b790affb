//! Before afl-fuzz starts: the output folder, its old findings, and the seeds.

use std::path::PathBuf;

use anyhow::Result;
use campaign::seeds::{Seed, Survey};
use campaign::{Access, Claim, Description, Findings, Folder, History, Replayer, files};
use shim_target::Outcome;
use tracing::{info, warn};

use super::Wishes;
use crate::backend::{Backend, Runner};
use crate::explain;
use crate::terminal::{count, while_showing};

/// At the default time limit, half a minute.
const MOST_OLD_HANGS: usize = 30;

pub fn claim(backend: &dyn Backend, wishes: &Wishes) -> Result<Claim> {
    let target = backend.describe()?;
    let (access, out) = match (&wishes.role, wishes.out.clone()) {
        (Some(_), out) => (Access::Shared, out.unwrap_or("out".into())),
        (None, out) => (Access::Alone, out.unwrap_or_else(|| default_folder(&target))),
    };
    Folder::claim(&out, &target, access)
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

pub fn replay_old_findings(claim: &Claim, findings: &mut Findings, replayer: &mut Replayer<dyn Runner>) -> Result<()> {
    let place = claim.folder.path().display();
    match claim.history {
        History::New => return Ok(()),
        History::Resumed => info!("Resuming {place}"),
        History::Changed => {
            info!("Resuming {place}, with a new build or new options");
            let review = while_showing("Replaying the old findings", || findings.review(replayer, MOST_OLD_HANGS))?;
            let left: usize = review.groups.iter().map(|group| group.count).sum();
            if left + review.gone.len() > 0 {
                let all = count(left + review.gone.len(), "old finding", "old findings");
                info!("Still reproducing: {left} of {all}");
            }
        }
    }
    Ok(())
}

/// Runs the seeds, and says what the user should know about them.
pub fn survey(
    backend: &dyn Backend,
    folder: &Folder,
    replayer: &mut Replayer<dyn Runner>,
    seeds: &[Seed],
) -> Result<Survey> {
    let survey = while_showing("Running the seeds", || Survey::take(folder, replayer, seeds, backend.parses()))?;
    for (tally, one, many) in [(&survey.given, "seed", "seeds"), (&survey.queue, "earlier input", "earlier inputs")] {
        if tally.faulty > 0 {
            warn!("{} crashed or hung", count(tally.faulty, one, many));
        }
    }
    if !survey.can_start() {
        warn!(
            "afl-fuzz cannot start, since every input that was tried crashes or hangs. \
             Check the harness, or give a seed that works with -i"
        );
        return Ok(survey);
    }

    if let Some(why) = &survey.given.first_rejection
        && survey.given.accepted == 0
    {
        let outcome = Outcome::Rejected(why.clone());
        let advice = explain::details(&outcome, None).pop();
        let advice = advice.unwrap_or("check the seeds and the harness with `afl-shim run`".into());
        warn!("every seed is {}; {advice}", explain::headline(&outcome));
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
