//! A record is one or more sectors, each of which can be checked alone:
//!
//! | Bytes | |
//! |---|---|
//! | 0-3 | `ASLG` |
//! | 4 | the format's version |
//! | 5 | the [`Kind`] |
//! | 6, 7 | which part this is, and of how many |
//! | 8-11, 12-15 | [`Part::entry`] and [`Part::run`], little-endian |
//! | 16-17 | the length of the data that follows |
//! | 508-511 | the CRC-32C of all before it |

use super::{BLANK, SECTOR_BYTES, Sector};
use crate::frame::CRC;

const MAGIC: [u8; 4] = *b"ASLG";
const VERSION: u8 = 1;
const DATA_START: usize = 18;
const CRC_START: usize = SECTOR_BYTES - 4;

/// The most data in one sector.
pub const PART_BYTES: usize = CRC_START - DATA_START;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An encoded [`Run`](crate::Run), written before it runs. It names the state before.
    Input,
    /// An encoded [`Report`](crate::Report), which gives the state after.
    Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part<'a> {
    pub kind: Kind,
    pub index: u8,
    pub count: u8,
    /// The same for an input and its report: the sector of the log where the input starts.
    pub entry: u32,
    /// Counts the board's runs from 1 after each restart.
    pub run: u32,
    pub data: &'a [u8],
}

impl<'a> Part<'a> {
    pub fn encode(&self) -> Sector {
        let mut sector = BLANK;
        sector[..4].copy_from_slice(&MAGIC);
        sector[4..8].copy_from_slice(&[VERSION, self.kind as u8, self.index, self.count]);
        sector[8..12].copy_from_slice(&self.entry.to_le_bytes());
        sector[12..16].copy_from_slice(&self.run.to_le_bytes());
        sector[16..DATA_START].copy_from_slice(&(self.data.len() as u16).to_le_bytes());
        sector[DATA_START..][..self.data.len()].copy_from_slice(self.data);
        let crc = CRC.checksum(&sector[..CRC_START]);
        sector[CRC_START..].copy_from_slice(&crc.to_le_bytes());
        sector
    }

    /// The error is the version of a sound sector in a later format, or `None` for a damaged one.
    pub fn decode(sector: &'a Sector) -> Result<Self, Option<u8>> {
        let (checked, crc) = sector.split_at(CRC_START);
        if checked[..4] != MAGIC || CRC.checksum(checked).to_le_bytes() != crc {
            return Err(None);
        }
        if checked[4] != VERSION {
            return Err(Some(checked[4]));
        }
        let length = super::fat::number(sector, 16, 2) as usize;
        Ok(Self {
            kind: *[Kind::Input, Kind::Report].get(usize::from(checked[5])).ok_or(None)?,
            index: checked[6],
            count: checked[7],
            entry: super::fat::number(sector, 8, 4),
            run: super::fat::number(sector, 12, 4),
            data: checked[DATA_START..].get(..length).ok_or(None)?,
        })
    }
}
