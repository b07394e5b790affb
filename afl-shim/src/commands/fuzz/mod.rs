//! `afl-shim fuzz`: a whole campaign.

mod args;
mod opening;
mod progress;
mod sanitizer;
mod stop;
mod summary;

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use campaign::afl::{self, Member, Plan};
use campaign::seeds::Seed;
use campaign::{Findings, Folder, Replayer, screening};
use tracing::info;
use wasm_server::settings::Variables;

pub use args::Args;
use args::Wishes;
use progress::Progress;
use sanitizer::Sanitizer;
use stop::StopSignals;

use super::Verdict;
use crate::backend::{self, Backend, Runner};
use crate::terminal;

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let signals = StopSignals::exit_at_once()?;
    let wishes = args.resolve(variables)?;
    let backend = args.choice.pick(variables)?;
    let backend = &*backend;
    let members = Member::team(wishes.jobs, wishes.role.as_ref())?;
    backend.check_instances(members.len())?;
    ensure!(backend.has_goal() || !wishes.stop_at_goal, "--stop-at-goal needs a step with @goal, and there is none");

    // Whatever can be wrong with the request shows before the output folder is touched.
    let mut replayer = backend::start(backend)?;
    let seeds = seeds(backend, &replayer, &wishes)?;
    let mut plan = Plan {
        afl_fuzz: afl::find(wishes.afl_folder.as_deref())?,
        shim: std::env::current_exe().context("cannot find the afl-shim program")?,
        shim_arguments: Vec::new(),
        members,
        cutoff: backend.timeout(),
        cmplog: wishes.cmplog && backend.compares(),
        seconds: wishes.seconds,
        arguments: args.afl_args.clone(),
        variables: afl::variables(replayer.target(), backend.timeout()),
    };
    let mutator = (wishes.screening && backend.is_screened()).then(screening::Library::in_memory).transpose()?;
    plan.variables.extend(mutator.iter().map(screening::Library::variable));
    if plan.cmplog || mutator.is_some() {
        // Here it has every core. The shims have one each, and find the result in the cache.
        let activity = format!("Preparing {} for comparison feedback", backend.name());
        terminal::while_showing(&activity, || backend.open()?.prepare_comparing())?;
    }

    let sanitized = backend.sanitized()?;

    let claim = opening::claim(backend, &wishes)?;
    let folder = &claim.folder;
    let mut findings = Findings::of(folder).with_sanitizer(sanitized.as_ref().map(|one| one.open.clone()));
    opening::replay_old_findings(&claim, &mut findings, &mut replayer)?;
    let survey = opening::survey(backend, folder, &mut replayer, &seeds)?;
    let (mut ending, mut sanitizer_line) = (Ok(()), None);
    if survey.can_start() {
        plan.cutoff = survey.cutoff(backend.timeout());
        backend.adapt(&mut plan, folder)?;
        let sanitizer = Sanitizer::start(sanitized.as_ref(), folder, &wishes)?;
        ending = fuzz(backend, folder, &plan, &wishes, &mut findings, &signals);
        sanitizer_line = sanitizer.finish();
    }
    if ending.is_err() && findings.list()?.is_empty() {
        return ending.map(|()| Verdict::Clean);
    }
    let verdict = summary::print(backend, sanitized.as_ref(), sanitizer_line, folder, &mut findings, &mut replayer);
    ending.and(verdict)
}

fn seeds(backend: &dyn Backend, replayer: &Replayer<dyn Runner>, wishes: &Wishes) -> Result<Vec<Seed>> {
    let csv = backend.seed(&replayer.target().input_shape())?;
    let mut seeds = Vec::from_iter(csv.map(Seed::Bytes));
    for path in &wishes.seeds {
        seeds.extend(Seed::all_at(path)?);
    }
    Ok(seeds)
}

fn fuzz(
    backend: &dyn Backend,
    folder: &Folder,
    plan: &Plan,
    wishes: &Wishes,
    findings: &mut Findings,
    signals: &StopSignals,
) -> Result<()> {
    let until = match plan.seconds {
        Some(seconds) => format!("for {}", terminal::duration(seconds)),
        None => "until Ctrl-C".to_owned(),
    };
    let (name, place) = (folder.target_name(), folder.path().display());
    let instances = terminal::count(plan.members.len(), "instance", "instances");
    info!("Fuzzing {name} {until} with {instances}, in {place}");

    let _deferred = signals.defer();
    let mut progress = Progress::start(folder, findings)?;
    let mut reporter = backend.reporter(plan, folder);
    let ending = campaign::supervise(folder, plan, || {
        progress.make_room_for(&mut reporter);
        let status = progress.update(folder, findings)?;
        let has_finding = status.crashes + status.hangs > 0;
        let is_over =
            signals.arrived() || (wishes.until_finding && has_finding) || (wishes.stop_at_goal && status.goals > 0);
        Ok(match is_over {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        })
    });
    progress.make_room_for(reporter);
    ending
}
