//! The application as AFL++ sees it.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use shim_target::{Outcome, RAN_BYTE, Rejection, RejectionKind, Target};
use web_spec::Sequence;

use crate::app::MAP_BYTES;
use crate::fuzzing::instance::Instance;
use crate::run::{Patience, Session, Setup, slot};

const UNREADABLE: RejectionKind = RejectionKind::certain("unreadable");

pub struct WebTarget {
    setup: Rc<Setup>,
    session: Option<Session>,
    /// Only under afl-fuzz.
    instance: Option<Instance>,
    last: Option<Finished>,
}

struct Finished {
    input: Vec<u8>,
    outcome: Outcome,
    edges: Vec<u32>,
}

impl WebTarget {
    pub fn new(setup: Rc<Setup>) -> Self {
        Self { setup, session: None, instance: None, last: None }
    }

    /// Starts the application if need be.
    pub fn session(&mut self) -> Result<&mut Session> {
        if self.session.is_none() {
            let mut session = Session::start(self.setup.clone())?;
            let folder = afl_bridge::instance_folder().filter(|_| afl_bridge::under_afl());
            self.instance = folder.map(|folder| Instance::start(folder, &mut session)).transpose()?;
            self.session = Some(session);
        }
        self.session.as_mut().context("the application has not started")
    }

    pub fn started_session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    fn execute(&mut self, input: &[u8]) -> Result<(Outcome, Vec<u32>)> {
        let sequence = match Sequence::parse(input) {
            Ok(sequence) => sequence,
            Err(error) => {
                return Ok((
                    Outcome::Rejected(Rejection { kind: UNREADABLE, message: format!("{error:#}") }),
                    Vec::new(),
                ));
            }
        };
        let patience = Patience { timeout: self.setup.harness.timeout(), linger: Duration::ZERO };
        let run = self.session()?.run(&sequence, patience)?;
        let is_new = match self.instance.as_mut().zip(self.session.as_mut()) {
            Some((instance, session)) => instance.note(session, &sequence, &run)?,
            None => true,
        };
        // afl-fuzz files every crash whose map is new among crashes, and each must then be replayed.
        let is_told_whole =
            !run.outcome().is_finding() || (is_new && !run.fault().is_some_and(|fault| fault.is_costly()));
        let mut edges = Vec::from_iter(run.edges().filter(|_| is_told_whole));
        edges.extend(run.fault().map(|fault| slot(&fault.identity)));
        Ok((run.outcome(), edges))
    }
}

impl Target for WebTarget {
    shim_target::without!(
        warming,
        late_loading,
        screening,
        checks,
        timeout,
        comparisons,
        interrupts,
        distances,
        dictionary,
        shape
    );

    fn map_size(&self) -> usize {
        MAP_BYTES
    }

    fn prepare(&mut self) -> Result<()> {
        // AFL++'s tools start shims that never get an input.
        if afl_bridge::under_afl() { Ok(()) } else { self.session().map(drop) }
    }

    /// afl-fuzz runs each new entry several times in a row, to time it. Only the first is worth the requests.
    fn settle(&mut self, input: &[u8]) -> Result<()> {
        if self.instance.is_none() || self.last.as_ref().is_none_or(|last| last.input != input) {
            let (outcome, edges) = self.execute(input)?;
            self.last = Some(Finished { input: input.to_vec(), outcome, edges });
        }
        self.instance
            .as_mut()
            .zip(self.session.as_ref())
            .map_or(Ok(()), |(instance, session)| instance.propose(session))
    }

    fn runs_when_settling(&self) -> bool {
        true
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        if self.last.as_ref().is_none_or(|last| last.input != input) {
            self.settle(input)?;
        }
        let last = self.last.as_ref().context("the input has not run")?;
        map[RAN_BYTE] = 1;
        // How often a line runs depends on caches and pools, so only whether it ran counts.
        last.edges.iter().for_each(|&edge| map[edge as usize] = 1);
        Ok(last.outcome.clone())
    }
}
