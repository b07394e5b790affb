//! `afl-shim [TARGET]`: the program that AFL++'s tools run.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use campaign::{Recheck, screening};
use shim_target::Target;
use wasm_server::settings::Variables;

use super::Verdict;
use crate::backend::Choice;

#[derive(clap::Args)]
pub struct Args {
    /// Read the input from this file, not from standard input. Give AFL++'s tools `@@`
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Under afl-fuzz, give inputs that pass its -t the whole --timeout, in a fifth of the time
    #[arg(long)]
    recheck_slow: bool,
    #[command(flatten)]
    choice: Choice,
}

impl Args {
    pub fn has_target(&self, variables: &Variables) -> bool {
        self.choice.wasm.target_word(variables).is_some() || variables.get(&["SHIM_SERVER"]).is_some()
    }
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    if screening::is_asked_for() {
        match args.choice.pick(variables)? {
            backend if backend.is_screened() => screening::serve(backend.open()?, backend.timeout())?,
            _ => screening::decline()?,
        }
        return Ok(Verdict::Clean);
    }
    let open = || -> Result<Box<dyn Target>> {
        let backend = args.choice.pick(variables)?;
        let target = backend.open()?;
        Ok(match env::var_os("__AFL_OUT_DIR") {
            Some(instance) if args.recheck_slow => {
                Box::new(Recheck::new(target, backend.timeout(), Path::new(&instance)))
            }
            _ => target,
        })
    };
    afl_bridge::serve(open, args.input.as_deref())?;
    Ok(Verdict::Clean)
}

/// Fails by way of the bridge, which gets the message past an AFL++ tool that hides our output.
pub fn refuse(error: Error) -> Result<Verdict> {
    afl_bridge::serve(|| Err(error), None)?;
    Ok(Verdict::Clean)
}
