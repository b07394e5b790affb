//! `afl-shim pi blind` and `plot`: the evaluator's baseline and its chart.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use findings::files;
use pi_client::plot::{self, Series};
use pi_client::score::{self, Evaluator};
use pi_client::{Answer, explain, inputs};
use pi_protocol::Run;
use shim_cli::Verdict;
use shim_cli::terminal::say;
use shim_settings::{Flags, Variables};

use crate::options::{BoardName, InputFlags, RunFlags};

#[derive(clap::Args)]
pub struct BlindArgs {
    #[command(flatten)]
    board: BoardName,
    /// How many inputs to run
    #[arg(short = 'n', long = "inputs", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Write the score to this CSV file too
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    inputs: Flags<InputFlags>,
    #[command(flatten)]
    run: Flags<RunFlags>,
}

pub fn blind(args: &BlindArgs, variables: &Variables) -> Result<Verdict> {
    let settings = args.run.resolve(variables)?.settings();
    let seed = args.inputs.resolve(variables)?.seed().map_or_else(inputs::fresh_seed, u64::from);
    let length = args.inputs.resolve(variables)?.length().unwrap_or(inputs::DEFAULT_LENGTH);
    let mut board = args.board.resolve(variables)?.open()?;
    let mut evaluator = Evaluator::new(args.out.clone());
    let mut verdict = Verdict::Clean;
    for input in inputs::random(seed, length).take(args.count as usize) {
        let (report, finding) = match board.run(settings, &input)? {
            Answer::Answered(report) => (Some(report.clone()), report.breach.map(explain::breach)),
            Answer::Froze => (None, Some(explain::FREEZE.to_owned())),
        };
        if let Some(finding) = finding {
            verdict = Verdict::Found;
            say(format!("{finding}: {}", inputs::to_hex(&input)))?;
        }
        evaluator.link_bytes = board.traffic().bytes;
        evaluator.add(Run::new(settings, &input), report.as_ref())?.map_or(Ok(()), say)?;
    }
    evaluator.finish()?.map_or(Ok(()), say)?;
    let bytes = board.traffic().bytes as f64 / f64::from(args.count);
    say(format!("Bytes for each input: {bytes:.1} on the link, both ways together"))?;
    Ok(verdict)
}

#[derive(clap::Args)]
pub struct PlotArgs {
    /// A campaign's output folder, or a CSV from `pi blind`
    #[arg(required = true, value_name = "OUT_OR_CSV")]
    runs: Vec<PathBuf>,
    /// The file to draw
    #[arg(short, long, value_name = "FILE", default_value = "score.svg")]
    out: PathBuf,
}

pub fn plot(args: &PlotArgs) -> Result<Verdict> {
    let mut all = Vec::new();
    for run in &args.runs {
        for (name, file) in scores_in(run)? {
            let rows = score::read_csv(&file)?;
            say(format!("{}: {}", name.display(), rows[rows.len() - 1]))?;
            all.push(Series { name: name.display().to_string(), rows });
        }
    }
    files::write(&args.out, plot::svg(&all)?.as_bytes())?;
    say(format!("Drew {}", args.out.display()))?;
    Ok(Verdict::Clean)
}

/// Each score's name and file.
fn scores_in(run: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    if !run.is_dir() {
        return Ok(vec![(run.to_owned(), run.to_owned())]);
    }
    let instances = files::entries(run)?.into_iter().chain([run.to_owned()]);
    let mut scores: Vec<_> = instances.map(|instance| (instance.clone(), instance.join(score::FILE))).collect();
    scores.retain(|(_, file)| file.is_file());
    ensure!(!scores.is_empty(), "{} has no score: a campaign on a board has one after 100 inputs", run.display());
    if let [(name, _)] = &mut scores[..] {
        run.clone_into(name);
    }
    Ok(scores)
}
