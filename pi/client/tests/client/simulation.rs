//! The firmware's real server on a simulated board, wire and clock. The board has what QEMU lacks:
//! baud rates that must match, a watchdog that counts, and a slow boot.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use hv_firmware::log::Card;
use hv_firmware::server::{LineError, Machine, Server};
use pi_client::{Board, PowerSwitch, Recovery, Wire, inputs};
use pi_protocol::card::{BLANK, Sector};
use pi_protocol::sweep::{Verdict, Words, encode_runs};
use pi_protocol::{BASE_BAUD, BAUD_RATES, Greeting, Payload, Report, Run, WATCHDOG_MILLIS};

use crate::proxy::Noise;

const TICK: Duration = Duration::from_millis(10);
const BOOT_TIME: Duration = Duration::from_secs(8);

/// Bytes on their way: when they arrive, and the rate that they were sent at.
type Line = VecDeque<(Duration, u32, u8)>;

#[derive(Default)]
pub struct World {
    pub now: Duration,
    pub noise: Option<Noise>,
    /// Above this rate, long frames do not survive the cable.
    pub cable_limit: Option<u32>,
    /// The wires are off, though the port is there.
    pub cut_until: Duration,
    pub unplugged_until: Duration,
    pub replies_to_lose: u32,
    pub freezes_on: Option<Vec<u8>>,
    pub freezes_to_come: u32,
    pub watchdog_is_broken: bool,
    pub frozen: bool,
    pub card: Option<File>,
    /// Every input run, in order.
    pub executed: Vec<Vec<u8>>,
    pub power_cycles: Vec<Duration>,
    pub notices: Vec<String>,
    board_baud: u32,
    host_baud: u32,
    booting_until: Duration,
    fed_at: Duration,
    to_board: Line,
    to_host: Line,
    reply: Vec<u8>,
    server: Option<Box<Server>>,
}

/// What the simulated board answers: it depends on every byte of the input.
pub fn expected(run: Run<'_>) -> Report {
    let mut report = Report::unchanged(run.settings.start);
    report.after.x[0] = inputs::hash(run.words());
    report
}

impl Card for World {
    fn start_card(&mut self) -> Option<()> {
        self.card.as_ref().map(drop)
    }

    fn read_sector(&mut self, place: u32) -> Option<Sector> {
        let mut sector = BLANK;
        self.card.as_ref()?.read_exact_at(&mut sector, 512 * u64::from(place)).ok().map(|()| sector)
    }

    fn write_sector(&mut self, place: u32, sector: &Sector) -> Option<()> {
        self.card
            .as_ref()
            .filter(|_| !self.frozen)
            .map_or(self.frozen.then_some(()), |card| card.write_all_at(sector, 512 * u64::from(place)).ok())
    }
}

impl Machine for World {
    fn receive(&mut self) -> Option<Result<u8, LineError>> {
        let (_, baud, byte) = self.to_board.pop_front_if(|(due, ..)| *due <= self.now && !self.frozen)?;
        Some(if baud == self.board_baud { Ok(byte) } else { Err(LineError) })
    }

    fn send(&mut self, byte: u8) {
        self.reply.push(byte);
        if byte == 0 && self.reply.len() > 1 {
            let reply = std::mem::take(&mut self.reply);
            if self.replies_to_lose > 0 {
                self.replies_to_lose -= 1;
            } else if !self.frozen {
                self.transmit(false, self.board_baud, reply);
            }
        }
    }

    fn set_baud(&mut self, rate: u32) {
        self.board_baud = rate;
    }

    fn millis(&self) -> u64 {
        self.now.as_millis() as u64
    }

    fn feed_watchdog(&mut self) {
        self.fed_at = self.now;
    }

    fn identity(&self) -> (u32, u32) {
        (0x410f_d083, Greeting::BOARD_COUNTER_HZ)
    }

    fn run(&mut self, run: Run<'_>, report: &mut Payload) {
        self.executed.push(run.code.to_vec());
        self.frozen = self.freezes_on.as_deref() == Some(run.code) || self.freezes_to_come > 0;
        self.freezes_to_come = self.freezes_to_come.saturating_sub(1);
        expected(run).encode(run.settings.start, report);
    }

