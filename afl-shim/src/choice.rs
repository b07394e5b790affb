//! Picks among the kinds of target.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{ArgMatches, Command};
use findings::Folder;
use shim_cli::{Request, TargetWord, shell, terminal};
use shim_settings::Variables;
use shim_target::{Backend, Runner};

use crate::backends::{BACKENDS, TARGETS};

/// TARGET, and the options of every kind of target.
#[derive(Clone, Debug)]
pub struct Choice(ArgMatches);

impl Choice {
    pub fn pick(&self, variables: &Variables) -> Result<Box<dyn Backend>> {
        let request = Request::new(&self.0, variables)?;
        let chosen = BACKENDS.iter().position(|kind| kind.claims(&request)).context("no back end takes this target")?;
        for (_, other) in BACKENDS.iter().enumerate().filter(|(index, _)| *index != chosen) {
            if let Some(error) = other.stray_flags(&request)? {
                bail!(BACKENDS[chosen].refusal_of_other_flags(&request)?.unwrap_or(error));
            }
        }
        BACKENDS[chosen].select(&request)
    }

    /// Whether a flag or a variable names a target. The last back end would claim none too.
    pub fn has_target(&self, variables: &Variables) -> Result<bool> {
        let request = Request::new(&self.0, variables)?;
        Ok(request.target.is_some() || BACKENDS.iter().rev().skip(1).any(|kind| kind.claims(&request)))
    }
}

impl clap::Args for Choice {
    fn augment_args(command: Command) -> Command {
        BACKENDS.iter().rev().fold(TargetWord::add_to(command, TARGETS), |command, kind| kind.add_flags(command))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Choice {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

/// The target of a campaign, from what its folder keeps.
pub fn reopen(folder: &Folder, variables: &Variables) -> Result<Box<dyn Backend>> {
    let found = BACKENDS.iter().find_map(|kind| kind.reopen(folder, variables).transpose());
    found.with_context(|| format!("no back end can open {}", folder.path().display()))?
}

/// Readies `runner` for its first input, with its checks.
pub fn prepare(backend: &dyn Backend, runner: &mut dyn Runner) -> Result<()> {
    let target = runner.target();
    terminal::while_showing(&format!("Preparing {}", backend.name()), || target.prepare())?;
    terminal::while_showing(&format!("Preparing the memory checks of {}", backend.name()), || target.prepare_checks())?;
    let checks = runner.checks();
    checks.gaps.iter().filter(|_| checks.are_requested).for_each(|gap| tracing::warn!("{gap}"));
    Ok(())
}

/// The command that runs `input` on this target.
pub fn replay_command(backend: &dyn Backend, input: &Path) -> String {
    let start = [shell::program(), "run".into()];
    shell::join(start.into_iter().chain(backend.words()).chain(["--input".into(), input.into()]))
}
