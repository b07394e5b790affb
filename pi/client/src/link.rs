//! Exchanges with the hypervisor: greeting it, agreeing on a rate, and resending.

use std::time::Duration;

use anyhow::{Error, anyhow};
use pi_protocol::frame::Header;
use pi_protocol::{BASE_BAUD, BAUD_RATES, Greeting, Reply, Request, VERSION};
use tracing::debug;

use crate::Wire;
use crate::wire::Channel;

const HELLO_WAIT: Duration = Duration::from_millis(150);
/// Beyond the time on the wire. It doubles after each silence.
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How long a request is resent, and a board that should be there is called.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// A resend adds this to the trouble, and an exchange without one takes 1 away.
const TROUBLE_PER_RESEND: u32 = 16;
const TOO_MUCH_TROUBLE: u32 = 256;
/// After this many exchanges at a lowered rate, the faster ones get another chance.
const RETRY_FASTER_AFTER: u32 = 100_000;

pub enum Failure {
    /// No sound reply came.
    Silence,
    /// The port is missing or broken.
    Port(Error),
    /// No retry can help.
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Port(error)
    }
}

/// What has crossed the link, frames and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traffic {
    /// Both ways together.
    pub bytes: u64,
    pub resends: u64,
    pub baud: u32,
}

pub struct Link {
    pub channel: Channel,
    baud: u32,
    /// The user's limit.
    fastest: u32,
    /// Ours, after trouble.
    ceiling: u32,
    trouble: u32,
    exchanges_at_rate: u32,
    resends: u64,
}

impl Link {
    pub fn new(wire: Box<dyn Wire>, fastest: u32) -> Self {
        Self {
            channel: Channel::new(wire),
            // Where another process is most likely to have left the board.
            baud: rates_up_to(fastest).next().unwrap_or(BASE_BAUD),
            fastest,
            ceiling: fastest,
            trouble: 0,
            exchanges_at_rate: 0,
            resends: 0,
        }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { bytes: self.channel.bytes, resends: self.resends, baud: self.baud }
    }

    pub fn now(&self) -> Duration {
        self.channel.wire.now()
    }

    /// Calls the board for up to `patience`, then moves to the fastest rate that works.
    pub fn connect(&mut self, patience: Duration) -> Result<Greeting, Failure> {
        let mut greeting = self.greet(patience)?;
        for rate in rates_up_to(self.ceiling) {
            if self.try_rate(rate)? {
                break;
            }
            debug!("the link does not work at {rate} baud");
            greeting = self.greet(PATIENCE)?;
        }
        (self.trouble, self.exchanges_at_rate) = (0, 0);
        Ok(greeting)
    }

    /// Whether to connect again, for a slower or a faster rate.
    pub fn wants_other_rate(&mut self) -> bool {
        if self.trouble > TOO_MUCH_TROUBLE && self.baud > BASE_BAUD {
            self.slow_down();
            true
        } else if self.exchanges_at_rate > RETRY_FASTER_AFTER && self.ceiling < self.fastest {
            self.ceiling = self.fastest;
            true
        } else {
            false
        }
    }

    /// Takes effect at the next [`Link::connect`].
    pub fn slow_down(&mut self) {
        self.ceiling = (self.baud.min(self.ceiling) - 1).max(BASE_BAUD);
    }

    /// Sends the request until it is answered. The board may need `work` to do it.
    pub fn exchange(&mut self, header: Header, request: &[u8], work: Duration) -> Result<Vec<u8>, Failure> {
        // A reply is rarely longer than its request and a whole state.
        let on_the_wire = self.time_for(2 * request.len() + 1024);
        let deadline = self.now() + PATIENCE + work + on_the_wire;
        let mut wait = FIRST_WAIT + work;
        let mut resends = 0;
        loop {
            let sent = self.now();
            if let Some(reply) = self.channel.try_once(header, request, wait + on_the_wire)? {
                self.exchanges_at_rate = self.exchanges_at_rate.saturating_add(1);
                self.trouble = match resends {
                    0 => self.trouble.saturating_sub(1),
                    _ => self.trouble.saturating_add(TROUBLE_PER_RESEND * resends.min(4)),
                };
                return Ok(reply);
            }
            if self.now() >= deadline {
                return Err(Failure::Silence);
            }
            if self.now() - sent >= wait {
                wait = (wait * 2).min(LONGEST_WAIT);
            }
            resends += 1;
            self.resends += 1;
        }
    }

    fn time_for(&self, bytes: usize) -> Duration {
        Duration::from_secs(10 * bytes as u64) / self.baud
    }

    fn set_baud(&mut self, rate: u32) -> Result<(), Error> {
        self.channel.wire.set_baud(rate)?;
        self.baud = rate;
        Ok(())
    }

    fn greet(&mut self, patience: Duration) -> Result<Greeting, Failure> {
        let deadline = self.now() + patience;
        let header = self.channel.next_header();
        // A board at any other rate hears noise, and falls back to the base rate.
        let mut at_last_rate = self.set_baud(self.baud).is_ok();
        loop {
            if !std::mem::take(&mut at_last_rate) {
                self.set_baud(BASE_BAUD)?;
            }
            let reply = (self.channel).try_once(header, &Request::Hello.encode(), HELLO_WAIT)?;
            match reply.as_deref().and_then(Reply::decode) {
                Some(Reply::Greeting(greeting)) => return Ok(greeting),
                Some(Reply::OtherVersion(version)) => {
                    return Err(Failure::Fatal(anyhow!(
                        "version mismatch: the firmware speaks protocol version {version}, and this \
                         afl-shim version {VERSION}. Build a matching kernel8.img with \
                         `cargo xtask firmware`, and boot the board from that"
                    )));
                }
                _ if self.now() >= deadline => return Err(Failure::Silence),
                _ => {}
            }
        }
    }

    /// Moves both ends to `rate`, and tries it with every byte value.
    fn try_rate(&mut self, rate: u32) -> Result<bool, Failure> {
        if rate != self.baud {
            let header = self.channel.next_header();
            match self.exchange(header, &Request::SetBaud(rate).encode(), Duration::ZERO) {
                Ok(reply) if Reply::decode(&reply) == Some(Reply::BaudSet) => {}
                Ok(_) | Err(Failure::Silence) => return Ok(false),
                Err(failure) => return Err(failure),
            }
            // An adapter may refuse the rate. If it is gone instead, the next greeting says so.
            if self.set_baud(rate).is_err() {
                return Ok(false);
            }
        }
        if rate == BASE_BAUD {
            return Ok(true);
        }
        let pattern: Vec<u8> = (0..=u8::MAX).collect();
        let request = Request::Echo(&pattern).encode();
        let mut sound = 0;
        // The first may meet a UART that is still changing over.
        for attempt in 0..3 {
            let header = self.channel.next_header();
            let reply = self.channel.try_once(header, &request, FIRST_WAIT)?;
            sound += u32::from(reply.is_some());
            if sound == 2 || sound < attempt {
                break;
            }
        }
        Ok(sound == 2)
    }
}

fn rates_up_to(ceiling: u32) -> impl Iterator<Item = u32> {
    (BAUD_RATES.into_iter()).filter(move |&rate| rate <= ceiling.max(BASE_BAUD))
}