    fn sweep(&mut self, words: Words, runs: &mut Payload) {
        self.frozen = words.iter().any(|word| self.freezes_on.as_deref() == Some(&word.to_le_bytes()));
        encode_runs(words.iter().map(|word| if word & 1 == 0 { Verdict::Undefined } else { Verdict::Ran }), runs);
    }
}

impl World {
    pub fn restart(&mut self) {
        (self.server, self.frozen, self.board_baud) = (None, false, BASE_BAUD);
        self.booting_until = self.now + BOOT_TIME;
    }

    fn transmit(&mut self, to_board: bool, baud: u32, mut bytes: Vec<u8>) {
        if self.cable_limit.is_some_and(|limit| baud > limit) && bytes.len() > 40 {
            bytes[20] ^= 0x10;
        }
        let (bytes, delay) = match &mut self.noise {
            Some(noise) => noise.spoil(to_board, bytes),
            None => (bytes, Duration::ZERO),
        };
        if self.now >= self.cut_until {
            let line = if to_board { &mut self.to_board } else { &mut self.to_host };
            line.extend(bytes.into_iter().map(|byte| (self.now + delay, baud, byte)));
        }
    }

    fn let_the_board_work(&mut self) {
        if self.now < self.booting_until {
            self.to_board.clear();
        } else if !self.frozen {
            let mut server = self.server.take().unwrap_or_default();
            server.poll(self);
            self.server = Some(server);
        } else if !self.watchdog_is_broken && self.now > self.fed_at + Duration::from_millis(WATCHDOG_MILLIS) {
            self.restart();
        }
    }
}

#[derive(Clone)]
pub struct Simulation(Arc<Mutex<World>>);

impl Default for Simulation {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(World { board_baud: BASE_BAUD, ..World::default() })))
    }
}

impl Simulation {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    pub fn connect_with(&self, has_switch: bool, suspects: Option<PathBuf>) -> Result<Board> {
        let listener = self.clone();
        let recovery = Recovery {
            switch: has_switch.then(|| Box::new(self.clone()) as _),
            restart_wait: Duration::from_secs(60),
            suspects,
            notify: Arc::new(move |text| listener.world().notices.push(text.to_owned())),
        };
        Board::connect(Box::new(self.clone()), BAUD_RATES[0], Duration::ZERO, recovery)
    }

    pub fn connect(&self) -> Board {
        self.connect_with(false, None).unwrap()
    }
}

impl PowerSwitch for Simulation {
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn cycle(&mut self) -> Result<()> {
        let mut world = self.world();
        let now = world.now;
        world.power_cycles.push(now);
        world.restart();
        Ok(())
    }
}

impl Wire for Simulation {
    fn name(&self) -> String {
        "the simulation".to_owned()
    }

    fn acquire(&mut self) -> Result<()> {
        let world = self.world();
        ensure!(world.now >= world.unplugged_until, "the adapter is unplugged");
        Ok(())
    }

    fn release(&mut self) {}

    fn close(&mut self) {}

    fn set_baud(&mut self, rate: u32) -> Result<()> {
        self.world().host_baud = rate;
        self.acquire()
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.acquire()?;
        let mut world = self.world();
        let baud = world.host_baud;
        world.transmit(true, baud, bytes.to_vec());
        Ok(())
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> Result<usize> {
        let world = &mut *self.world();
        let deadline = world.now + timeout;
        loop {
            world.let_the_board_work();
            let arrived = std::iter::from_fn(|| world.to_host.pop_front_if(|(due, ..)| *due <= world.now));
            let heard = arrived.map(|(_, baud, byte)| if baud == world.host_baud { byte } else { 0xfe });
            // In small pieces, so that frames are split.
            let count = buffer.iter_mut().take(23).zip(heard).map(|(slot, byte)| *slot = byte).count();
            if count > 0 || world.now >= deadline {
                return Ok(count);
            }
            world.now += TICK;
        }
    }

    fn now(&self) -> Duration {
        self.world().now
    }

    fn sleep(&mut self, time: Duration) {
        self.world().now += time;
    }
}
