//! The board's options: flags, over variables, over defaults.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Command, FromArgMatches};
use pi_client::features::{Feedback, Observer};
use pi_client::{Connection, Guidance, Place};
use pi_protocol::{BASE_BAUD, BAUD_RATES, GUEST_CORES, OnFault, PAGE_BYTES, RunSettings, Start};
use serde::{Deserialize, Serialize};
use shim_settings::{Declaration, Flags, Named, Switch, Variables, parse_within, value_type};

const HEADING: &str = "Board options";

/// Everything that a target such as `pi:qemu` takes.
#[derive(clap::Args, Clone, Debug)]
pub struct BoardFlags {
    #[command(flatten)]
    guidance: Flags<GuidanceFlags>,
    #[command(flatten)]
    inputs: Flags<InputFlags>,
    #[command(flatten)]
    run: Flags<RunFlags>,
    #[command(flatten)]
    link: Flags<LinkFlags>,
}

/// Which inputs a campaign keeps.
#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GuidanceFlags {
    /// What counts as coverage: const, bit, value or behaviour [default: behaviour]
    #[arg(long, help_heading = HEADING)]
    observer: Option<ObserverName>,
    /// Keep an input for a new feature (map) or a new set of them (value) [default: map]
    #[arg(long, help_heading = HEADING)]
    feedback: Option<FeedbackName>,
}

/// Which inputs are made.
#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputFlags {
    /// Make the same inputs as another run with this number
    #[arg(long, value_name = "N", help_heading = HEADING)]
    seed: Option<Number>,
    /// Give every input this length [default: as its seed; ours have 100]
    #[arg(long, value_name = "BYTES", help_heading = HEADING)]
    input_length: Option<Length>,
}

/// How an input is run.
#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunFlags {
    /// What registers and memory start with: pattern or zero [default: pattern]
    #[arg(long, help_heading = HEADING)]
    start: Option<StartName>,
    /// At a faulting instruction: skip or stop [default: skip]
    #[arg(long, help_heading = HEADING)]
    on_fault: Option<OnFaultName>,
    /// The core that runs the inputs: 1, 2 or 3 [default: 1]
    #[arg(long, help_heading = HEADING)]
    core: Option<Core>,
    /// Record each input and its result on the board's SD card
    #[arg(long, value_name = "BOOL", help_heading = HEADING)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    sd_log: Option<Switch>,
}

/// How the board is reached.
#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkFlags {
    /// The image that pi:qemu boots [default: from `cargo xtask firmware`]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    kernel: Option<PathBuf>,
    /// The image in pi:qemu's SD slot
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    card: Option<PathBuf>,
    /// The serial port of a Pico that can cycle the board's power
    #[arg(long, value_name = "DEVICE", help_heading = HEADING)]
    rebooter: Option<PathBuf>,
    /// The fastest rate to try [default: 3000000]
    #[arg(long, value_name = "RATE", help_heading = HEADING)]
    baud: Option<Baud>,
    /// How long to wait for you to restart a silent board [default: 60]
    #[arg(long, value_name = "SECONDS", help_heading = HEADING)]
    restart_wait: Option<Number>,
}

/// The board of a `pi` command.
#[derive(clap::Args)]
pub struct BoardName {
    /// pi:qemu, or a serial port such as pi:/dev/ttyACM0 [env: SHIM_TARGET]
    board: Option<String>,
    #[command(flatten)]
    link: Flags<LinkFlags>,
}

value_type!(
    ObserverName(Observer),
    |text| one_of(&text.replace("behavior", "behaviour"), &Observer::ALL, Observer::name),
    Observer::name
);
value_type!(FeedbackName(Feedback), |text| one_of(text, &Feedback::ALL, Feedback::name), Feedback::name);
value_type!(StartName(Start), |text| one_of(text, &Start::ALL, Start::name), Start::name);
value_type!(OnFaultName(OnFault), |text| one_of(text, &OnFault::ALL, OnFault::name), OnFault::name);
value_type!(Core(u8), |text| parse_within(text, NUMBER, GUEST_CORES));
value_type!(Length(usize), |text| parse_within(text, NUMBER, 4..=PAGE_BYTES));
value_type!(Baud(u32), |text| parse_within(text, NUMBER, BASE_BAUD..=BAUD_RATES[0]));
value_type!(Number(u32), |text| parse_within(text, NUMBER, 0..=u32::MAX));

const NUMBER: &str = "a whole number";

impl BoardName {
    pub fn resolve(&self, variables: &Variables) -> Result<Connection> {
        let name = self.board.as_ref().or(variables.get("SHIM_TARGET").map(|setting| &setting.value));
        let name = name.context("no board: name one, such as pi:qemu or pi:/dev/ttyACM0")?;
        Ok(self.link.resolve(variables)?.connection(Place::parse(name)?))
    }
}

