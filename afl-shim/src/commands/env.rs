//! `afl-shim env`: the variables that `fuzz` would set, for a shell to evaluate.

use anyhow::Result;
use wasm_server::settings::Variables;

use super::Verdict;
use crate::backend::Choice;
use crate::{shell, terminal};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let backend = args.choice.pick(variables)?;
    let target = backend.open()?;
    let for_afl = campaign::afl::variables(&*target, backend.timeout());
    for (name, value) in [backend.variables()?, for_afl].concat() {
        terminal::say(format_args!("export {name}={}", shell::quote(&value)))?;
    }
    Ok(Verdict::Clean)
}
