//! `afl-shim pi sweep`: every word of a range or mask.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use findings::files;
use indicatif::HumanCount;
use pi_client::sweep::{self, Space, Surprise, Sweep};
use pi_client::{Board, disassembly};
use shim_cli::Verdict;
use shim_cli::terminal::{self, say};
use shim_settings::Variables;
use shim_target::text::count;
use tracing::info;

use crate::options::BoardName;

/// The most work that stopping, in any way, can lose.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    board: BoardName,
    /// The words from FIRST to LAST, in hex [default: all]
    #[arg(long, value_name = "FIRST-LAST", value_parser = Space::parse_range)]
    range: Option<Space>,
    /// The words that have VALUE's bits where MASK has ones, in hex
    #[arg(long, value_name = "MASK=VALUE", value_parser = Space::parse_mask, conflicts_with = "range")]
    mask: Option<Space>,
    /// The file that keeps the results, and is resumed [default: named after the words]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the results as that file has them
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let mut connection = args.board.resolve(variables)?;
    connection.emulator.parallel = true;
    let mut board = connection.open()?;
    let fresh = Sweep::new(args.range.or(args.mask).unwrap_or(Space::ALL), board.greeting().is_real_board());
    let machine = if fresh.real_board { "board" } else { "qemu" };
    let path = args.out.clone().unwrap_or_else(|| format!("sweep-{machine}-{}.json", fresh.space).into());
    let mut sweep = resume(&path, fresh)?;
    finish(&mut sweep, &mut board, &path)?;

    match args.json {
        true => terminal::say_json(&sweep)?,
        false => print(&sweep)?,
    }
    let is_finding = |surprise| surprise != Surprise::NotDisassembled;
    Ok(if sweep.tally.groups.iter().any(|group| is_finding(group.surprise)) { Verdict::Found } else { Verdict::Clean })
}

fn resume(path: &Path, fresh: Sweep) -> Result<Sweep> {
    let name = path.display();
    let text = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(fresh),
        text => text.with_context(|| format!("cannot read {name}"))?,
    };
    let not_ours = || format!("{name} is not a sweep's file: give another with -o");
    let value: serde_json::Value = serde_json::from_slice(&text).with_context(not_ours)?;
    ensure!(value["format"].as_u64() <= Some(sweep::FORMAT.into()), "{name} needs a newer afl-shim");
    let saved: Sweep = serde_json::from_value(value).with_context(not_ours)?;
    ensure!(
        (saved.space, saved.real_board) == (fresh.space, fresh.real_board),
        "{name} is a sweep of {} on {}: give another file with -o",
        saved.space,
        if saved.real_board { "a board" } else { "an emulator" }
    );
    info!("Resuming {name} after {}", count(saved.done, "word", "words"));
    Ok(saved)
}

fn finish(sweep: &mut Sweep, board: &mut Board, path: &Path) -> Result<()> {
    let save = |sweep: &Sweep| files::write(path, &serde_json::to_vec_pretty(sweep)?);
    save(sweep)?;
    let line = terminal::live_line("{wide_msg}");
    let (started, done_before) = (Instant::now(), sweep.done);
    let (mut saved, mut logged) = (started, started);
    while !sweep.is_finished() {
        let advanced = sweep.advance(board);
        if advanced.is_err() || sweep.is_finished() || saved.elapsed() >= SAVE_EVERY {
            save(sweep)?;
            saved = Instant::now();
        }
        advanced.with_context(|| format!("the sweep stopped, and the same command resumes {}", path.display()))?;

        let rate = (sweep.done - done_before) as f64 / started.elapsed().as_secs_f64();
        let text = format!(
            "{} of {} words ({}%), {}/s, {} left, {}",
            HumanCount(sweep.done),
            HumanCount(sweep.space.size()),
            100 * sweep.done / sweep.space.size(),
            HumanCount(rate as u64),
            terminal::duration(((sweep.space.size() - sweep.done) as f64 / rate.max(1.0)) as u64),
            count(sweep.tally.groups.len(), "group", "groups"),
        );
        match &line {
            Some(line) => line.set_message(text),
            None if sweep.is_finished() || logged.elapsed() >= LOG_EVERY => {
                info!("{text}");
                logged = Instant::now();
            }
            None => {}
        }
    }
    line.inspect(|line| line.finish());
    Ok(())
}

fn print(sweep: &Sweep) -> Result<()> {
    let tally = &sweep.tally;
    let [undefined, ran, trapped] = [tally.undefined, tally.ran, tally.trapped].map(HumanCount);
    say(format!("{}: {undefined} undefined, {ran} ran, {trapped} trapped", count(sweep.done, "word", "words")))?;
    for groups in tally.groups.chunk_by(|one, other| one.surprise == other.surprise) {
        say(format!("\n{}:", groups[0].surprise.heading()))?;
        for group in groups {
            let (words, first) = (HumanCount(group.count).to_string(), group.first);
            say(format!("  {} {words:>12}  from {first:#010x}  {}", group.pattern(), disassembly::text(first)))?;
        }
    }
    if tally.groups.is_empty() {
        say("Every word did as Armv8.0 and the disassembler say")?;
    }
    Ok(())
}
