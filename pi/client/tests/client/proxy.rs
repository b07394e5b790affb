//! A serial port that stands between the host and an emulator, and does to frames what a test says.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pi_client::emulator::{Emulator, Setup, terminal_pair};
use pi_protocol::frame::{self, Decoder, Header, Received};
use pi_protocol::{Payload, Reply, Report, Start, scramble};
use serialport::{SerialPort, TTYPort};

pub struct Frame<'a> {
    pub to_board: bool,
    pub header: Header,
    pub payload: &'a [u8],
}

impl Frame<'_> {
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame::encode(self.header, self.payload, |byte| bytes.push(byte));
        bytes
    }

    /// The same frame, but with the report in it altered, if it has one from the patterned start.
    pub fn with_report(self, alter: impl FnOnce(&mut Report)) -> Vec<u8> {
        let Some(Reply::Ran(log, bytes)) = Reply::decode(self.payload) else { return self.bytes() };
        let mut report = Report::decode(Start::Pattern, bytes).unwrap();
        alter(&mut report);
        let (mut bytes, mut payload) = (Payload::new(), Payload::new());
        report.encode(Start::Pattern, &mut bytes);
        Reply::Ran(log, &bytes).encode(&mut payload);
        Frame { payload: &payload, ..self }.bytes()
    }
}

pub struct Proxy {
    pub emulator: Arc<Mutex<Emulator>>,
    port: TTYPort,
    stopping: Arc<AtomicBool>,
    pumps: Vec<JoinHandle<()>>,
}

impl Proxy {
    /// `filter` gives the bytes to pass on in place of each frame.
    pub fn start(setup: &Setup, filter: impl FnMut(Frame<'_>) -> Vec<u8> + Send + 'static) -> Self {
        let emulator = Emulator::start(setup).unwrap();
        let board = serialport::new(emulator.port().to_string_lossy(), 115_200).exclusive(false).open_native().unwrap();
        let (host, port) = terminal_pair().unwrap();
        let (filter, stopping) = (Arc::new(Mutex::new(filter)), Arc::new(AtomicBool::new(false)));
        let pump = |to_board, from: &TTYPort, to: &TTYPort| {
            let (mut from, mut to) = (from.try_clone_native().unwrap(), to.try_clone_native().unwrap());
            from.set_timeout(Duration::from_millis(50)).unwrap();
            to.set_timeout(Duration::from_secs(1)).unwrap();
            let (filter, stopping) = (filter.clone(), stopping.clone());
            thread::spawn(move || {
                let (mut decoder, mut buffer) = (Decoder::default(), [0; 1024]);
                while !stopping.load(Ordering::Relaxed) {
                    let count = from.read(&mut buffer).unwrap_or(0);
                    for &byte in &buffer[..count] {
                        if let Some(Received::Frame(header, payload)) = decoder.push(byte) {
                            let bytes = filter.lock().unwrap()(Frame { to_board, header, payload });
                            let _ = to.write_all(&bytes);
                        }
                    }
                }
            })
        };
        let pumps = vec![pump(true, &host, &board), pump(false, &board, &host)];
        Self { emulator: Arc::new(Mutex::new(emulator)), port, stopping, pumps }
    }

    pub fn port(&self) -> PathBuf {
        self.port.name().unwrap().into()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.pumps.drain(..).for_each(|pump| drop(pump.join()));
    }
}

/// Seeded damage to one frame in `rarity`.
pub struct Noise {
    draws: u64,
    rarity: usize,
    /// A frame that will turn up again, long after its time.
    stale: [Vec<u8>; 2],
}

impl Noise {
    pub fn new(seed: u64, rarity: usize) -> Self {
        Self { draws: scramble(seed), rarity, stale: Default::default() }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.draws = self.draws.wrapping_add(1);
        scramble(self.draws) as usize % limit
    }

    /// The bytes as they arrive, and how late.
    pub fn spoil(&mut self, to_board: bool, mut bytes: Vec<u8>) -> (Vec<u8>, Duration) {
        let mut delay = Duration::ZERO;
        if self.below(self.rarity) == 0 {
            let at = self.below(bytes.len());
            match self.below(8) {
                0 => bytes.clear(),
                1 => drop(bytes.remove(at)),
                2 => bytes[at] ^= 1 << self.below(8),
                3 => bytes.insert(at, bytes[at]),
                4 => bytes.truncate(at),
                5 => bytes.extend_from_within(..),
                6 => bytes.extend(std::mem::replace(&mut self.stale[usize::from(to_board)], bytes.clone())),
                _ => delay = Duration::from_millis(self.below(500) as u64),
            }
        }
        (bytes, delay)
    }

    /// As a filter for [`Proxy::start`].
    pub fn filter(mut self) -> impl FnMut(Frame<'_>) -> Vec<u8> + Send {
        move |frame| {
            let (bytes, delay) = self.spoil(frame.to_board, frame.bytes());
            thread::sleep(delay);
            bytes
        }
    }
}
