//! A board that is asked for work, and brought back when it falls silent.
//!
//! Silence alone blames nothing, since it may be the link's. A request is blamed only when the
//! board had to restart after it, then answered a harmless input, and then had to restart again.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail, ensure};
use pi_protocol::sweep::{Verdict, Words, decode_runs};
use pi_protocol::{Greeting, LogStatus, Reply, Report, Request, Run, RunSettings, WATCHDOG_MILLIS};

use crate::link::{Failure, Link, PATIENCE};
use crate::{Traffic, Wire, inputs};

/// From power to a greeting, with room for a slow card.
pub const BOOT_TIME: Duration = Duration::from_secs(15);
const POWER_CYCLES: u32 = 3;
/// How long an unplugged adapter may take to come back.
const REPLUG_TIME: Duration = Duration::from_secs(15);
/// How often one request may fail, with the board found again each time.
const ATTEMPTS: u32 = 8;
/// Finding the log file on a card takes this long at worst.
const CARD_TIME: Duration = Duration::from_secs(3);
/// A busy emulator's time for one word of a sweep.
const WORD_TIME: Duration = Duration::from_micros(50);
/// `nop`
const HARMLESS_INPUT: [u8; 4] = 0xd503_201f_u32.to_le_bytes();

const SILENT_BOARD_ADVICE: &str = "Check that the board has power and boots our kernel8.img, and \
    that the adapter's ground, RX and TX go to pins 6, 8 and 10 (docs/pi-board.md has a checklist)";

/// Something that restarts the board from outside.
pub trait PowerSwitch: Send {
    /// Fails if the switch could not be worked, so that this is known before it is needed.
    fn check(&mut self) -> Result<()>;

    fn cycle(&mut self) -> Result<()>;
}

/// Tells the user something that must not wait for the end.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// What may be done about a silent board.
pub struct Recovery {
    pub switch: Option<Box<dyn PowerSwitch>>,
    /// With no switch, how long the user has to restart the board.
    pub restart_wait: Duration,
    /// Where an input stays if the board is lost before that input is cleared or blamed.
    pub suspects: Option<PathBuf>,
    pub notify: Notify,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    Answered(T),
    /// The request silenced the board twice. The board is back.
    Froze,
}

impl<T> Answer<T> {
    /// For callers to whom a freeze is a failure.
    pub fn required(self) -> Result<T> {
        match self {
            Self::Answered(answer) => Ok(answer),
            Self::Froze => bail!("the input froze the board, and did so again after a restart"),
        }
    }
}

pub struct Board {
    link: Link,
    recovery: Recovery,
    greeting: Greeting,
    /// The last one, so that only a change is told.
    log_status: Option<LogStatus>,
}

impl Board {
    /// Greets the board, which has `boot_time` more than usual to answer.
    pub fn connect(
        wire: Box<dyn Wire>,
        fastest_baud: u32,
        boot_time: Duration,
        mut recovery: Recovery,
    ) -> Result<Self> {
        if let Some(switch) = &mut recovery.switch {
            switch.check()?;
        }
        let mut link = Link::new(wire, fastest_baud);
        link.channel.wire.acquire()?;
        let greeting = match link.connect(PATIENCE + boot_time) {
            Ok(greeting) => greeting,
            Err(Failure::Port(error) | Failure::Fatal(error)) => return Err(error),
            // One that has only just been started gains nothing from another start.
            Err(Failure::Silence) if recovery.switch.is_some() && boot_time.is_zero() => recovery.restart(&mut link)?,
            Err(Failure::Silence) => return Err(silence(&link)),
        };
        link.channel.wire.release();
        Ok(Self { link, recovery, greeting, log_status: None })
    }

    /// The latest one.
    pub fn greeting(&self) -> Greeting {
        self.greeting
    }

    pub fn traffic(&self) -> Traffic {
        self.link.traffic()
    }

    /// Greets the board again.
    pub fn greet(&mut self) -> Result<Greeting> {
        self.in_turn(|board| board.recover(false).map(|_| board.greeting))
    }

