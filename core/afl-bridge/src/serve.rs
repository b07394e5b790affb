//! The way in: runs inputs for whichever AFL++ tool started this process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::Result;

use crate::pipes::{self, Pipes};
use crate::session::Service;
use crate::{environment, errors, forkserver, handshake, one_shot, segment};

/// Runs inputs for the AFL++ tool that started this process, until the tool ends. With no
/// forkserver pipes it runs one input, and a crash then kills the process by the crash's signal.
///
/// Inputs come from shared memory if the tool offers it, else from `input_file`, else from stdin.
///
/// AFL++ discards our stderr, so an error is also stored in afl-fuzz's output folder and shown on
/// the tool's own stderr. The tool then stops, and files nothing for the input in hand.
pub fn serve(open: impl FnOnce() -> Result<Service>, input_file: Option<&Path>) -> Result<()> {
    if environment::instance_folder().is_some() {
        segment::free_with_last_user();
    }
    // The pipes outlive the report: the tool may kill us as soon as it notices the failure.
    let mut pipes = Pipes::inherited();
    let result = catch_unwind(AssertUnwindSafe(|| match &mut pipes {
        Some(pipes) => forkserver::serve(pipes, open, input_file),
        None => one_shot::serve(open, input_file),
    }))
    .unwrap_or_else(|panic| Err(errors::of_panic(panic.as_ref())));

    match result {
        Err(error) if error.is::<pipes::Closed>() => Ok(()),
        Err(error) => {
            errors::report(&error);
            if let Some(pipes) = &mut pipes {
                handshake::refuse(pipes);
            }
            Err(error)
        }
        Ok(()) => Ok(()),
    }
}