impl LinkFlags {
    /// Paths hold from any folder.
    pub fn of(connection: &Connection) -> Result<Self> {
        let path = |path: &Option<PathBuf>| path.as_deref().map(absolute);
        Ok(Self {
            kernel: path(&connection.emulator.kernel),
            card: path(&connection.emulator.card),
            rebooter: path(&connection.rebooter),
            baud: Some(Baud(connection.fastest_baud)),
            restart_wait: Some(Number(connection.restart_wait.as_secs().try_into()?)),
        })
    }

    /// The variables, over the link that a campaign had. A replay writes no log, so it gets no card.
    pub fn for_replay(self, variables: &Variables) -> Result<Self> {
        let no_flags = Flags::<Self>::augment_args(Command::new("replay")).try_get_matches_from(["replay"])?;
        let set = Flags::<Self>::from_arg_matches(&no_flags)?.resolve(variables)?;
        let kernel = set.kernel.or(self.kernel.clone());
        if let Some(gone) = self.kernel.filter(|path| kernel.as_ref() == Some(path) && !path.exists()) {
            bail!("the campaign's kernel, {}, is gone: name one with SHIM_KERNEL", gone.display());
        }
        Ok(Self {
            kernel,
            card: None,
            // Without a rebooter that has been unplugged since, the board's watchdog or the user restarts it.
            rebooter: set.rebooter.or(self.rebooter.filter(|port| port.exists())),
            baud: set.baud.or(self.baud),
            restart_wait: set.restart_wait.or(self.restart_wait),
        })
    }

    pub fn connection(self, place: Place) -> Connection {
        let mut connection = Connection::new(place);
        (connection.emulator.kernel, connection.emulator.card) = (self.kernel, self.card);
        connection.rebooter = self.rebooter;
        if let Some(Baud(baud)) = self.baud {
            connection.fastest_baud = baud;
        }
        if let Some(Number(seconds)) = self.restart_wait {
            connection.restart_wait = Duration::from_secs(seconds.into());
        }
        connection
    }
}

impl RunFlags {
    pub fn settings(self) -> RunSettings {
        let default = RunSettings::default();
        RunSettings {
            start: self.start.map_or(default.start, |name| name.0),
            on_fault: self.on_fault.map_or(default.on_fault, |name| name.0),
            core: self.core.map_or(default.core, |core| core.0),
            log: Switch::is_on(self.sd_log),
        }
    }
}

impl InputFlags {
    pub fn seed(&self) -> Option<u32> {
        self.seed.map(|seed| seed.0)
    }

    pub fn length(&self) -> Option<usize> {
        self.input_length.map(|length| length.0)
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

impl BoardFlags {
    pub fn declarations() -> Vec<Declaration> {
        let (guidance, inputs) = (Declaration::all_of::<GuidanceFlags>(), Declaration::all_of::<InputFlags>());
        [guidance, inputs, Declaration::all_of::<RunFlags>(), Declaration::all_of::<LinkFlags>()].concat()
    }

    pub fn are_given(&self) -> bool {
        self.guidance.are_given() || self.inputs.are_given() || self.run.are_given() || self.link.are_given()
    }

    pub fn resolve(&self, place: Place, variables: &Variables) -> Result<BoardSettings> {
        let (guidance, inputs) = (self.guidance.resolve(variables)?, self.inputs.resolve(variables)?);
        let settings = BoardSettings {
            connection: self.link.resolve(variables)?.connection(place),
            run: self.run.resolve(variables)?.settings(),
            guidance: Guidance {
                observer: guidance.observer.map(|name| name.0).unwrap_or_default(),
                feedback: guidance.feedback.map(|name| name.0).unwrap_or_default(),
                input_length: inputs.length(),
            },
            seed: inputs.seed(),
        };
        settings.try_named()?;
        Ok(settings)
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

    pub fn absolute_place(&self) -> Place {
        match &self.connection.place {
            Place::Device(path) => Place::Device(absolute(path)),
            Place::Qemu => Place::Qemu,
        }
    }

    /// Every option. Paths hold from any folder.
    pub fn named(&self) -> Vec<Named> {
        self.try_named().expect("its paths were found to be text when they were read")
    }

    fn try_named(&self) -> Result<Vec<Named>> {
        let Self { connection, run, guidance, seed } = self;
        let named = [
            Named::all_of(&GuidanceFlags {
                observer: Some(ObserverName(guidance.observer)),
                feedback: Some(FeedbackName(guidance.feedback)),
            })?,
            Named::all_of(&InputFlags { seed: seed.map(Number), input_length: guidance.input_length.map(Length) })?,
            Named::all_of(&RunFlags {
                start: Some(StartName(run.start)),
                on_fault: Some(OnFaultName(run.on_fault)),
                core: Some(Core(run.core)),
                sd_log: Some(Switch(run.log)),
            })?,
            Named::all_of(&LinkFlags::of(connection)?)?,
        ];
        Ok(named.concat())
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
