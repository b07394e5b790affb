//! The board's end of the link: answers each request once, and keeps the rate usable.

use arrayvec::ArrayVec;
use pi_protocol::card::Kind;
use pi_protocol::frame::{self, Decoder, Header, Received};
use pi_protocol::sweep::Words;
use pi_protocol::{BASE_BAUD, BAUD_FALLBACK_MILLIS, BAUD_RATES, Greeting, LogStatus, Payload, Reply, Request, Run};

use crate::log::{Card, Log};

/// How many hosts' sequence numbers are remembered.
const CONNECTIONS: usize = 16;

/// A byte that arrived with a framing error or as a break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineError;

/// The hardware, as the server needs it.
pub trait Machine: Card {
    fn receive(&mut self) -> Option<Result<u8, LineError>>;
    fn send(&mut self, byte: u8);
    /// Changes the rate, once everything sent so far has left.
    fn set_baud(&mut self, rate: u32);
    fn millis(&self) -> u64;
    fn feed_watchdog(&mut self);
    /// MIDR_EL1 and CNTFRQ_EL0.
    fn identity(&self) -> (u32, u32);
    /// Appends the encoded report. Never returns if the guest's core is stuck.
    fn run(&mut self, run: Run<'_>, report: &mut Payload);
    /// Appends the encoded runs.
    fn sweep(&mut self, words: Words, runs: &mut Payload);
}

#[derive(Default)]
pub struct Server {
    decoder: Decoder,
    session: Session,
}

#[derive(Default)]
struct Session {
    /// Each connection's latest request for work, the most recent last.
    latest: ArrayVec<Header, CONNECTIONS>,
    /// The reply to the last of those.
    saved_reply: Payload,
    /// Names this boot: the header of the first hello, which no host sends twice.
    boot: Option<u64>,
    runs: u64,
    log: Log,
    raised_baud: bool,
    fall_back_at: Option<u64>,
}

impl Server {
    /// Serves what has arrived. Call it when a byte comes, and at least ten times a second.
    /// Only this feeds the watchdog, so a run that never returns restarts the board.
    pub fn poll(&mut self, machine: &mut impl Machine) {
        let session = &mut self.session;
        machine.feed_watchdog();
        while let Some(byte) = machine.receive() {
            match byte.map_or(Some(Received::Damaged), |byte| self.decoder.push(byte)) {
                Some(Received::Frame(header, payload)) => session.serve(machine, header, payload),
                Some(Received::Damaged) => session.doubt_baud(machine),
                None => continue,
            }
            machine.feed_watchdog();
            session.fall_back_if_due(machine);
        }
        session.fall_back_if_due(machine);
    }
}

impl Session {
    fn doubt_baud(&mut self, machine: &impl Machine) {
        if self.raised_baud {
            let deadline = machine.millis() + BAUD_FALLBACK_MILLIS;
            self.fall_back_at.get_or_insert(deadline);
        }
    }

    fn fall_back_if_due(&mut self, machine: &mut impl Machine) {
        if (self.fall_back_at.take_if(|at| machine.millis() >= *at)).is_some() {
            machine.set_baud(BASE_BAUD);
            self.raised_baud = false;
        }
    }

    fn serve(&mut self, machine: &mut impl Machine, header: Header, payload: &[u8]) {
        self.fall_back_at = None;
        match Request::decode(payload) {
            Some(Request::Hello) => {
                let name = u64::from(header.connection) << 16 | u64::from(header.sequence);
                let (processor, counter_hz) = machine.identity();
                let greeting =
                    Greeting { boot: *self.boot.get_or_insert(name), runs: self.runs, processor, counter_hz };
                answer(machine, header, Reply::Greeting(greeting));
            }
            _ if self.boot.is_none() => answer(machine, header, Reply::Restarted),
            Some(Request::SetBaud(rate)) if BAUD_RATES.contains(&rate) => {
                answer(machine, header, Reply::BaudSet);
                machine.set_baud(rate);
                self.raised_baud = rate != BASE_BAUD;
                self.doubt_baud(machine);
            }
            Some(Request::Echo(bytes)) => answer(machine, header, Reply::Echoed(bytes)),
            Some(Request::Run(run)) => self.once(machine, header, |session, machine| session.run(machine, run)),
            Some(Request::Sweep(words)) => self.once(machine, header, |session, machine| {
                let mut runs = Payload::new();
                machine.sweep(words, &mut runs);
                Reply::Swept(&runs).encode(&mut session.saved_reply);
            }),
            Some(Request::SetBaud(_)) | None => answer(machine, header, Reply::Refused),
        }
    }

    fn run(&mut self, machine: &mut impl Machine, run: Run<'_>) {
        self.runs += 1;
        let mut bytes = Payload::new();
        let mut status = LogStatus::Off;
        if run.settings.log {
            run.encode(&mut bytes);
            self.log.append(machine, Kind::Input, self.runs as u32, &bytes);
            bytes.clear();
        }
        machine.run(run, &mut bytes);
        if run.settings.log {
            status = self.log.append(machine, Kind::Report, self.runs as u32, &bytes);
        }
        Reply::Ran(status, &bytes).encode(&mut self.saved_reply);
    }

    /// Does the work of a new request, answers a resent one from the saved reply, and ignores an old one.
    fn once<M: Machine>(&mut self, machine: &mut M, header: Header, work: impl FnOnce(&mut Self, &mut M)) {
        let known = (self.latest.iter()).position(|seen| seen.connection == header.connection);
        let is_new =
            known.is_none_or(|index| (header.sequence.wrapping_sub(self.latest[index].sequence)).cast_signed() > 0);
        if is_new {
            if let Some(index) = known.or(self.latest.is_full().then_some(0)) {
                self.latest.remove(index);
            }
            self.latest.push(header);
            work(self, machine);
        }
        if self.latest.last() == Some(&header) {
            frame::encode(header, &self.saved_reply, |byte| machine.send(byte));
        }
    }
}

fn answer(machine: &mut impl Machine, header: Header, reply: Reply<'_>) {
    let mut payload = Payload::new();
    reply.encode(&mut payload);
    frame::encode(header, &payload, |byte| machine.send(byte));
}
