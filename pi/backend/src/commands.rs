//! The `afl-shim pi` tools.

use anyhow::Result;
use shim_cli::Verdict;
use shim_settings::Variables;

use crate::{diff, exec, logs, reboot, score, sweep};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run instructions on a board, and show what they did
    Exec(exec::Args),
    /// Run every instruction word of a range or mask, and group the surprises
    Sweep(sweep::Args),
    /// Record a corpus on one target, replay it on another, and group the differences
    Diff(diff::Args),
    /// Read the log on a board's SD card
    Logs(logs::Args),
    /// Cycle a board's power through the rebooter
    Reboot(reboot::Args),
    /// Score random inputs, as a baseline for a campaign
    Blind(score::BlindArgs),
    /// Draw the scores of campaigns and baselines as an SVG
    Plot(score::PlotArgs),
}

impl Command {
    pub fn run(&self, variables: &Variables) -> Result<Verdict> {
        match self {
            Self::Exec(args) => exec::run(args, variables),
            Self::Sweep(args) => sweep::run(args, variables),
            Self::Diff(args) => diff::run(args, variables),
            Self::Logs(args) => logs::run(args),
            Self::Reboot(args) => reboot::run(args, variables),
            Self::Blind(args) => score::blind(args, variables),
            Self::Plot(args) => score::plot(args),
        }
    }
}
