//! `afl-shim pi reboot`: a power cycle by hand.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pi_client::{BOOT_TIME, Connection, Place, PowerSwitch, Rebooter, Serial};
use shim_cli::Verdict;
use shim_cli::terminal::{say, while_showing};
use shim_settings::Variables;

#[derive(clap::Args)]
pub struct Args {
    /// Wait for this board to answer, such as pi:/dev/ttyACM0
    board: Option<String>,
    /// The Pico's serial port [env: SHIM_REBOOTER]
    #[arg(long, value_name = "DEVICE")]
    rebooter: Option<PathBuf>,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let port = args.rebooter.clone().or_else(|| Some(variables.get("SHIM_REBOOTER")?.value.clone().into()));
    let port = port.context("no rebooter: name the Pico's port, as in --rebooter /dev/ttyACM1")?;
    let place = args.board.as_deref().map(Place::parse).transpose()?;
    ensure!(place != Some(Place::Qemu), "pi:qemu starts afresh with every command, and has no rebooter");

    let mut rebooter = Rebooter::new(Box::new(Serial::new(&port)));
    rebooter.check()?;
    rebooter.cycle()?;
    say("The rebooter has cycled the power")?;
    if let Some(place) = place {
        while_showing("Waiting for the board", || {
            Connection { boot_time: BOOT_TIME, ..Connection::new(place) }.open()
        })?;
        say("The board answers")?;
    }
    Ok(Verdict::Clean)
}
