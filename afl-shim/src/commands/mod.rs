//! One module for each command.

pub mod bare;
mod cov;
mod env;
mod fuzz;
mod inspect;
mod run;
mod seed;
mod status;
mod triage;

use anyhow::Result;
use wasm_server::settings::Variables;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole campaign, or resume one
    Fuzz(fuzz::Args),
    /// Run inputs with no AFL++, and explain each outcome
    Run(run::Args),
    /// Say what a module is, and print a harness to start from
    Inspect(inspect::Args),
    /// Show the progress of a campaign
    Status(status::Args),
    /// Group, minimise and confirm the findings of a campaign
    Triage(triage::Args),
    /// Report what a campaign has reached
    Cov(cov::Args),
    /// Write seeds for a bare afl-fuzz
    Seed(seed::Args),
    /// Print the variables for a bare afl-fuzz
    Env(env::Args),
    /// Tools for a Raspberry Pi 4
    #[command(subcommand)]
    Pi(crate::pi::Command),
}

impl Command {
    pub fn run(&self, variables: &Variables) -> Result<Verdict> {
        match self {
            Self::Fuzz(args) => fuzz::run(args, variables),
            Self::Run(args) => run::run(args, variables),
            Self::Inspect(args) => inspect::run(args),
            Self::Status(args) => status::run(args),
            Self::Triage(args) => triage::run(args),
            Self::Cov(args) => cov::run(args),
            Self::Seed(args) => seed::run(args, variables),
            Self::Pi(command) => command.run(variables),
            Self::Env(args) => env::run(args, variables),
        }
    }
}

/// How a command that could run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Clean,
    /// A crash or a hang.
    Found,
}
