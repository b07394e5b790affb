//! `afl-shim pi logs`: what the board recorded on its SD card.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::Result;
use findings::files;
use pi_client::logs::{self, Entry};
use pi_client::{explain, inputs};
use pi_protocol::Run;
use serde_json::json;
use shim_cli::Verdict;
use shim_cli::terminal::{self, say};
use shim_target::text::count;
use tracing::{info, warn};

#[derive(clap::Args)]
pub struct Args {
    /// A card such as /dev/sdb, an image, the mounted second partition, or its subprocess_logs
    card: PathBuf,
    /// Print a JSON object for each input, with its whole states
    #[arg(long)]
    json: bool,
    /// Show each input as `pi exec` does
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// Only the inputs that have no result: the board froze or lost power at those
    #[arg(long)]
    unfinished: bool,
    /// Only the last so many
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Write the inputs into this folder too
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Verdict> {
    let (mut total, mut unfinished) = (0u64, 0u64);
    let mut latest = VecDeque::new();
    let damaged = logs::read(&args.card, |entry| {
        total += 1;
        unfinished += u64::from(entry.report.is_none());
        match args.last {
            _ if args.unfinished && entry.report.is_some() => {}
            None => args.show(total, &entry)?,
            Some(last) => {
                latest.push_back((total, entry));
                latest.drain(..latest.len().saturating_sub(last));
            }
        }
        Ok(())
    })?;
    latest.iter().try_for_each(|(number, entry)| args.show(*number, entry))?;
    info!("{}, {unfinished} with no result", count(total, "input", "inputs"));
    if damaged > 0 {
        warn!("passed over {}, damaged or cut short", count(damaged, "sector", "sectors"));
    }
    Ok(Verdict::Clean)
}

impl Args {
    fn show(&self, number: u64, entry: &Entry) -> Result<()> {
        let (run, hex) = (Run::new(entry.settings, &entry.code), inputs::to_hex(&entry.code));
        if let Some(folder) = &self.extract {
            files::write(&folder.join(format!("{number:08}")), &entry.code)?;
        }
        if self.json {
            let mut object = match &entry.report {
                Some(report) => explain::json(run, report),
                None => json!({"input": hex, "before": explain::state_json(run.settings.start.state()), "after": null}),
            };
            (object["number"], object["run"]) = (number.into(), entry.run.into());
            (object["start"], object["on_fault"]) =
                (run.settings.start.name().into(), run.settings.on_fault.name().into());
            object["core"] = run.settings.core.into();
            return terminal::say_json(&object);
        }
        let ending = entry.report.as_ref().map_or("NO RESULT", |report| report.ending.name());
        say(format!("{number:>8}  run {:<8} {ending:<9}  {hex}", entry.run))?;
        match entry.report.as_ref().filter(|_| self.full) {
            Some(report) => say(explain::text(run, report, false) + "\n"),
            None => Ok(()),
        }
    }
}
