//! `afl-shim [TARGET]`: the program that AFL++'s tools run.

use std::ffi::OsString;
use std::path::PathBuf;

use afl_bridge::{ExtraRuns, Service};
use anyhow::{Error, Result, anyhow};
use clap::Subcommand;
use screening::screener;
use shim_cli::Verdict;
use shim_settings::Variables;

use crate::choice::Choice;
use crate::commands::list::Command;

#[derive(clap::Args)]
pub struct Args {
    /// Read the input from this file, not from standard input. Give AFL++'s tools `@@`
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Under afl-fuzz, give inputs that pass its -t the whole --timeout, in a fifth of the time
    #[arg(long)]
    recheck_slow: bool,
    /// Under afl-fuzz, also run its inputs with the memory checks, in a sixth of the time
    #[arg(long)]
    share_checks: bool,
    #[command(flatten)]
    pub choice: Choice,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    if screener::is_asked_for() {
        match args.choice.pick(variables)? {
            backend if backend.traits().is_screened => screener::serve(&*backend)?,
            _ => screener::decline()?,
        }
        return Ok(Verdict::Clean);
    }
    let open = || {
        let backend = args.choice.pick(variables)?;
        let extra_runs = ExtraRuns { rechecks: args.recheck_slow, checks: args.share_checks };
        Ok(Service { target: backend.open()?, timeout: backend.timeout(), extra_runs })
    };
    afl_bridge::serve(open, args.input.as_deref())?;
    Ok(Verdict::Clean)
}

/// What to type instead, if an AFL++ tool was given one of our commands as its target.
pub fn misplaced_command(words: &[OsString]) -> Option<Error> {
    let word = words.get(1)?.to_str()?;
    let is_command = Command::has_subcommand(word) || ["help", "--help", "-h", "--version", "-V"].contains(&word);
    (is_command && afl_bridge::is_target_of_afl()).then(|| {
        anyhow!(
            "`afl-shim {word}` cannot be the target of an AFL++ tool. Leave out `{word}`, as in \
             `afl-fuzz -i in -o out -- afl-shim TARGET`, or let `afl-shim fuzz TARGET` start afl-fuzz"
        )
    })
}

/// Fails by way of the bridge, which gets the message past an AFL++ tool that hides our output.
pub fn refuse(error: Error) -> Result<Verdict> {
    afl_bridge::serve(|| Err(error), None)?;
    Ok(Verdict::Clean)
}