    /// Runs the whole words of `input` that fit in the code page.
    pub fn run(&mut self, settings: RunSettings, input: &[u8]) -> Result<Answer<Report>> {
        let first_log = settings.log && self.log_status.is_none();
        let work = if first_log { CARD_TIME } else { Duration::ZERO };
        let request = Request::Run(Run::new(settings, input));
        let Answer::Answered(reply) = self.ask(request, work, Some(input))? else {
            return Ok(Answer::Froze);
        };
        let Some(Reply::Ran(log_status, report)) = Reply::decode(&reply) else {
            return Err(nonsense());
        };
        if settings.log && self.log_status.replace(log_status) != Some(log_status) {
            self.tell_log_status(log_status);
        }
        let report = Report::decode(settings.start, report).ok_or_else(nonsense)?;
        Ok(Answer::Answered(report))
    }

    /// Runs of verdicts for the first of `words`: at least one, and as many as fit in a reply.
    pub fn sweep(&mut self, words: Words) -> Result<Answer<Vec<(Verdict, u32)>>> {
        let work = WORD_TIME * words.count;
        let Answer::Answered(reply) = self.ask(Request::Sweep(words), work, None)? else {
            return Ok(Answer::Froze);
        };
        let Some(Reply::Swept(runs)) = Reply::decode(&reply) else {
            return Err(nonsense());
        };
        let runs: Vec<_> = decode_runs(runs).collect();
        let covered: u64 = runs.iter().map(|&(_, count)| u64::from(count)).sum();
        ensure!((1..=words.count.into()).contains(&covered), nonsense());
        Ok(Answer::Answered(runs))
    }

    fn tell_log_status(&self, status: LogStatus) {
        let problem = match status {
            LogStatus::Off | LogStatus::Written => return,
            LogStatus::NoCard => "the board finds no SD card",
            LogStatus::NoFile => {
                "the card's second partition is not FAT32 with a file subprocess_logs \
                 (`cargo xtask image` makes such a card)"
            }
            LogStatus::Full => "subprocess_logs on the card is full",
            LogStatus::Failed => "the card has stopped taking writes",
        };
        (self.recovery.notify)(&format!("{problem}. Inputs still run, but are not logged"));
    }

    /// No other process gets a word in until `action` is over, recovery included.
    fn in_turn<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // If the port has failed, the first exchange finds that out and recovers.
        let _ = self.link.channel.wire.acquire();
        let result = action(self);
        self.link.channel.wire.release();
        result
    }

    fn ask(&mut self, request: Request<'_>, work: Duration, input: Option<&[u8]>) -> Result<Answer<Vec<u8>>> {
        let path = || Some(self.recovery.suspects.as_ref()?.join(inputs::file_name(input?)));
        let mut suspect = Suspect { input: input.unwrap_or_default(), path: path(), saved: false };
        let result = self.in_turn(|board| board.persist(&request.encode(), work, &mut suspect));
        suspect.close(result)
    }

    fn persist(&mut self, request: &[u8], work: Duration, suspect: &mut Suspect<'_>) -> Result<Answer<Vec<u8>>> {
        if self.link.wants_other_rate() {
            self.recover(false)?;
        }
        let mut header = self.link.channel.next_header();
        let mut struck = false;
        for attempt in 0..ATTEMPTS {
            let port_failed = match self.link.exchange(header, request, work) {
                Ok(reply) if Reply::decode(&reply) != Some(Reply::Restarted) => {
                    return Ok(Answer::Answered(reply));
                }
                Err(Failure::Fatal(error)) => return Err(error),
                Err(Failure::Port(_)) => true,
                Ok(_) | Err(Failure::Silence) => false,
            };
            // The user may give up before we do.
            suspect.save()?;
            let boot = self.greeting.boot;
            let port_failed = self.recover(port_failed)?;
            if self.greeting.boot == boot {
                // The link's fault. The header stays, so that the board does the work only once.
                if attempt > 0 {
                    self.link.slow_down();
                    self.recover(false)?;
                }
                continue;
            }
            self.log_status = None;
            let strikes = self.runs_harmless_input() && !port_failed;
            if strikes && struck {
                return Ok(Answer::Froze);
            }
            struck = strikes;
            (self.recovery.notify)("the board has restarted. Trying the same input again");
            header = self.link.channel.next_header();
        }
        bail!(
            "the link on {} is too unreliable: the board answers greetings, but {ATTEMPTS} attempts \
             at one request failed. Check the wires and the board's power supply, or lower --baud",
            self.link.channel.wire.name()
        )
    }

    fn runs_harmless_input(&mut self) -> bool {
        let request = Request::Run(Run::new(RunSettings::default(), &HARMLESS_INPUT)).encode();
        let header = self.link.channel.next_header();
        (self.link.exchange(header, &request, Duration::ZERO))
            .is_ok_and(|reply| matches!(Reply::decode(&reply), Some(Reply::Ran(..))))
    }

    /// Finds the board again, by ever stronger means. Returns whether the port failed on the way.
    fn recover(&mut self, port_failed: bool) -> Result<bool> {
        // QEMU's watchdog is of no use, so there is none to wait for.
        let patience = match self.greeting.is_real_board() {
            true => Duration::from_millis(WATCHDOG_MILLIS) + BOOT_TIME,
            false => PATIENCE,
        };
        let mut port_failed = port_failed;
        self.greeting = match call(&mut self.link, patience, &mut port_failed)? {
            Some(greeting) => greeting,
            None => self.recovery.restart(&mut self.link)?,
        };
        Ok(port_failed)
    }
}

