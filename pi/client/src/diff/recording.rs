//! What a corpus did on one target: a line of JSON for the settings, then one for each input.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pi_protocol::{OnFault, Payload, Report, Run, RunSettings, Start};
use serde::{Deserialize, Serialize};

use crate::{Answer, inputs};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Heading {
    format: u32,
    target: String,
    real_board: bool,
    start: String,
    on_fault: String,
    core: u8,
}

#[derive(Serialize, Deserialize)]
struct Line {
    name: String,
    input: String,
    /// The encoded report in hex, `freeze`, or nothing if the runs disagreed.
    result: Option<String>,
}

/// Where and how a recording was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub target: String,
    pub real_board: bool,
    pub settings: RunSettings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub name: String,
    pub words: Vec<u32>,
    /// `None` if it was not repeatable.
    pub answer: Option<Answer<Report>>,
}

pub struct Writer<W> {
    out: W,
    start: Start,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, origin: &Origin) -> Result<Self> {
        let RunSettings { start, on_fault, core, .. } = origin.settings;
        let heading = Heading {
            format: FORMAT,
            target: origin.target.clone(),
            real_board: origin.real_board,
            start: start.name().into(),
            on_fault: on_fault.name().into(),
            core,
        };
        out.write_all((serde_json::to_string(&heading)? + "\n").as_bytes())?;
        Ok(Self { out, start })
    }

    pub fn write(&mut self, recorded: &Recorded) -> Result<()> {
        let result = recorded.answer.as_ref().map(|answer| match answer {
            Answer::Froze => "freeze".to_owned(),
            Answer::Answered(report) => {
                let mut bytes = Payload::new();
                report.encode(self.start, &mut bytes);
                inputs::to_hex(&bytes)
            }
        });
        let line =
            Line { name: recorded.name.clone(), input: inputs::to_hex(&inputs::from_words(&recorded.words)), result };
        Ok(self.out.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?)
    }
}

pub fn read(path: &Path) -> Result<(Origin, impl Iterator<Item = Result<Recorded>> + use<>)> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    let mut lines = (1..).zip(BufReader::new(file).lines());
    let first = lines.next().and_then(|(_, line)| line.ok()).unwrap_or_default();
    let origin = origin(first.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{name} is not a recording from `pi diff`"))?;
    let settings = origin.settings;
    let lines = lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    let recorded = lines.map(move |(number, line)| {
        (line.map_err(Into::into).and_then(|line| recorded(&line, settings)))
            .with_context(|| format!("{name}, line {number}"))
    });
    Ok((origin, recorded))
}

fn origin(line: &str) -> Result<Origin> {
    let value: serde_json::Value = serde_json::from_str(line)?;
    let format = value["format"].as_u64().context("it gives no format")?;
    ensure!(format == u64::from(FORMAT), "its format, {format}, needs a newer afl-shim");
    let heading: Heading = serde_json::from_value(value)?;
    ensure!(pi_protocol::GUEST_CORES.contains(&heading.core), "there is no core {}", heading.core);
    let settings = RunSettings {
        start: Start::ALL.into_iter().find(|start| start.name() == heading.start).context("unknown start")?,
        on_fault: OnFault::ALL
            .into_iter()
            .find(|choice| choice.name() == heading.on_fault)
            .context("unknown on_fault")?,
        core: heading.core,
        log: false,
    };
    Ok(Origin { target: heading.target, real_board: heading.real_board, settings })
}

fn recorded(line: &str, settings: RunSettings) -> Result<Recorded> {
    let line: Line = serde_json::from_str(line)?;
    let answer = |result: String| -> Result<_> {
        if result == "freeze" {
            return Ok(Answer::Froze);
        }
        Report::decode(settings.start, &inputs::from_hex(&result)?)
            .map(Answer::Answered)
            .context("the result is damaged")
    };
    let words = Run::new(settings, &inputs::from_hex(&line.input)?).words().collect();
    Ok(Recorded { name: line.name, words, answer: line.result.map(answer).transpose()? })
}
