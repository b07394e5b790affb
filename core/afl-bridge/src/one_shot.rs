//! One input in one process, which ends as a native program would.

use std::path::Path;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, bail};
use nix::sys::prctl;
use nix::sys::signal::{Signal, raise};
use nix::unistd::getppid;
use shim_target::Outcome;
use shim_target::text::printable;

use crate::session::{AflSession, ExtraRuns, Service, Shared};
use crate::{environment, system};

pub fn serve(open: impl FnOnce() -> Result<Service>, input_file: Option<&Path>) -> Result<()> {
    let parent = getppid();
    let shared = Shared::attach(input_file)?;
    let mut session = AflSession::new(Service { extra_runs: ExtraRuns::default(), ..open()? }, shared);
    session.prepare()?;
    let run = session.run(|| Ok(()))?;
    if let Some(mut keeper) = environment::keeper() {
        keeper.note(&run.outcome, run.input, run.map)?;
    }
    let outcome = run.outcome;
    // Dying by a signal runs no clean-up.
    drop(session);

    match outcome {
        Outcome::Ok | Outcome::Rejected(_) | Outcome::Goal => Ok(()),
        Outcome::Crash(crash) => {
            let (kind, message) = (crash.kind.name(), printable(&crash.message));
            eprintln!("afl-shim: crash ({kind}): {message}");
            // A core dump would show the shim, not the target.
            prctl::set_dumpable(false)?;
            system::restore_default_signals();
            raise(Signal::try_from(crash.kind.signal())?)?;
            bail!("the signal for a crash of kind {kind} did not end the process")
        }
        Outcome::Hang => {
            eprintln!("afl-shim: hang");
            // Only the tool's own clock can record a hang.
            while environment::under_afl() && getppid() == parent {
                thread::sleep(Duration::from_millis(200));
            }
            process::exit(1)
        }
    }
}
