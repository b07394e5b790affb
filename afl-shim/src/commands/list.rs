//! The commands that work on any target.

use anyhow::Result;
use shim_cli::Verdict;
use shim_settings::Variables;

use crate::commands::fuzz::{args, command};
use crate::commands::{cov, env, inspect, run, seed, status, triage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole campaign, or resume one
    Fuzz(args::Args),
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
    Pi(crate::pi::commands::Command),
}

impl Command {
    pub fn run(&self, variables: &Variables) -> Result<Verdict> {
        match self {
            Self::Fuzz(args) => command::run(args, variables),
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
