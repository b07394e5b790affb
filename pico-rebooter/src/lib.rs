//! When to hold the Pi's power off. `src/bin/rebooter.rs` joins this to a Pico's USB, pin and clock.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

use pi_protocol::frame::{self, Decoder, Header, Received};
use pi_protocol::rebooter::{IDENTIFY, IDENTITY, PULSE, PULSE_MILLIS, PULSED};

/// Between two pulses, so that no stream of commands can keep the Pi off.
const REST_MILLIS: u64 = 1000;

#[derive(Default)]
pub struct Rebooter {
    decoder: Decoder,
    last: Option<Pulse>,
}

struct Pulse {
    command: Header,
    ends_at: u64,
    acknowledged: bool,
}

impl Rebooter {
    /// Only time ends a pulse, so it does not matter what the host does meanwhile.
    pub fn cuts_power(&self, millis: u64) -> bool {
        self.last.as_ref().is_some_and(|pulse| millis < pulse.ends_at)
    }

    pub fn receive(&mut self, byte: u8, millis: u64, send: impl FnMut(u8)) {
        match (self.decoder.push(byte), &mut self.last) {
            (Some(Received::Frame(header, IDENTIFY)), _) => frame::encode(header, IDENTITY, send),
            (Some(Received::Frame(header, PULSE)), Some(pulse)) if pulse.command == header => {
                pulse.acknowledged = false
            }
            // Too soon. The host will ask again.
            (Some(Received::Frame(_, PULSE)), Some(pulse)) if millis < pulse.ends_at + REST_MILLIS => {}
            (Some(Received::Frame(command, PULSE)), last) => {
                *last = Some(Pulse { command, ends_at: millis + PULSE_MILLIS, acknowledged: false });
            }
            _ => {}
        }
    }

    /// Answers a command whose pulse is over.
    pub fn acknowledge(&mut self, millis: u64, send: impl FnMut(u8)) {
        if let Some(pulse) = self.last.as_mut().filter(|pulse| millis >= pulse.ends_at && !pulse.acknowledged) {
            pulse.acknowledged = true;
            frame::encode(pulse.command, PULSED, send);
        }
    }
}

#[cfg(test)]
mod tests {
    use pi_protocol::{Request, scramble};

    use super::*;

    fn framed(sequence: u16, payload: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame::encode(Header { connection: 1, sequence }, payload, |byte| bytes.push(byte));
        bytes
    }

    /// The milliseconds, of the first 4000, in which power is cut; and what was sent.
    fn play(mut arriving: impl FnMut(u64) -> Vec<u8>) -> (Vec<u64>, Vec<u8>) {
        let (mut rebooter, mut sent) = (Rebooter::default(), Vec::new());
        let cut = (0..4000).filter(|&millis| {
            arriving(millis).into_iter().for_each(|byte| rebooter.receive(byte, millis, |byte| sent.push(byte)));
            rebooter.acknowledge(millis, |byte| sent.push(byte));
            rebooter.cuts_power(millis)
        });
        (cut.collect(), sent)
    }

    #[test]
    fn a_pulse_ends_by_itself_and_a_resent_command_is_only_acknowledged() {
        let (cut, sent) = play(|millis| if [100, 300, 3000].contains(&millis) { framed(1, PULSE) } else { Vec::new() });
        assert_eq!(cut, Vec::from_iter(100..600));
        assert_eq!(sent, framed(1, PULSED).repeat(2));
    }

    #[test]
    fn a_flood_of_commands_cannot_keep_the_power_off() {
        let (cut, _) = play(|millis| framed(millis as u16, PULSE));
        assert_eq!(cut, Vec::from_iter((0..500).chain(1500..2000).chain(3000..3500)));
    }

    #[test]
    fn nothing_else_cuts_the_power() {
        let (cut, sent) = play(|millis| {
            let mut damaged = framed(1, PULSE);
            let index = 1 + millis as usize / 8 % (damaged.len() - 2);
            damaged[index] ^= 1 << (millis % 8);
            let junk = scramble(millis).to_le_bytes();
            [&junk, PULSE, b"AT\r\n", &framed(1, &Request::Hello.encode()), &damaged].concat()
        });
        assert_eq!((cut, sent), (vec![], vec![]));
    }
}
