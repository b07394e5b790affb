//! Frames: `0, COBS(connection, sequence, payload, CRC-32), 0`.
//!
//! No other byte is zero, so a receiver is in step again at the next frame whatever came before.
//! This layout never changes, so that any two versions can tell each other that they differ.

use arrayvec::ArrayVec;
use crc::{CRC_32_ISCSI, Crc};

use crate::MAX_PAYLOAD_BYTES;

const HEADER_BYTES: usize = 6;
const MAX_PLAIN_BYTES: usize = HEADER_BYTES + MAX_PAYLOAD_BYTES + 4;
const MAX_STUFFED_BYTES: usize = corncobs::max_encoded_len(MAX_PLAIN_BYTES);

pub(crate) static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

/// Pairs a reply with its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Chosen at random by each host process.
    pub connection: u32,
    /// Counts a connection's requests. A resent request keeps its number.
    pub sequence: u16,
}

/// Hands `send` the bytes of one frame.
pub fn encode(header: Header, payload: &[u8], mut send: impl FnMut(u8)) {
    let mut plain = ArrayVec::<u8, MAX_PLAIN_BYTES>::new();
    plain.extend(header.connection.to_le_bytes());
    plain.extend(header.sequence.to_le_bytes());
    plain.extend(payload.iter().copied());
    plain.extend(CRC.checksum(&plain).to_le_bytes());
    send(0);
    corncobs::encode_iter(&plain).for_each(send);
}

#[derive(Debug, PartialEq, Eq)]
pub enum Received<'a> {
    Frame(Header, &'a [u8]),
    Damaged,
}

/// Gathers bytes into frames.
#[derive(Default)]
pub struct Decoder {
    stuffed: ArrayVec<u8, MAX_STUFFED_BYTES>,
    /// The buffer holds the frame last returned.
    delivered: bool,
}

impl Decoder {
    pub fn push(&mut self, byte: u8) -> Option<Received<'_>> {
        if core::mem::take(&mut self.delivered) {
            self.stuffed.clear();
        }
        if byte == 0 && self.stuffed.is_empty() {
            return None;
        }
        self.stuffed.push(byte);
        self.delivered = byte == 0 || self.stuffed.is_full();
        self.delivered.then(|| unpack(&mut self.stuffed).unwrap_or(Received::Damaged))
    }
}

fn unpack(stuffed: &mut [u8]) -> Option<Received<'_>> {
    if stuffed.last() != Some(&0) {
        return None;
    }
    let length = corncobs::decode_in_place(stuffed).ok()?;
    let (checked, crc) = stuffed.get(..length)?.split_last_chunk()?;
    let (connection, rest) = checked.split_first_chunk()?;
    let (sequence, payload) = rest.split_first_chunk()?;
    let header = Header { connection: u32::from_le_bytes(*connection), sequence: u16::from_le_bytes(*sequence) };
    (payload.len() <= MAX_PAYLOAD_BYTES && CRC.checksum(checked) == u32::from_le_bytes(*crc))
        .then_some(Received::Frame(header, payload))
}
