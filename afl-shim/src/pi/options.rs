//! The board's options: flags, over variables, over defaults.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use pi_client::features::{Feedback, Observer};
use pi_client::{Connection, Guidance, Place};
use pi_protocol::{BASE_BAUD, BAUD_RATES, GUEST_CORES, OnFault, PAGE_BYTES, RunSettings, Start};
use shim_settings::{Variables, parse_switch};

const HEADING: &str = "Board options";

/// Everything that a target such as `pi:qemu` takes.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct BoardArgs {
    /// What counts as coverage: const, bit, value or behaviour [default: behaviour] [env: SHIM_OBSERVER]
    #[arg(long, value_parser = parse_observer, help_heading = HEADING)]
    observer: Option<Observer>,
    /// Keep an input for a new feature (map) or a new set of them (value) [default: map] [env: SHIM_FEEDBACK]
    #[arg(long, value_parser = parse_feedback, help_heading = HEADING)]
    feedback: Option<Feedback>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    link: LinkArgs,
}

/// Which inputs are made.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct InputArgs {
    /// Make the same inputs as another run with this number [env: SHIM_SEED]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    seed: Option<u32>,
    /// Give every input this length [default: as its seed; ours have 100] [env: SHIM_INPUT_LENGTH]
    #[arg(long, value_name = "BYTES", value_parser = parse_length, help_heading = HEADING)]
    input_length: Option<usize>,
}

/// How an input is run.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct RunArgs {
    /// What registers and memory start with: pattern or zero [default: pattern] [env: SHIM_START]
    #[arg(long, value_parser = parse_start, help_heading = HEADING)]
    start: Option<Start>,
    /// At a faulting instruction: skip or stop [default: skip] [env: SHIM_ON_FAULT]
    #[arg(long, value_parser = parse_on_fault, help_heading = HEADING)]
    on_fault: Option<OnFault>,
    /// The core that runs the inputs: 1, 2 or 3 [default: 1] [env: SHIM_CORE]
    #[arg(long, value_parser = parse_core, help_heading = HEADING)]
    core: Option<u8>,
    /// Record each input and its result on the board's SD card [env: SHIM_SD_LOG]
    #[arg(long, value_name = "BOOL", value_parser = parse_switch, help_heading = HEADING)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    sd_log: Option<bool>,
}

/// How the board is reached.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct LinkArgs {
    /// The image that pi:qemu boots [default: from `cargo xtask firmware`] [env: SHIM_KERNEL]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    kernel: Option<PathBuf>,
    /// The image in pi:qemu's SD slot [env: SHIM_CARD]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    card: Option<PathBuf>,
    /// The serial port of a Pico that can cycle the board's power [env: SHIM_REBOOTER]
    #[arg(long, value_name = "DEVICE", help_heading = HEADING)]
    rebooter: Option<PathBuf>,
    /// The fastest rate to try [default: 3000000] [env: SHIM_BAUD]
    #[arg(long, value_name = "RATE", value_parser = parse_baud, help_heading = HEADING)]
    baud: Option<u32>,
    /// How long to wait for you to restart a silent board [default: 60] [env: SHIM_RESTART_WAIT]
    #[arg(long, value_name = "SECONDS", help_heading = HEADING)]
    restart_wait: Option<u32>,
}

/// The board of a `pi` command.
#[derive(clap::Args)]
pub struct BoardName {
    /// pi:qemu, or a serial port such as pi:/dev/ttyACM0 [env: SHIM_TARGET]
    board: Option<String>,
    #[command(flatten)]
    link: LinkArgs,
}

impl BoardName {
    pub fn resolve(&self, variables: &Variables) -> Result<Connection> {
        let name = variables.or_text(self.board.clone(), &["SHIM_TARGET"]);
        let name = name.context("no board: name one, such as pi:qemu or pi:/dev/ttyACM0")?;
        self.link.resolve(Place::parse(&name)?, variables)
    }
}

impl LinkArgs {
    pub fn resolve(&self, place: Place, variables: &Variables) -> Result<Connection> {
        let mut connection = Connection::new(place);
        connection.emulator.kernel = variables.or_text(self.kernel.clone(), &["SHIM_KERNEL"]);
        connection.emulator.card = variables.or_text(self.card.clone(), &["SHIM_CARD"]);
        connection.rebooter = variables.or_text(self.rebooter.clone(), &["SHIM_REBOOTER"]);
        if let Some(baud) = variables.or_converted(self.baud, &["SHIM_BAUD"], parse_baud)? {
            connection.fastest_baud = baud;
        }
        if let Some(seconds) = variables.or_parsed(self.restart_wait, &["SHIM_RESTART_WAIT"])? {
            connection.restart_wait = Duration::from_secs(seconds.into());
        }
        Ok(connection)
    }
}

