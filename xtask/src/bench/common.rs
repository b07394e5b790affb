//! What all benchmarks use: their settings, the programs under test, and tables of figures.

use std::path::PathBuf;

use anyhow::Result;
use xshell::Shell;

use crate::cargo;

pub struct Settings {
    /// The length of each run.
    pub seconds: u64,
    /// How many runs a median is taken of.
    pub runs: u64,
    /// How many runs of `peers` or `screening` go on at once, each on its own core.
    pub cores: usize,
    /// The subjects to run, or none for all.
    pub only: Vec<String>,
}

impl Settings {
    pub fn includes(&self, subject: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == subject)
    }
}

/// Builds the binaries as they ship, and gives their folder.
pub fn build_binaries(shell: &Shell) -> Result<PathBuf> {
    cargo(shell).args(["build", "--release", "--workspace", "--bins", "--examples", "--locked"]).run()?;
    let target = shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    Ok(shell.current_dir().join(target).join("release"))
}
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The median in bold, and then every run.
pub fn with_runs(values: Vec<f64>) -> String {
    let each: Vec<String> = values.iter().map(|value| format!("{value:.0}")).collect();
    format!("**{:.0}** ({})", median(values), each.join(", "))
}

pub fn print_table(heading: &[String], rows: &[Vec<String>]) {
    println!("| {} |", heading.join(" | "));
    println!("|{}", "---|".repeat(heading.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
}
