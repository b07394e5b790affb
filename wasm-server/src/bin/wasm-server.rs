//! The `wasm-server` command.

#![forbid(unsafe_code)]

use std::convert::Infallible;
use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use nix::sys::signal::{SigSet, Signal};
use shim_cli::{Request, TargetWord};
use shim_settings::{Flags, Variables, logging};
use shim_target::text::printable;
use wasm_backend::{Settings, flags};
use wasm_server::{Address, LimitFlags, Listener, Server};

const EXAMPLE: &str = "\
Example:
  wasm-server fibo.wat naive 10 --listen fibo.sock &
  afl-shim run --server fibo.sock
  afl-fuzz -i in -o out -- afl-shim --server fibo.sock";

const ABOUT: &str = "Compile a WebAssembly module once, and run inputs on it for any number of afl-shims";

#[derive(Parser)]
#[command(version, after_help = EXAMPLE)]
struct Cli {
    /// A socket's path, or a loopback HOST:PORT. Port 0 takes a free one [env: SHIM_SERVER]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    #[command(flatten)]
    limits: Flags<LimitFlags>,
}

fn main() -> ExitCode {
    let command = TargetWord::add_to(Cli::command(), "A .wasm or .wat module, or a harness (.toml, .js, .mjs, .cjs)");
    let matches = flags::add_to(command).about(ABOUT).get_matches_from(flags::command_line());
    let Err(error) = wasm_runtime::with_large_stack(|| run(&matches));
    eprintln!("wasm-server: error: {}", printable(&format!("{error:#}")));
    ExitCode::from(2)
}

fn run(matches: &ArgMatches) -> Result<Infallible> {
    let cli = Cli::from_arg_matches(matches)?;
    let variables = Variables::load(include_str!("../../../env.example"))?;
    logging::start_logging(&variables, printable)?;
    let settings = Settings::resolve(&Request::new(matches, &variables)?)?;
    let address = match cli.listen {
        Some(address) => address,
        None => {
            Address::by_default(&variables)?.context("no address: give --listen PATH or --listen localhost:PORT")?
        }
    };
    let limits = cli.limits.resolve(&variables)?.limits();

    // Before compiling, so that clients who come meanwhile can wait.
    let listener = Arc::new(Listener::bind(&address)?);
    let server = exit_on_signal(Arc::clone(&listener)).and_then(|()| Server::new(&settings, limits));
    let server = server.inspect_err(|_| listener.remove_file())?;
    // Nobody need be reading.
    let _ = writeln!(io::stdout(), "listening on {}", listener.address());
    server.serve(&listener)
}

/// Call it before any other thread starts, so that all of them leave the signals to this one.
fn exit_on_signal(listener: Arc<Listener>) -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block()?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        let _ = signals.wait();
        listener.remove_file();
        process::exit(0)
    })?;
    Ok(())
}
