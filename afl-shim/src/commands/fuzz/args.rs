//! The options of a campaign.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use campaign::afl::InstanceRole;
use serde::{Deserialize, Deserializer, Serialize};
use shim_settings::{Flags, Variables, parse_switch, parse_within, switch, value_type};

use crate::choice::Choice;

/// More instances than any machine has cores is a slip of the finger.
const MOST_JOBS: usize = 1024;

/// Where afl-fuzz is, if it is not on the PATH.
pub const AFL_FOLDER_VARIABLE: &str = "SHIM_AFL_DIR";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    campaign: Flags<CampaignFlags>,
    #[command(flatten)]
    pub choice: Choice,
    /// Further arguments for afl-fuzz
    #[arg(last = true)]
    pub afl_args: Vec<OsString>,
}

#[derive(clap::Args, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CampaignFlags {
    /// A seed file, or a folder of them (repeatable)
    #[arg(short = 'i', long, value_name = "DIR")]
    #[serde(deserialize_with = "one_path")]
    seeds: Vec<PathBuf>,
    /// The output folder, which is resumed if it exists [default: out]
    #[arg(short, long)]
    out: Option<PathBuf>,
    /// How many afl-fuzz instances to run [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<Jobs>,
    /// Stop after this long; 0 only replays what there is [default: at Ctrl-C]
    #[arg(short = 'V', long)]
    seconds: Option<Seconds>,
    /// Stop at the first crash or hang that a replay confirms
    #[arg(long)]
    #[serde(deserialize_with = "switch")]
    until_finding: bool,
    /// Stop at the first input that meets a @goal
    #[arg(long)]
    #[serde(deserialize_with = "switch")]
    stop_at_goal: bool,
    /// Do without comparison feedback
    #[arg(long)]
    #[serde(deserialize_with = "switch")]
    no_cmplog: bool,
    /// Try no inputs beside afl-fuzz, only through it
    #[arg(long)]
    #[serde(deserialize_with = "switch")]
    no_screening: bool,
    /// Share OUT with other containers or machines, as `main` or `secondary`
    #[arg(long)]
    role: Option<IsMain>,
    /// Our name in a shared OUT [default: `default` for the main, else the host's]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
}

value_type!(Jobs(usize), |text| parse_within(text, "a number of instances", 1..=MOST_JOBS));
value_type!(Seconds(u32), |text| text.parse().ok().context("expected a whole number of seconds"));
value_type!(IsMain(bool), parse_is_main);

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
        let flags = self.campaign.resolve(variables)?;
        Ok(FuzzOptions {
            role: flags.role()?,
            seeds: flags.seeds,
            out: flags.out,
            afl_folder: variables.get(AFL_FOLDER_VARIABLE).map(|setting| setting.value.clone().into()),
            jobs: flags.jobs.map_or(1, |jobs| jobs.0),
            seconds: flags.seconds.map(|seconds| seconds.0.into()),
            until_finding: flags.until_finding,
            stop_at_goal: flags.stop_at_goal,
            cmplog: !flags.no_cmplog,
            screening: !flags.no_screening,
        })
    }
}

impl CampaignFlags {
    fn role(&self) -> Result<Option<InstanceRole>> {
        Ok(match (self.role.map(|role| role.0), self.instance.clone()) {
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

/// A variable holds one path, which may have commas in it.
fn one_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(vec![PathBuf::deserialize(deserializer)?])
}
