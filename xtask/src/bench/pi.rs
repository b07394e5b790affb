//! The Raspberry Pi 4's figures, in QEMU. All but the sweep's count inputs or bytes, so load does not move them.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use pi_protocol::BAUD_RATES;
use test_support::{Afl, Scratch};
use xshell::{Shell, cmd};

use super::{Settings, build_binaries, median, print_table};
use crate::{firmware, tools};

/// X0 to X30, SP and PC; NZCV and DAIF; the vector registers; the scratch page's digest.
const WHOLE_STATE_BYTES: f64 = (33 * 8 + 1 + 32 * 16 + 8) as f64;

/// A million words, spread over every operation.
const SPREAD: (&str, f64) = ("001803ff=00000020", (1 << 20) as f64);

struct Lab<'a> {
    shell: &'a Shell,
    shim: PathBuf,
    folder: Scratch,
}

impl<'a> Lab<'a> {
    fn new(shell: &'a Shell) -> Result<Self> {
        firmware::get_for_tests(shell)?;
        tools::apt::install(shell, &[tools::DEBIAN_AFL])?;
        Ok(Self { shell, shim: build_binaries(shell)?.join("afl-shim"), folder: Scratch::default() })
    }

    /// Gives all that it printed.
    fn afl_shim(&self, arguments: &str) -> Result<String> {
        let (shim, arguments) = (&self.shim, arguments.split(' '));
        let _inside = self.shell.push_dir(&self.folder);
        let output = cmd!(self.shell, "{shim} {arguments...}").env("SHIM_AFL_DIR", Afl::Debian.folder()).output()?;
        Ok(String::from_utf8([output.stderr, output.stdout].concat())?)
    }

    /// The bits, their mean, the behaviours and their mean. With no observer the inputs are random.
    fn score(&self, observer: Option<&str>, seed: u32, inputs: u32) -> Result<Vec<f64>> {
        let options = format!("pi:qemu --seed {seed} --input-length 100");
        let printed = self.afl_shim(&match observer {
            Some(name) => format!("fuzz {options} --observer {name} -o {name}-{seed} -- -E {inputs}"),
            None => format!("pi blind {options} -n {inputs}"),
        })?;
        let numbers = numbers_after(&printed, &format!("{inputs} inputs: bits"))?;
        Ok([0, 2, 3, 4].map(|index| numbers[index]).into())
    }

    fn seconds(&self, arguments: &str) -> Result<f64> {
        let started = Instant::now();
        self.afl_shim(arguments).map(|_| started.elapsed().as_secs_f64())
    }
}

fn numbers_after(printed: &str, start: &str) -> Result<Vec<f64>> {
    let line = printed
        .lines()
        .find_map(|line| line.strip_prefix(start))
        .with_context(|| format!("no `{start}` in {printed}"))?;
    Ok(line.split([' ', ')']).filter_map(|word| word.parse().ok()).collect())
}

fn row(name: impl ToString, figures: impl IntoIterator<Item = f64>) -> Vec<String> {
    std::iter::once(name.to_string())
        .chain(figures.into_iter().map(|figure| ((figure * 10.0).round() / 10.0).to_string()))
        .collect()
}

fn table(heading: &[&str], rows: &[Vec<String>]) {
    print_table(&Vec::from_iter(heading.iter().map(ToString::to_string)), rows);
}

pub fn observers(shell: &Shell, _: &Settings) -> Result<()> {
    let lab = Lab::new(shell)?;
    let observers = [None, Some("const"), Some("bit"), Some("value"), Some("behaviour")];
    let rows = observers.map(|observer| Ok(row(observer.unwrap_or("blind"), lab.score(observer, 1, 2000)?)));
    table(
        &["Inputs from", "Bits of 1,865", "Mean", "Behaviours", "Mean"],
        &rows.into_iter().collect::<Result<Vec<_>>>()?,
    );
    Ok(())
}

/// `--only SEED` runs a part.
pub fn guidance(shell: &Shell, settings: &Settings) -> Result<()> {
    let lab = Lab::new(shell)?;
    let (mut rows, mut guided, mut blind) = (Vec::new(), Vec::new(), Vec::new());
    for seed in (1..=5).filter(|seed| settings.includes(&seed.to_string())) {
        let pair = [lab.score(Some("behaviour"), seed, 25_000)?[2], lab.score(None, seed, 100_000)?[2]];
        guided.push(pair[0]);
        blind.push(pair[1]);
        rows.push(row(seed, pair));
    }
    rows.extend((!rows.is_empty()).then(|| row("Median", [median(guided), median(blind)])));
    table(&["Seed", "Guided, 25,000 inputs", "Blind, 100,000 inputs"], &rows);
    Ok(())
}

pub fn wire(shell: &Shell, _: &Settings) -> Result<()> {
    let lab = Lab::new(shell)?;
    let blind = numbers_after(&lab.afl_shim("pi blind pi:qemu --seed 1 -n 2000")?, "Bytes for each input:")?;
    let mut rows =
        vec![("Whole states, unframed".to_owned(), 100.0 + 2.0 * WHOLE_STATE_BYTES), ("Blind".to_owned(), blind[0])];
    for observer in ["bit", "behaviour"] {
        lab.score(Some(observer), 1, 2000)?;
        let score = shell.read_file(lab.folder.join(format!("{observer}-1/default/shim/score.csv")))?;
        let last = score.lines().find(|line| line.starts_with("2000,")).and_then(|line| line.rsplit(',').next());
        rows.push((format!("`{observer}`"), last.context("the score is cut short")?.parse()?));
    }
    // A byte takes ten bits, and the two directions take turns.
    let rates = |bytes: f64| BAUD_RATES.into_iter().rev().map(move |baud| (f64::from(baud) / 10.0 / bytes).round());
    let rows: Vec<_> =
        rows.into_iter().map(|(name, bytes)| row(name, [bytes].into_iter().chain(rates(bytes)))).collect();
    let heading = ["Inputs".to_owned(), "Bytes each".to_owned()].into_iter();
    print_table(&Vec::from_iter(heading.chain(BAUD_RATES.iter().rev().map(|baud| format!("/s at {baud}")))), &rows);
    Ok(())
}

pub fn sweep(shell: &Shell, settings: &Settings) -> Result<()> {
    let lab = Lab::new(shell)?;
    let (mut alone, mut swept) = (Vec::new(), Vec::new());
    for run in 0..settings.runs {
        alone.push(20_000.0 / lab.seconds("pi blind pi:qemu --seed 1 --input-length 4 -n 20000")?);
        swept.push(SPREAD.1 / lab.seconds(&format!("pi sweep pi:qemu --mask {} -o {run}.json", SPREAD.0))?);
    }
    let (alone, swept) = (median(alone), median(swept));
    table(&["", "One at a time", "Sweep", "Ratio"], &[row("Words/s", [alone.round(), swept.round(), swept / alone])]);
    Ok(())
}
