//! The `afl-shim` command.

#![forbid(unsafe_code)]

mod backends;
mod choice;
mod commands;
#[cfg(test)]
mod declared;
mod explain;

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser};
use shim_cli::{Verdict, terminal};
use shim_settings::{Variables, logging};
use wasm_backend::flags;

use crate::commands::bare;
use crate::commands::list::Command;

const EXAMPLES: &str = "\
Examples:
  afl-shim fuzz fibo.wat naive 10
  afl-shim fuzz parser.wasm --call 'parse(@input, @len)' -i seeds -j 4
  afl-shim run parser.wasm --call 'parse(@input, @len)' --input out/default/crashes
  afl-shim fuzz pi:qemu -V 60
  afl-fuzz -i in -o out -- afl-shim fibo.wat naive

Exit status: 0 nothing found, 1 a crash or hang found, 2 it could not run.";

/// Fuzz WebAssembly binaries, or a Raspberry Pi 4's CPU, with stock AFL++.
///
/// With no command, afl-shim is the program that afl-fuzz and the other AFL++ tools run.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    bare: bare::Args,
}

fn main() -> ExitCode {
    afl_bridge::act_as_decoy_if_asked();
    match wasm_runtime::with_large_stack(run) {
        Ok(Verdict::Clean) => ExitCode::SUCCESS,
        Ok(Verdict::Found) => ExitCode::from(1),
        Err(error) => {
            terminal::report(&error);
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<Verdict> {
    let words: Vec<_> = flags::command_line().into_iter().map(afl_bridge::unescape_argument).collect();
    if let Some(error) = bare::misplaced_command(&words) {
        return bare::refuse(error);
    }
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && afl_bridge::under_afl() => {
            let text = error.to_string();
            return bare::refuse(anyhow!("{}", text.trim_start_matches("error: ").trim()));
        }
        Err(error) => error.exit(),
    };
    let variables = Variables::load(backends::ENV_EXAMPLE).and_then(|variables| {
        logging::start_logging(&variables, shim_target::text::printable)?;
        Ok(variables)
    });
    match (cli.command, variables) {
        (Some(command), variables) => command.run(&variables?),
        (None, Err(error)) => bare::refuse(error),
        (None, Ok(variables)) => {
            if words.len() == 1 && !afl_bridge::under_afl() && !cli.bare.choice.has_target(&variables)? {
                // Prints the help, and exits.
                Cli::command().arg_required_else_help(true).get_matches();
            }
            bare::run(&cli.bare, &variables)
        }
    }
}
