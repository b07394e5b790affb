//! The commands that work on any target.

use anyhow::Result;
use shim_cli::Verdict;
use shim_settings::Variables;

use crate::commands::fuzz::{args, command};
use crate::commands::{cov, env, own, run, seed, status, triage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole campaign, or resume one
    Fuzz(args::Args),
    /// Run inputs with no AFL++, and explain each outcome
    Run(run::Args),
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
    #[command(flatten)]
    Own(own::Invocation),
}

impl Command {
    pub fn run(&self, variables: &Variables) -> Result<Verdict> {
        match self {
            Self::Fuzz(args) => command::run(args, variables),
            Self::Run(args) => run::run(args, variables),
            Self::Status(args) => status::run(args, variables),
            Self::Triage(args) => triage::run(args, variables),
            Self::Cov(args) => cov::run(args, variables),
            Self::Seed(args) => seed::run(args, variables),
            Self::Own(command) => command.run(variables),
            Self::Env(args) => env::run(args, variables),
        }
    }
}
