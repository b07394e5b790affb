//! The board as a [`Target`].

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use pi_protocol::{Report, Run, RunSettings};
use shim_target::{Crash, CrashKind, Outcome, RAN_BYTE, Signal, Target};

use crate::features::{Behaviour, Feedback, Observer, mark_hash};
use crate::score::{self, Evaluator};
use crate::{Answer, Board, Connection, explain, inputs, mutator};

/// The board stopped answering.
const FREEZE: CrashKind = CrashKind::new("freeze", Signal::Abort);
/// A guest changed something outside its confinement.
const BREACH: CrashKind = CrashKind::new("breach", Signal::Segmentation);

/// Findings are told apart here, after the features, so that AFL++ saves each one.
const FINDING_MAP_BYTES: usize = 1024;

/// How reports become coverage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guidance {
    pub observer: Observer,
    pub feedback: Feedback,
    /// Every input is cut to this length, or padded with zeros.
    pub input_length: Option<usize>,
}

impl Guidance {
    /// What the board gets for `input`.
    pub fn fit(self, input: &[u8]) -> Vec<u8> {
        let mut fitted = input.to_vec();
        fitted.resize(self.input_length.unwrap_or(input.len()), 0);
        fitted
    }
}

pub struct PiTarget {
    connection: Connection,
    settings: RunSettings,
    guidance: Guidance,
    /// Leaves the port alone until the first input, even in [`Target::prepare`].
    pub opens_late: bool,
    board: Option<Board>,
    /// An input that has run, and waits to be reported.
    settled: Option<(Vec<u8>, Answer<Report>)>,
    records: Option<Records>,
}

/// What is kept in an afl-fuzz instance's folder.
struct Records {
    evaluator: Evaluator,
    leads_path: PathBuf,
    leads: Option<File>,
    seen: HashSet<Behaviour>,
}

impl PiTarget {
    /// `instance` is the folder of the afl-fuzz that this target serves, if any.
    pub fn new(connection: Connection, settings: RunSettings, guidance: Guidance, instance: Option<PathBuf>) -> Self {
        let records = instance.map(|folder| Records {
            evaluator: Evaluator::new(Some(folder.join(score::FILE))),
            leads_path: folder.join(mutator::LEADS_FILE),
            leads: None,
            seen: HashSet::new(),
        });
        Self { connection, settings, guidance, opens_late: false, board: None, settled: None, records }
    }

    fn board(&mut self) -> Result<&mut Board> {
        Ok(match &mut self.board {
            Some(board) => board,
            closed => closed.insert(self.connection.open()?),
        })
    }

    fn run_on_board(&mut self, input: &[u8]) -> Result<Answer<Report>> {
        let settings = self.settings;
        let answer = self.board()?.run(settings, input)?;
        let link_bytes = self.board()?.traffic().bytes;
        if let Some(records) = &mut self.records {
            let run = Run::new(self.settings, input);
            let report = match &answer {
                Answer::Answered(report) => Some(report),
                Answer::Froze => None,
            };
            records.evaluator.link_bytes = link_bytes;
            records.evaluator.add(run, report)?;
            if let (Some(report), Observer::Behaviour) = (report, self.guidance.observer) {
                (records.note_leads(run, report))
                    .with_context(|| format!("cannot write {}", records.leads_path.display()))?;
            }
        }
        Ok(answer)
    }
}

impl Records {
    /// AFL++ learns that an input was new. This tells the mutator which of its words was.
    fn note_leads(&mut self, run: Run<'_>, report: &Report) -> std::io::Result<()> {
        let words: Vec<u32> = Behaviour::all(run, report)
            .filter_map(|(behaviour, word)| self.seen.insert(behaviour).then_some(word))
            .collect();
        let file = match &mut self.leads {
            Some(file) => file,
            unmade => {
                (self.leads_path.parent()).map_or(Ok(()), fs::create_dir_all)?;
                unmade.insert(File::create(&self.leads_path)?)
            }
        };
        file.write_all(&inputs::from_words(&words))
    }
}

impl Target for PiTarget {
    shim_target::without!(warming, late_loading, screening, checks, timeout, interrupts, distances, dictionary, shape);

    fn map_size(&self) -> usize {
        self.guidance.feedback.map_size(self.guidance.observer) + FINDING_MAP_BYTES
    }

    fn prepare(&mut self) -> Result<()> {
        if self.opens_late { Ok(()) } else { self.board().map(drop) }
    }

    fn prepare_comparing(&mut self) -> Result<()> {
        // The folder belongs to the main shim beside this one.
        self.records = None;
        Ok(())
    }

    fn settle(&mut self, input: &[u8]) -> Result<()> {
        let input = self.guidance.fit(input);
        let answer = self.run_on_board(&input)?;
        self.settled = Some((input, answer));
        Ok(())
    }

    fn runs_when_settling(&self) -> bool {
        true
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        let input = self.guidance.fit(input);
        let answer = match self.settled.take() {
            Some((settled, answer)) if settled == input => answer,
            _ => self.run_on_board(&input)?,
        };
        let run = Run::new(self.settings, &input);
        let (map, finding_map) = map.split_at_mut(self.map_size() - FINDING_MAP_BYTES);
        map[RAN_BYTE] = 1;
        let (kind, message) = match answer {
            Answer::Froze => (FREEZE, explain::FREEZE.to_owned()),
            Answer::Answered(report) => {
                let features = self.guidance.observer.features(run, &report);
                self.guidance.feedback.mark(&features, map);
                match report.breach {
                    Some(breach) => (BREACH, explain::breach(breach)),
                    None => return Ok(Outcome::Ok),
                }
            }
        };
        // Nothing says which instruction did it, so each input is a site of its own.
        let site = inputs::hash(run.words());
        mark_hash(site, &mut finding_map[..FINDING_MAP_BYTES]);
        Ok(Outcome::Crash(Box::new(Crash {
            kind,
            message,
            site,
            stack: Vec::new(),
            stubs: Vec::new(),
            related: Vec::new(),
        })))
    }

    fn run_comparing(
        &mut self,
        input: &[u8],
        map: &mut [u8],
        _sink: &mut dyn shim_target::ComparisonSink,
    ) -> anyhow::Result<shim_target::Outcome> {
        self.run(input, map)
    }
}
