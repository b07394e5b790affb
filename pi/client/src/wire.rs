use std::time::Duration;

use anyhow::Result;
use pi_protocol::frame::{self, Decoder, Header, Received};

/// After a damaged frame, how long to wait for a sound one before giving up on this try.
const AFTER_DAMAGE: Duration = Duration::from_millis(30);

/// A serial line that other processes may share, and the clock that times it.
/// An `Err` means that the port itself is unusable; noise and silence are not errors.
pub trait Wire: Send {
    /// For messages.
    fn name(&self) -> String;

    /// Opens the port unless it is open, and waits until no other process is using it.
    fn acquire(&mut self) -> Result<()>;

    fn release(&mut self);

    /// The next [`Wire::acquire`] opens the port afresh.
    fn close(&mut self);

    fn set_baud(&mut self, rate: u32) -> Result<()>;

    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Gives 0 if nothing came in time.
    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> Result<usize>;

    /// Since any fixed moment.
    fn now(&self) -> Duration;

    fn sleep(&mut self, time: Duration);
}

/// Frames over a wire, as one connection.
pub(crate) struct Channel {
    pub wire: Box<dyn Wire>,
    decoder: Box<Decoder>,
    latest: Header,
    /// Sent and received.
    pub bytes: u64,
}

impl Channel {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self {
            wire,
            decoder: Box::default(),
            latest: Header { connection: crate::inputs::fresh_seed() as u32, sequence: 0 },
            bytes: 0,
        }
    }

    pub fn next_header(&mut self) -> Header {
        self.latest.sequence = self.latest.sequence.wrapping_add(1);
        self.latest
    }

    /// Sends one frame, and waits for the one that answers it. All others are dropped.
    pub fn try_once(&mut self, header: Header, payload: &[u8], wait: Duration) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(payload.len() + 64);
        frame::encode(header, payload, |byte| bytes.push(byte));
        self.wire.write(&bytes)?;
        self.bytes += bytes.len() as u64;

        let mut deadline = self.wire.now() + wait;
        let mut buffer = [0; 1024];
        let mut answer = None;
        while answer.is_none()
            && let Some(left) = deadline.checked_sub(self.wire.now())
            && !left.is_zero()
        {
            let count = self.wire.read(&mut buffer, left)?;
            self.bytes += count as u64;
            for &byte in &buffer[..count] {
                match self.decoder.push(byte) {
                    Some(Received::Frame(from, reply)) if from == header && reply != payload => {
                        answer = Some(reply.to_vec());
                    }
                    Some(Received::Damaged) => {
                        deadline = deadline.min(self.wire.now() + AFTER_DAMAGE);
                    }
                    _ => {}
                }
            }
        }
        Ok(answer)
    }
}
