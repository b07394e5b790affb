//! The host's end of a Pico that runs pico-rebooter.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use pi_protocol::rebooter::{IDENTIFY, IDENTITY, PULSE, PULSED};

use crate::wire::Channel;
use crate::{PowerSwitch, Wire};

const WAIT: Duration = Duration::from_secs(1);
const TRIES: u32 = 6;

pub struct Rebooter(Channel);

impl Rebooter {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self(Channel::new(wire))
    }

    fn command(&mut self, request: &[u8], expected: &[u8]) -> Result<()> {
        let channel = &mut self.0;
        // One header for all tries, so that a lost answer does not cause a second pulse.
        let header = channel.next_header();
        let mut reply = Ok(None);
        for _ in 0..TRIES {
            reply = channel.wire.acquire().and_then(|()| channel.try_once(header, request, WAIT));
            match reply {
                Ok(Some(_)) => break,
                Ok(None) => {}
                // At the start that is the user's slip. Later, the port may come back.
                Err(_) if request == IDENTIFY => break,
                Err(_) => {
                    channel.wire.close();
                    channel.wire.sleep(WAIT);
                }
            }
        }
        // It may be replugged before the next command, days from now.
        channel.wire.close();
        let port = channel.wire.name();
        match reply.context("the rebooter cannot be reached")? {
            Some(reply) if reply == expected => Ok(()),
            Some(_) => bail!("{port} is the board's port, not the rebooter's. Are the two swapped?"),
            None => {
                bail!("no rebooter answers on {port}. Copy the rebooter.uf2 from `cargo xtask firmware` to the Pico")
            }
        }
    }
}

impl PowerSwitch for Rebooter {
    fn check(&mut self) -> Result<()> {
        self.command(IDENTIFY, IDENTITY)
    }

    fn cycle(&mut self) -> Result<()> {
        self.command(PULSE, PULSED)
    }
}