impl Recovery {
    fn restart(&mut self, link: &mut Link) -> Result<Greeting> {
        let Some(switch) = &mut self.switch else {
            let seconds = self.restart_wait.as_secs();
            (self.notify)(&format!("the board does not answer. Check its wires, then restart it: waiting {seconds} s"));
            return call(link, self.restart_wait, &mut false)?.ok_or_else(|| silence(link));
        };
        for cycle in 0..POWER_CYCLES {
            (self.notify)("the board does not answer. Cycling its power");
            switch.cycle()?;
            if let Some(greeting) = call(link, BOOT_TIME * (1 << cycle), &mut false)? {
                return Ok(greeting);
            }
        }
        Err(silence(link).context(format!("{POWER_CYCLES} power cycles did not help")))
    }
}

/// Calls the board for up to `patience`, reopening the port if that fails. `None` is silence.
fn call(link: &mut Link, patience: Duration, port_failed: &mut bool) -> Result<Option<Greeting>> {
    let mut give_up_at = None;
    loop {
        let acquired = link.channel.wire.acquire().map_err(Failure::Port);
        match acquired.and_then(|()| link.connect(patience)) {
            Ok(greeting) => return Ok(Some(greeting)),
            Err(Failure::Silence) => return Ok(None),
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Port(error)) => {
                *port_failed = true;
                if link.now() >= *give_up_at.get_or_insert(link.now() + REPLUG_TIME) {
                    return Err(error.context("the link to the board is lost"));
                }
                link.channel.wire.close();
                link.channel.wire.sleep(Duration::from_millis(500));
            }
        }
    }
}

fn silence(link: &Link) -> Error {
    let name = link.channel.wire.name();
    anyhow!("no answer from a board on {name}. {SILENT_BOARD_ADVICE}")
}

fn nonsense() -> Error {
    anyhow!("the board's reply makes no sense. Is its kernel8.img from this version of afl-shim?")
}

/// The input in hand, which is on disk for as long as its part in a failure is not known.
struct Suspect<'a> {
    input: &'a [u8],
    path: Option<PathBuf>,
    saved: bool,
}

impl Suspect<'_> {
    fn save(&mut self) -> Result<()> {
        if let Some(path) = self.path.as_ref().filter(|_| !self.saved) {
            findings::files::write(path, self.input)?;
            self.saved = true;
        }
        Ok(())
    }

    fn close<T>(mut self, result: Result<T>) -> Result<T> {
        if result.is_err() {
            self.save()?;
        }
        match (self.path.filter(|_| self.saved), result) {
            (Some(path), Err(error)) => {
                Err(anyhow!("{error:#}. The input in hand is not a finding, but is kept as {}", path.display()))
            }
            (Some(path), Ok(answer)) => {
                // At worst a cleared input stays among the suspects.
                let _ = fs::remove_file(path);
                Ok(answer)
            }
            (None, result) => result,
        }
    }
}
