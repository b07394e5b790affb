//! A target joined to the tool's shared memory.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use shim_target::{Comparison, ComparisonSink, Outcome, Target};

use crate::cmplog::{CmpLog, Layout};
use crate::input::Input;
use crate::rehearsals::{self, Rehearsals};
use crate::segment::Segment;
use crate::{environment, errors};

/// A target, and what to do with it beside the runs that afl-fuzz asks for.
pub struct Service {
    pub target: Box<dyn Target>,
    /// The target's own time limit.
    pub timeout: Duration,
    pub extra_runs: ExtraRuns,
}

/// Runs that afl-fuzz knows nothing of. The other tools and the CmpLog shim get none.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExtraRuns {
    /// Whether inputs that afl-fuzz cuts short are to get the target's whole time limit.
    pub rechecks: bool,
    /// Whether a share of the inputs also goes through [`Target::check`].
    pub checks: bool,
}

/// The segments that the tool offers, and the way by which inputs come.
pub struct Shared {
    pub map: Option<Segment>,
    pub cmplog: Option<Segment>,
    pub input: Input,
}

impl Shared {
    pub fn attach(input_file: Option<&Path>) -> Result<Self> {
        let cmplog = Segment::named_by(environment::CMPLOG)?;
        if let Some(size) = cmplog.as_ref().map(Segment::len).filter(|&size| Layout::of_size(size).is_none()) {
            errors::warn(&format!(
                "CmpLog solves nothing, since this AFL++ has a CmpLog map of an unknown layout ({size} bytes). \
                 Use a version from 4.04c to 5.02c, or a newer afl-shim"
            ));
        }
        Ok(Self { map: Segment::named_by(environment::MAP)?, cmplog, input: Input::from_file_or_stdin(input_file) })
    }
}

pub struct AflSession {
    target: Box<dyn Target>,
    timeout: Duration,
    extra_runs: ExtraRuns,
    /// `None` until the target is known to load code late.
    rehearsals: Option<Rehearsals>,
    shared: Shared,
    map_size: usize,
    /// Stands in for the map where the tool has none.
    private_map: Vec<u8>,
    prepared: bool,
}

/// One finished run.
pub struct Run<'a> {
    pub input: &'a [u8],
    pub map: &'a mut [u8],
    pub outcome: Outcome,
}

impl AflSession {
    pub fn new(Service { target, timeout, mut extra_runs }: Service, shared: Shared) -> Self {
        extra_runs.checks &= target.adds_checks();
        if shared.cmplog.is_some() || environment::instance_folder().is_none() {
            extra_runs = ExtraRuns::default();
        }
        let (map_size, private_map) = (target.map_size(), Vec::new());
        Self { map_size, target, timeout, extra_runs, rehearsals: None, shared, private_map, prepared: false }
    }

    pub fn target(&self) -> &dyn Target {
        self.target.as_ref()
    }

    pub fn target_mut(&mut self) -> &mut dyn Target {
        self.target.as_mut()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn extra_runs(&self) -> ExtraRuns {
        self.extra_runs
    }

    pub fn map_size(&self) -> usize {
        self.map_size
    }

    pub fn has_shared_input(&self) -> bool {
        self.shared.input.segment.is_some()
    }

    pub fn forgo_shared_input(&mut self) {
        self.shared.input.segment = None;
    }

    /// Does nothing after the first time.
    pub fn prepare(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.prepared, true) {
            return Ok(());
        }
        match self.shared.cmplog {
            Some(_) => self.target.prepare_comparing()?,
            None => self.target.prepare()?,
        }
        if self.extra_runs.checks {
            self.target.prepare_checks()?;
        }
        self.rehearsals = self.target.code_loads().map(|_| Rehearsals::new());
        Ok(())
    }

    pub fn dictionary(&self) -> Vec<Vec<u8>> {
        match self.shared.cmplog {
            // afl-fuzz takes tokens from its main instance only.
            Some(_) => Vec::new(),
            None => self.target.dictionary(),
        }
    }

    /// Runs the tool's current input. `start_clock` is called once only the run itself is left.
    pub fn run(&mut self, start_clock: impl FnOnce() -> Result<()>) -> Result<Run<'_>> {
        let size = self.map_size;
        let input = self.shared.input.current()?;
        // Checked here, since afl-fuzz may greet us on too small a map and then start us anew.
        let map = match &mut self.shared.map {
            Some(segment) => segment.bytes().get_mut(..size).with_context(|| {
                let needed = size.next_multiple_of(64);
                format!("AFL++'s coverage map is too small: set AFL_MAP_SIZE={needed}")
            })?,
            None => {
                self.private_map.clear();
                self.private_map.resize(size, 0);
                &mut self.private_map
            }
        };
        if self.rehearsals.as_ref().is_some_and(Rehearsals::are_due) {
            self.target.set_timeout(self.timeout.min(rehearsals::LONGEST));
            match self.shared.cmplog {
                Some(_) => self.target.run_comparing(input, map, &mut Unread)?,
                None => self.target.run(input, map)?,
            };
            self.target.set_timeout(self.timeout);
            map.fill(0);
        }
        self.target.settle(input)?;
        start_clock()?;
        let segment = self.shared.cmplog.as_mut();
        let outcome = match segment.and_then(|segment| CmpLog::over(segment.bytes())) {
            Some(mut log) => self.target.run_comparing(input, map, &mut log)?,
            None => self.target.run(input, map)?,
        };
        if let Some(rehearsals) = &mut self.rehearsals {
            rehearsals.note_run(self.target.code_loads().unwrap_or(0));
        }
        Ok(Run { input, map, outcome })
    }
}

struct Unread;

impl ComparisonSink for Unread {
    fn record(&mut self, _: u32, _: Comparison<'_>) {}
}
