//! `afl-shim seed`: the seed CSV as an input file, or seeds of our own making.

use std::path::PathBuf;

use anyhow::Result;
use campaign::seeds;
use findings::files;
use shim_cli::{Verdict, terminal};
use shim_settings::Variables;

use crate::choice::Choice;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to. Files that are in it stay
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let backend = args.choice.pick(variables)?;
    let shape = backend.open()?.input_shape();
    let inputs = match backend.seed(&shape)? {
        Some(seed) => vec![seed],
        None => seeds::made_for(&shape),
    };
    for input in inputs {
        terminal::say(files::store(&args.out, &input)?.display())?;
    }
    Ok(Verdict::Clean)
}
