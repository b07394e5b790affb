//! The evaluator: scores a run of inputs by the same measures, whatever observer guided it.

use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pi_protocol::{Report, Run};

use crate::features::{Behaviour, VALUE_FEATURES, changed_bits};

/// Where the shim keeps the score, below an afl-fuzz instance's folder.
pub const FILE: &str = "shim/score.csv";

const INPUTS_PER_ROW: u64 = 100;
const COLUMNS: [&str; 5] = ["inputs", "bits", "mean_bits", "behaviours", "mean_behaviours"];

/// The score after some number of inputs. A total counts what any input reached; a mean, what each did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub inputs: u64,
    pub bits: u64,
    pub mean_bits: f64,
    pub behaviours: u64,
    pub mean_behaviours: f64,
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} inputs: bits {} of {VALUE_FEATURES} (mean {:.1}), behaviours {} (mean {:.1})",
            self.inputs, self.bits, self.mean_bits, self.behaviours, self.mean_behaviours
        )
    }
}

impl Row {
    /// Takes a line of the CSV, with the columns in their order. Later columns are passed over.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(',').map(|field| field.trim().trim_matches('"'));
        let mean = |field: &str| field.parse().ok().filter(|mean: &f64| mean.is_finite());
        Some(Self {
            inputs: fields.next()?.parse().ok()?,
            bits: fields.next()?.parse().ok()?,
            mean_bits: mean(fields.next()?)?,
            behaviours: fields.next()?.parse().ok()?,
            mean_behaviours: mean(fields.next()?)?,
        })
    }
}

#[derive(Default)]
pub struct Evaluator {
    inputs: u64,
    bits: HashSet<usize>,
    behaviours: HashSet<Behaviour>,
    bit_sum: u64,
    behaviour_sum: u64,
    /// All that has crossed the link so far, for the CSV's last column. The caller keeps it up to date.
    pub link_bytes: u64,
    csv_path: Option<PathBuf>,
    csv: Option<File>,
}

impl Evaluator {
    /// The file is made with the first row. One that is there already is renamed, not lost.
    pub fn new(csv_path: Option<PathBuf>) -> Self {
        Self { csv_path, ..Self::default() }
    }

    /// Counts one run on the board; a freeze has no report. Gives a row for every 100.
    pub fn add(&mut self, run: Run<'_>, report: Option<&Report>) -> Result<Option<Row>> {
        self.inputs += 1;
        if let Some(report) = report {
            for bit in changed_bits(run.settings.start.state(), report) {
                self.bits.insert(bit);
                self.bit_sum += 1;
            }
            let own: HashSet<_> = Behaviour::all(run, report).map(|(seen, _)| seen).collect();
            self.behaviour_sum += own.len() as u64;
            self.behaviours.extend(own);
        }
        (self.inputs.is_multiple_of(INPUTS_PER_ROW)).then(|| self.write_row()).transpose()
    }

    /// Gives the last row, unless [`Evaluator::add`] just did.
    pub fn finish(mut self) -> Result<Option<Row>> {
        (!self.inputs.is_multiple_of(INPUTS_PER_ROW)).then(|| self.write_row()).transpose()
    }

    fn write_row(&mut self) -> Result<Row> {
        let row = Row {
            inputs: self.inputs,
            bits: self.bits.len() as u64,
            mean_bits: self.bit_sum as f64 / self.inputs as f64,
            behaviours: self.behaviours.len() as u64,
            mean_behaviours: self.behaviour_sum as f64 / self.inputs as f64,
        };
        let Some(path) = &self.csv_path else {
            return Ok(row);
        };
        let line = format!(
            "{},{},{:.2},{},{:.2},{:.1}\n",
            row.inputs,
            row.bits,
            row.mean_bits,
            row.behaviours,
            row.mean_behaviours,
            self.link_bytes as f64 / self.inputs as f64
        );
        let file = self.csv.take().map_or_else(|| create_csv(path), Ok);
        file.and_then(|file| self.csv.insert(file).write_all(line.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(row)
    }
}

fn create_csv(path: &Path) -> std::io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut older = (1..).map(|number| path.with_extension(format!("{number}.csv")));
    if path.is_file()
        && let Some(free) = older.find(|name| !name.exists())
    {
        fs::rename(path, free)?;
    }
    let mut file = File::create(path)?;
    writeln!(file, "{},mean_link_bytes", COLUMNS.join(","))?;
    Ok(file)
}

pub fn read_csv(path: &Path) -> Result<Vec<Row>> {
    let name = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let heading = lines.next().map(|(_, line)| line.replace(['"', ' '], ""));
    let columns = COLUMNS.join(",");
    ensure!(
        heading.is_some_and(|heading| heading.starts_with(&columns)),
        "{name} is not a score: its first line should be {columns}"
    );
    let rows: Vec<Row> = lines
        .filter(|(_, line)| !line.trim_matches([',', ' ']).is_empty())
        .map(|(number, line)| Row::parse(line).with_context(|| format!("{name}, line {number}: expected five numbers")))
        .collect::<Result<_>>()?;
    ensure!(!rows.is_empty(), "{name} has no rows");
    Ok(rows)
}