impl RunArgs {
    pub fn resolve(&self, variables: &Variables) -> Result<RunSettings> {
        let default = RunSettings::default();
        Ok(RunSettings {
            start: variables.or_converted(self.start, &["SHIM_START"], parse_start)?.unwrap_or_default(),
            on_fault: variables.or_converted(self.on_fault, &["SHIM_ON_FAULT"], parse_on_fault)?.unwrap_or_default(),
            core: variables.or_converted(self.core, &["SHIM_CORE"], parse_core)?.unwrap_or(default.core),
            log: variables.or_switch(self.sd_log, &["SHIM_SD_LOG"])?,
        })
    }
}

impl InputArgs {
    pub fn seed(&self, variables: &Variables) -> Result<Option<u32>> {
        variables.or_parsed(self.seed, &["SHIM_SEED"])
    }

    pub fn length(&self, variables: &Variables) -> Result<Option<usize>> {
        variables.or_converted(self.input_length, &["SHIM_INPUT_LENGTH"], parse_length)
    }
}

/// A board as a target, once every source has had its say.
#[derive(Clone)]
pub struct BoardSettings {
    pub connection: Connection,
    pub run: RunSettings,
    pub guidance: Guidance,
    pub seed: Option<u32>,
}

impl BoardArgs {
    pub fn resolve(&self, place: Place, variables: &Variables) -> Result<BoardSettings> {
        Ok(BoardSettings {
            connection: self.link.resolve(place, variables)?,
            run: self.run.resolve(variables)?,
            guidance: Guidance {
                observer: (variables.or_converted(self.observer, &["SHIM_OBSERVER"], parse_observer)?)
                    .unwrap_or_default(),
                feedback: (variables.or_converted(self.feedback, &["SHIM_FEEDBACK"], parse_feedback)?)
                    .unwrap_or_default(),
                input_length: self.inputs.length(variables)?,
            },
            seed: self.inputs.seed(variables)?,
        })
    }
}

impl BoardSettings {
    pub fn defaults(place: Place) -> Self {
        Self {
            connection: Connection::new(place),
            run: RunSettings::default(),
            guidance: Guidance::default(),
            seed: None,
        }
    }

    /// Each option by the name of its flag; empty if it is not set. Paths hold from any folder.
    pub fn named(&self) -> Vec<(&'static str, OsString)> {
        fn text(value: Option<impl Display>) -> OsString {
            value.map(|value| value.to_string()).unwrap_or_default().into()
        }
        let path = |path: &Option<PathBuf>| path.as_deref().map(absolute).unwrap_or_default().into();
        let Self { connection, run, guidance, seed } = self;
        vec![
            ("observer", guidance.observer.name().into()),
            ("feedback", guidance.feedback.name().into()),
            ("seed", text(*seed)),
            ("input-length", text(guidance.input_length)),
            ("start", run.start.name().into()),
            ("on-fault", run.on_fault.name().into()),
            ("core", text(Some(run.core))),
            ("sd-log", text(Some(run.log))),
            ("kernel", path(&connection.emulator.kernel)),
            ("card", path(&connection.emulator.card)),
            ("rebooter", path(&connection.rebooter)),
            ("baud", text(Some(connection.fastest_baud))),
            ("restart-wait", text(Some(connection.restart_wait.as_secs()))),
        ]
    }
}

pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

fn one_of<T: Copy>(text: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    let names: Vec<_> = all.iter().map(|&choice| name(choice)).collect();
    let found = all.iter().find(|&&choice| name(choice).eq_ignore_ascii_case(text));
    found.copied().with_context(|| format!("expected {}", names.join(" or ")))
}

fn within<T: FromStr + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
}

fn parse_observer(text: &str) -> Result<Observer> {
    one_of(&text.to_lowercase().replace("behavior", "behaviour"), &Observer::ALL, Observer::name)
}

fn parse_feedback(text: &str) -> Result<Feedback> {
    one_of(text, &Feedback::ALL, Feedback::name)
}

fn parse_start(text: &str) -> Result<Start> {
    one_of(text, &Start::ALL, Start::name)
}

fn parse_on_fault(text: &str) -> Result<OnFault> {
    one_of(text, &OnFault::ALL, OnFault::name)
}

pub fn parse_core(text: &str) -> Result<u8> {
    within(text, GUEST_CORES)
}

fn parse_length(text: &str) -> Result<usize> {
    within(text, 4..=PAGE_BYTES)
}

fn parse_baud(text: &str) -> Result<u32> {
    within(text, BASE_BAUD..=BAUD_RATES[0])
}
