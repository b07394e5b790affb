//! `afl-shim env`: the variables that `fuzz` would set, for a shell to evaluate.

use anyhow::Result;
use screening::library::MutatorLibrary;
use shim_cli::{Verdict, shell, terminal};
use shim_settings::Variables;

use crate::backend::choice::Choice;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let backend = args.choice.pick(variables)?;
    let target = backend.open()?;
    let mut for_afl = campaign::afl::variables(&*target, backend.timeout());
    if backend.traits().is_screened && !variables.or_switch(None, &["SHIM_NO_SCREENING"])? {
        match MutatorLibrary::in_cache() {
            Ok(mutator) => for_afl.push(mutator.variable()),
            Err(error) => tracing::warn!("there will be no screening: {error:#}"),
        }
    }
    for (name, value) in [backend.variables()?, for_afl].concat() {
        terminal::say(format_args!("export {name}={}", shell::quote(&value)))?;
    }
    Ok(Verdict::Clean)
}
