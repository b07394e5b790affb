//! The steps of a campaign, from its flags to its summary.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use campaign::afl::{self, InstanceSpec, LaunchPlan};
use campaign::seeds::{Seed, Survey};
use findings::Folder;
use screening::library;
use shim_cli::{Verdict, terminal};
use shim_settings::Variables;
use shim_target::{Backend, Runner};

use crate::choice;
use crate::commands::fuzz::args::{Args, FuzzOptions};
use crate::commands::fuzz::stop::StopSignals;
use crate::commands::fuzz::watch::{self, Examiner};
use crate::commands::fuzz::{opening, summary};

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let signals = StopSignals::exit_at_once()?;
    let options = args.resolve(variables)?;
    let backend = args.choice.pick(variables)?;
    let (backend, traits) = (&*backend, backend.traits());
    let members = InstanceSpec::team(options.jobs, options.role.as_ref())?;
    backend.check_instances(members.len())?;
    ensure!(traits.has_goal || !options.stop_at_goal, "--stop-at-goal needs a step with @goal, and there is none");

    // Whatever can be wrong with the request shows before the output folder is touched.
    let mut runner = backend.runner()?;
    choice::prepare(backend, &mut *runner)?;
    let seeds = seeds(backend, &mut *runner, &options)?;
    let only_replays = options.seconds == Some(0);
    let launch =
        (!only_replays).then(|| Launch::prepare(args, &options, backend, &mut *runner, members)).transpose()?;

    let claim = opening::claim(backend, &*runner, &options)?;
    let folder = &claim.folder;
    backend.use_folder(folder.path())?;
    let mut examiner = Examiner::new(folder, runner);
    let work = || {
        opening::replay_old_findings(&claim, &mut examiner)?;
        let survey = opening::survey(backend, folder, &mut *examiner.runner, &seeds, &options)?;
        examiner.seeds = survey.put_off();
        match launch.filter(|_| survey.can_start()) {
            Some(launch) => launch.fuzz(backend, folder, &survey, &options, &mut examiner, &signals),
            None => Ok(()),
        }
    };
    let ending = work();
    let ending = ending.and(examiner.finish(signals.arrived()));
    let verdicts = examiner.review.verdicts()?;
    if ending.is_err() && verdicts.bugs.is_empty() {
        return ending.map(|()| Verdict::Clean);
    }
    let verdict = summary::print(backend, folder, &mut examiner, &verdicts);
    ending.and(verdict)
}

fn seeds(backend: &dyn Backend, runner: &mut dyn Runner, options: &FuzzOptions) -> Result<Vec<Seed>> {
    let csv = backend.seed(&runner.target().input_shape())?;
    let mut seeds = Vec::from_iter(csv.map(Seed::Bytes));
    for path in &options.seeds {
        seeds.extend(Seed::all_at(path)?);
    }
    Ok(seeds)
}

/// What starting afl-fuzz takes, as far as that is known before there is an output folder.
struct Launch {
    plan: LaunchPlan,
    /// Valid while it is held.
    mutator: Option<library::MutatorLibrary>,
}

impl Launch {
    fn prepare(
        args: &Args,
        options: &FuzzOptions,
        backend: &dyn Backend,
        runner: &mut dyn Runner,
        members: Vec<InstanceSpec>,
    ) -> Result<Self> {
        let traits = backend.traits();
        let mut plan = LaunchPlan {
            afl_fuzz: afl::find(options.afl_folder.as_deref())?,
            shim: std::env::current_exe().context("cannot find the afl-shim program")?,
            shim_arguments: Vec::new(),
            members,
            map_size: runner.target().map_size(),
            cutoff: Duration::ZERO,
            cmplog: options.cmplog && traits.compares,
            seconds: options.seconds,
            arguments: args.afl_args.clone(),
            variables: afl::variables(runner.target(), backend.timeout()),
        };
        let mutator = (options.screening && traits.is_screened).then(library::MutatorLibrary::in_memory).transpose()?;
        plan.variables.extend(mutator.iter().flat_map(library::MutatorLibrary::variables));
        if runner.target().code_loads().is_some() {
            // The screener compiles what its comparisons need beside the campaign. CmpLog would wait for all of it.
            plan.cmplog &= mutator.is_none();
        } else if plan.cmplog || mutator.is_some() {
            // Here it has every core. The shims have one each, and find the result in the cache.
            let activity = format!("Preparing {} for comparison feedback", backend.name());
            terminal::while_showing(&activity, || backend.open()?.prepare_comparing())?;
        }
        Ok(Self { plan, mutator })
    }

    fn fuzz(
        mut self,
        backend: &dyn Backend,
        folder: &Folder,
        survey: &Survey,
        options: &FuzzOptions,
        examiner: &mut Examiner,
        signals: &StopSignals,
    ) -> Result<()> {
        let (plan, setup) = (&mut self.plan, backend.shim_setup(&folder.version_path())?);
        plan.shim_arguments = setup.arguments;
        if self.mutator.is_none() && examiner.runner.target().adds_checks() {
            plan.shim_arguments.push("--share-checks".into());
        }
        plan.cutoff = setup.cutoff.unwrap_or_else(|| survey.cutoff(backend.timeout()));
        plan.variables.extend(setup.variables.into_iter().map(afl::unless_set_by_user));
        if self.mutator.is_some() {
            plan.skip_deterministic_stage();
        }
        if let Some(seed) = setup.random_seed {
            plan.make_repeatable(seed);
        }
        watch::fuzz(backend, folder, plan, options, examiner, signals)
    }
}
