//! The options of a campaign.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use campaign::afl::InstanceRole;
use shim_settings::{Variables, parse_switch};

use crate::backend::choice::Choice;

/// More instances than any machine has cores is a slip of the finger.
const MOST_JOBS: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// A seed file, or a folder of them (repeatable) [env: SHIM_SEEDS]
    #[arg(short = 'i', long, value_name = "DIR")]
    seeds: Vec<PathBuf>,
    /// The output folder, which is resumed if it exists [default: out] [env: SHIM_OUT]
    #[arg(short, long)]
    out: Option<PathBuf>,
    /// How many afl-fuzz instances to run [default: 1] [env: SHIM_JOBS]
    #[arg(short, long, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<usize>,
    /// Stop after this long; 0 only replays what there is [default: at Ctrl-C] [env: SHIM_SECONDS]
    #[arg(short = 'V', long, value_parser = parse_seconds)]
    seconds: Option<u64>,
    /// Stop at the first crash or hang that a replay confirms [env: SHIM_UNTIL_FINDING]
    #[arg(long)]
    until_finding: bool,
    /// Stop at the first input that meets a @goal [env: SHIM_STOP_AT_GOAL]
    #[arg(long)]
    stop_at_goal: bool,
    /// Do without comparison feedback [env: SHIM_NO_CMPLOG]
    #[arg(long)]
    no_cmplog: bool,
    /// Try no inputs beside afl-fuzz, only through it [env: SHIM_NO_SCREENING]
    #[arg(long)]
    no_screening: bool,
    /// Share OUT with other containers or machines, as `main` or `secondary` [env: SHIM_ROLE]
    #[arg(long, value_parser = parse_is_main)]
    role: Option<bool>,
    /// Our name in a shared OUT [default: `default` for the main, else the host's] [env: SHIM_INSTANCE]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
    #[command(flatten)]
    pub choice: Choice,
    /// Further arguments for afl-fuzz
    #[arg(last = true)]
    pub afl_args: Vec<OsString>,
}

/// The flags, with the variables and defaults filled in.
pub struct FuzzOptions {
    pub seeds: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub afl_folder: Option<PathBuf>,
    pub jobs: usize,
    pub seconds: Option<u64>,
    pub until_finding: bool,
    pub stop_at_goal: bool,
    pub cmplog: bool,
    pub screening: bool,
    pub role: Option<InstanceRole>,
}

impl Args {
    pub fn resolve(&self, variables: &Variables) -> Result<FuzzOptions> {
        campaign::afl::check_arguments(&self.afl_args)?;
        let switch = |flag: bool, key| variables.or_switch(flag.then_some(true), &[key]);
        let mut seeds = self.seeds.clone();
        if seeds.is_empty() {
            seeds.extend(variables.or_text::<PathBuf>(None, &["SHIM_SEEDS"]));
        }
        Ok(FuzzOptions {
            seeds,
            out: variables.or_text(self.out.clone(), &["SHIM_OUT"]),
            afl_folder: variables.or_text(None, &["SHIM_AFL_DIR"]),
            jobs: (variables.or_converted(self.jobs, &["SHIM_JOBS"], parse_jobs)?).unwrap_or(1),
            seconds: variables.or_converted(self.seconds, &["SHIM_SECONDS"], parse_seconds)?,
            until_finding: switch(self.until_finding, "SHIM_UNTIL_FINDING")?,
            stop_at_goal: switch(self.stop_at_goal, "SHIM_STOP_AT_GOAL")?,
            cmplog: !switch(self.no_cmplog, "SHIM_NO_CMPLOG")?,
            screening: !switch(self.no_screening, "SHIM_NO_SCREENING")?,
            role: self.role(variables)?,
        })
    }

    fn role(&self, variables: &Variables) -> Result<Option<InstanceRole>> {
        let keys = ["SHIM_ROLE", "MASTER_AFL_NODE"];
        let is_main = variables.or_converted(self.role, &keys, parse_is_main)?;
        let keys = ["SHIM_INSTANCE", "WAFL_INSTANCE_ID"];
        Ok(match (is_main, variables.or_text(self.instance.clone(), &keys)) {
            (None, None) => None,
            // The numbering of a Kubernetes Indexed Job.
            (is_main, Some(name)) => Some(InstanceRole { is_main: is_main.unwrap_or(name == "0"), name }),
            (Some(true), None) => Some(InstanceRole::main()),
            (Some(false), None) => {
                let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
                Some(InstanceRole::secondary_on(&host.context("cannot read the host's name")?))
            }
        })
    }
}

/// `MASTER_AFL_NODE` says the same with `True` and `False`.
fn parse_is_main(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "main" => Ok(true),
        "secondary" => Ok(false),
        other => match parse_switch(other) {
            Ok(is_main) => Ok(is_main),
            Err(_) => bail!("expected main (or True) or secondary (or False)"),
        },
    }
}

fn parse_jobs(text: &str) -> Result<usize> {
    let jobs = text.parse().unwrap_or(0);
    ensure!((1..=MOST_JOBS).contains(&jobs), "expected a number of instances, from 1 to {MOST_JOBS}");
    Ok(jobs)
}

fn parse_seconds(text: &str) -> Result<u64> {
    Ok(text.parse::<u32>().ok().context("expected a whole number of seconds")?.into())
}
