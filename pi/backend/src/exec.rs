//! `afl-shim pi exec`: the debug client.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use findings::files;
use pi_client::{Answer, Board, explain, inputs, self_test};
use pi_protocol::{PAGE_BYTES, Run, RunSettings};
use serde_json::json;
use shim_cli::Verdict;
use shim_cli::terminal::{self, say};
use shim_settings::{Flags, Variables};
use shim_target::text::count;
use tracing::warn;

use crate::options::{BoardName, RunFlags};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    board: BoardName,
    /// Bytes in memory order, such as 400580d2 for `mov x0, #42`, or a file of them [default: ask]
    #[arg(value_name = "HEX_OR_FILE")]
    input: Vec<String>,
    /// Print a JSON object for each input
    #[arg(long)]
    json: bool,
    /// Show the registers that did not change too
    #[arg(long)]
    all: bool,
    /// Check the board against known answers
    #[arg(long, conflicts_with = "input")]
    self_test: bool,
    #[command(flatten)]
    run: Flags<RunFlags>,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let (connection, settings) = (args.board.resolve(variables)?, args.run.resolve(variables)?.settings());
    let input = (!args.input.is_empty()).then(|| read_input(&args.input.join(" "))).transpose()?;
    let mut board = connection.open()?;
    match input {
        Some(input) => args.show(&mut board, settings, &input),
        None if args.self_test => args.self_test(&mut board),
        None => args.converse(&mut board, settings),
    }
}

/// A file wins, so that one named `00` can be run.
fn read_input(text: &str) -> Result<Vec<u8>> {
    if Path::new(text).exists() {
        return files::read_input(Path::new(text));
    }
    inputs::from_hex(text).with_context(|| format!("`{text}` is neither a file nor hex"))
}

impl Args {
    fn show(&self, board: &mut Board, settings: RunSettings, input: &[u8]) -> Result<Verdict> {
        let run = Run::new(settings, input);
        if input.len() > run.code.len() {
            let reason = if input.len() > PAGE_BYTES { "the code page is full" } else { "an instruction has 4" };
            warn!("ignoring the last {}: {reason}", count(input.len() - run.code.len(), "byte", "bytes"));
        }
        let Answer::Answered(report) = board.run(settings, input)? else {
            match self.json {
                true => terminal::say_json(&json!({"input": inputs::to_hex(run.code), "ending": "freeze"}))?,
                false => say(format!("freeze: {}", explain::FREEZE))?,
            }
            return Ok(Verdict::Found);
        };
        match self.json {
            true => terminal::say_json(&explain::json(run, &report))?,
            false => say(explain::text(run, &report, self.all))?,
        }
        Ok(if report.breach.is_some() { Verdict::Found } else { Verdict::Clean })
    }

    /// One input for each line. At a terminal a slip costs only that line.
    fn converse(&self, board: &mut Board, settings: RunSettings) -> Result<Verdict> {
        let is_watched = io::stdin().is_terminal();
        let prompt = |text| is_watched.then(|| eprint!("{text}"));
        prompt("Type hex, such as 400580d2, or a file's name. Each line starts afresh; `quit` ends.\n> ");
        let mut verdict = Verdict::Clean;
        for (number, line) in (1..).zip(io::stdin().lines()) {
            let line = line.context("standard input must be lines of hex; give a binary file by its name")?;
            match line.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default().trim() {
                "" => {}
                "quit" | "exit" | "q" => break,
                text => match read_input(text) {
                    Ok(input) if self.show(board, settings, &input)? == Verdict::Found => verdict = Verdict::Found,
                    Ok(_) => {}
                    Err(error) if is_watched => terminal::report(&error),
                    Err(error) => return Err(error.context(format!("line {number}"))),
                },
            }
            prompt("> ");
        }
        Ok(verdict)
    }

    fn self_test(&self, board: &mut Board) -> Result<Verdict> {
        let boot = board.greeting().boot;
        let checks = self_test::run(board)?;
        let greeting = board.greet()?;
        ensure!(greeting.boot == boot, "the board restarted during the test. Check its power supply");
        let failed: Vec<_> = checks.iter().filter(|check| !check.faults.is_empty()).collect();
        let passed = checks.len() - failed.len();
        let traffic = board.traffic();
        let failures =
            failed.iter().map(|check| format!("{} on core {}: {}", check.name, check.core, check.faults.join("; ")));
        if self.json {
            terminal::say_json(&json!({
                "real_board": greeting.is_real_board(),
                "midr": format!("{:#x}", greeting.processor),
                "baud": traffic.baud,
                "resends": traffic.resends,
                "passed": passed,
                "failed": Vec::from_iter(failures),
            }))?;
        } else {
            let machine = if greeting.is_real_board() { "A board" } else { "An emulator" };
            let resends = count(traffic.resends, "resend", "resends");
            say(format!("{machine} with MIDR {:#x}, at {} baud, with {resends}", greeting.processor, traffic.baud))?;
            failures.into_iter().try_for_each(|failure| say(format!("FAILED: {failure}")))?;
            say(format!("{passed} of {} known answers hold", checks.len()))?;
        }
        Ok(if failed.is_empty() { Verdict::Clean } else { Verdict::Found })
    }
}
