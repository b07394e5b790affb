//! The Raspberry Pi 4 as a kind of target, and the `afl-shim pi` tools.

mod backend;
mod exec;
mod news;
mod options;
mod score;

use anyhow::Result;
use wasm_server::settings::Variables;

pub use backend::pick;
pub use options::BoardArgs;

use crate::commands::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run instructions on a board, and show what they did
    Exec(exec::Args),
    /// Score random inputs, as a baseline for a campaign
    Blind(score::BlindArgs),
    /// Draw the scores of campaigns and baselines as an SVG
    Plot(score::PlotArgs),
}

impl Command {
    pub fn run(&self, variables: &Variables) -> Result<Verdict> {
        match self {
            Self::Exec(args) => exec::run(args, variables),
            Self::Blind(args) => score::blind(args, variables),
            Self::Plot(args) => score::plot(args),
        }
    }
}
