//! From the user's options to a [`Board`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use pi_protocol::BAUD_RATES;

use crate::emulator::{self, Emulator};
use crate::{Board, Notify, PowerSwitch, Rebooter, Recovery, Serial};

/// An emulator starts in a tenth of a second, unless the host is very busy.
const EMULATOR_BOOT_TIME: Duration = Duration::from_secs(7);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// An emulator of our own, which ends when the [`Board`] is dropped.
    Qemu,
    Device(PathBuf),
}

impl Place {
    /// What starts the name of a board.
    pub const PREFIX: &str = "pi:";

    /// Takes `pi:qemu` or `pi:DEVICE`.
    pub fn parse(name: &str) -> Result<Self> {
        let place = name.strip_prefix(Self::PREFIX).unwrap_or_default();
        ensure!(!place.is_empty(), "`{name}` does not name a board: use pi:qemu, or a port such as pi:/dev/ttyACM0");
        Ok(match place {
            "qemu" => Self::Qemu,
            path => Self::Device(path.into()),
        })
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Qemu => write!(out, "{}qemu", Self::PREFIX),
            Self::Device(path) => write!(out, "{}{}", Self::PREFIX, path.display()),
        }
    }
}

/// How to reach a board.
#[derive(Clone)]
pub struct Connection {
    pub place: Place,
    pub emulator: emulator::Setup,
    /// How much longer than usual a real board may take to answer at first.
    pub boot_time: Duration,
    pub fastest_baud: u32,
    /// The port of a Pico that can cycle the power of a real board.
    pub rebooter: Option<PathBuf>,
    pub restart_wait: Duration,
    pub suspects: Option<PathBuf>,
    pub notify: Notify,
}

impl Connection {
    pub fn new(place: Place) -> Self {
        Self {
            place,
            emulator: emulator::Setup::default(),
            boot_time: Duration::ZERO,
            fastest_baud: BAUD_RATES[0],
            rebooter: None,
            restart_wait: Duration::from_secs(60),
            suspects: None,
            notify: Arc::new(|text| tracing::warn!("{text}")),
        }
    }

    pub fn open(&self) -> Result<Board> {
        let (port, boot_time, switch): (_, _, Option<Box<dyn PowerSwitch>>) = match &self.place {
            Place::Device(path) => {
                let rebooter = |port: &PathBuf| Box::new(Rebooter::new(Box::new(Serial::new(port)))) as _;
                (path.clone(), self.boot_time, self.rebooter.as_ref().map(rebooter))
            }
            Place::Qemu => {
                let emulator = Emulator::start(&self.emulator)?;
                (emulator.port(), EMULATOR_BOOT_TIME, Some(Box::new(emulator)))
            }
        };
        let recovery = Recovery {
            switch,
            restart_wait: self.restart_wait,
            suspects: self.suspects.clone(),
            notify: self.notify.clone(),
        };
        Board::connect(Box::new(Serial::new(&port)), self.fastest_baud, boot_time, recovery)
    }
}
