//! The `wasm-server` command.

#![forbid(unsafe_code)]

use std::convert::Infallible;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::signal::{SigSet, Signal};
use shim_settings::{Variables, logging};
use shim_target::text::printable;
use wasm_backend::Settings;
use wasm_backend::flags::{self, TargetArgs};
use wasm_server::{Address, Limits, Listener, Server};

const EXAMPLE: &str = "\
Example:
  wasm-server fibo.wat naive 10 --listen fibo.sock &
  afl-shim run --server fibo.sock
  afl-fuzz -i in -o out -- afl-shim --server fibo.sock";

/// Compile a WebAssembly module once, and run inputs on it for any number of afl-shims.
#[derive(Parser)]
#[command(version, after_help = EXAMPLE)]
struct Cli {
    /// A socket's path, or a loopback HOST:PORT. Port 0 takes a free one [env: SHIM_SERVER]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Refuse clients beyond this many. With CmpLog, each afl-fuzz has two [default: 256] [env: SHIM_MAX_CLIENTS]
    #[arg(long, value_name = "N")]
    max_clients: Option<NonZeroUsize>,
    /// Close a connection that is silent for this long. The shim reconnects by itself [default: 600] [env: SHIM_IDLE_TIMEOUT]
    #[arg(long, value_name = "SECONDS")]
    idle_timeout: Option<NonZeroU64>,
    #[command(flatten)]
    target: TargetArgs,
}

fn main() -> ExitCode {
    let cli = Cli::parse_from(flags::command_line());
    let Err(error) = wasm_runtime::with_large_stack(|| run(cli));
    eprintln!("wasm-server: error: {}", printable(&format!("{error:#}")));
    ExitCode::from(2)
}

fn run(cli: Cli) -> Result<Infallible> {
    let variables = Variables::load()?;
    logging::start_logging(&variables)?;
    let settings = Settings::resolve(&cli.target, &variables)?;
    let address = match cli.listen {
        Some(address) => address,
        None => {
            Address::by_default(&variables)?.context("no address: give --listen PATH or --listen localhost:PORT")?
        }
    };
    let clients = variables.or_parsed(cli.max_clients, &["SHIM_MAX_CLIENTS"])?;
    let idle = variables.or_parsed(cli.idle_timeout, &["SHIM_IDLE_TIMEOUT"])?;
    let limits = Limits {
        clients: clients.map_or(256, NonZeroUsize::get),
        idle: Duration::from_secs(idle.map_or(600, NonZeroU64::get)),
    };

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
