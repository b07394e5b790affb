//! The run loop. For each input: read a request, write a pid, run, write a wait status.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use findings::keep::keeper::Keeper;
use findings::keep::names;
use shim_target::{Outcome, RAN_BYTE};

use crate::checks::Checks;
use crate::decoy::Decoy;
use crate::hangs::RepeatedHangs;
use crate::pipes::Pipes;
use crate::recheck::Recheck;
use crate::segment::Segment;
use crate::session::{Service, Shared};
use crate::{environment, handshake};

/// Ends only in an error, which is [`crate::pipes::Closed`] when all went well.
pub fn serve(pipes: &mut Pipes, open: impl FnOnce() -> Result<Service>, input_file: Option<&Path>) -> Result<()> {
    let mut shared = Shared::attach(input_file)?;
    shared.input.segment = Segment::named_by(environment::INPUT)?;
    let (mut session, mut request) = handshake::greet(pipes, open, shared)?;

    let mut keeper = environment::keeper().map(Keeper::with_counts);
    // afl-tmin and the others must see every hang.
    let mut repeats = keeper.is_some().then(RepeatedHangs::default);
    let mut recheck = session.extra_runs().rechecks.then(|| Recheck::new(session.timeout()));
    let mut checks = Checks::for_afl_fuzz().filter(|_| session.extra_runs().checks);
    let mut decoy = Decoy::start(session.target().interrupter())?;
    let needs_clock = !session.target().runs_when_settling();
    loop {
        let last_run_timed_out = request != 0;
        if last_run_timed_out || decoy.was_killed() {
            // First, so that the old decoy's death cannot interrupt the coming run.
            drop(decoy);
            decoy = Decoy::start(session.target().interrupter())?;
        }
        let started = recheck.is_some().then(Instant::now);
        let run = session.run(|| {
            // The tool starts its clock when it has the pid.
            pipes.hold(decoy.pid());
            if needs_clock { pipes.flush() } else { Ok(()) }
        })?;
        if let Some(keeper) = &mut keeper {
            keeper.note(&run.outcome, run.input, run.map)?;
        }
        if let Some(checks) = &mut checks {
            checks.consider(&run);
        }
        let status = match &run.outcome {
            Outcome::Crash(crash) => crash.kind.signal() as u32,
            // No status means "hang": the tool files one only when its own clock runs out.
            Outcome::Hang if !decoy.was_killed() => {
                let is_old_news = repeats.as_mut().is_some_and(|repeats| {
                    repeats.may_skip(names::path_of_map(run.map), run.input, last_run_timed_out)
                });
                if is_old_news {
                    run.map.fill(0);
                    run.map[RAN_BYTE] = 1;
                } else {
                    pipes.flush()?;
                    decoy.wait_until_killed(pipes.requests())?;
                }
                0
            }
            Outcome::Hang | Outcome::Ok | Outcome::Rejected(_) | Outcome::Goal => 0,
        };
        if let (Some(recheck), Some(keeper), Some(started)) = (&mut recheck, &mut keeper, started)
            && matches!(run.outcome, Outcome::Hang)
            && decoy.was_killed()
            && recheck.wants(started.elapsed())
        {
            // afl-fuzz has given up on the run by now, and waits for the status without limit.
            let input = run.input.to_vec();
            decoy.stop_interrupting();
            recheck.rerun(session.target_mut(), keeper, &input)?;
        }
        pipes.write(status)?;
        if let Some(checks) = &mut checks {
            // No clock runs until we have sent the next pid.
            checks.run_pending(session.target_mut())?;
        }
        request = pipes.read()?;
    }
}
