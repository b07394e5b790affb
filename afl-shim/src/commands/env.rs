//! `afl-shim env`: the variables that `fuzz` would set, for a shell to evaluate.

use anyhow::Result;
use screening::library::MutatorLibrary;
use shim_cli::{Verdict, shell, terminal};
use shim_settings::{Variables, parse_switch};

use crate::choice::Choice;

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
    let is_off = variables.get("SHIM_NO_SCREENING").map_or(Ok(false), |setting| setting.convert(parse_switch))?;
    if backend.traits().is_screened && !is_off {
        match MutatorLibrary::in_cache() {
            Ok(mutator) => for_afl.extend(mutator.variables()),
            Err(error) => tracing::warn!("there will be no screening: {error:#}"),
        }
    }
    for (name, value) in [backend.variables()?, for_afl].concat() {
        terminal::say(format_args!("export {name}={}", shell::quote(&value)))?;
    }
    Ok(Verdict::Clean)
}
