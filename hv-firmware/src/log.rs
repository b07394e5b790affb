//! Appends each input and its report to the log on the SD card. Trouble ends the logging until the
//! next restart, and never the running of inputs.

use pi_protocol::LogStatus;
use pi_protocol::card::{BLANK, Kind, LogFile, PART_BYTES, Part, Sector};

/// The log ends where this many blank sectors follow, so that a sector lost by the card does not
/// make us overwrite those after it.
const BLANKS_AT_END: u32 = 32;

/// The SD slot. `None` is a failure.
pub trait Card {
    fn start_card(&mut self) -> Option<()>;
    fn read_sector(&mut self, place: u32) -> Option<Sector>;
    /// Returns once the card has the sector for good.
    fn write_sector(&mut self, place: u32, sector: &Sector) -> Option<()>;
}

#[derive(Default)]
pub struct Log(Option<Result<Writer, LogStatus>>);

struct Writer {
    file: LogFile,
    next: u32,
    entry: u32,
}

impl Log {
    /// `run` counts the runs since the restart.
    pub fn append(&mut self, card: &mut impl Card, kind: Kind, run: u32, data: &[u8]) -> LogStatus {
        let state = self.0.get_or_insert_with(|| Writer::open(card));
        let appended = state.as_mut().map_err(|status| *status).and_then(|writer| writer.append(card, kind, run, data));
        appended.map_or_else(
            |status| {
                *state = Err(status);
                status
            },
            |()| LogStatus::Written,
        )
    }
}

impl Writer {
    fn open(card: &mut impl Card) -> Result<Self, LogStatus> {
        card.start_card().ok_or(LogStatus::NoCard)?;
        let file = LogFile::on_card(|place| card.read_sector(place)).ok_or(LogStatus::NoFile)?;
        let mut is_blank = |index| match file.place(index) {
            Some(place) => card.read_sector(place).map(|sector| sector == BLANK).ok_or(LogStatus::Failed),
            None => Ok(true),
        };
        let mut next = 0;
        loop {
            let mut limit = file.sector_count();
            while next < limit {
                let middle = next.midpoint(limit);
                (next, limit) = if is_blank(middle)? { (next, middle) } else { (middle + 1, limit) };
            }
            let end = next;
            for index in end..end + BLANKS_AT_END {
                next = if is_blank(index)? { next } else { index + 1 };
            }
            if next == end {
                return Ok(Self { file, next, entry: next });
            }
        }
    }

    fn append(&mut self, card: &mut impl Card, kind: Kind, run: u32, data: &[u8]) -> Result<(), LogStatus> {
        let count = data.len().div_ceil(PART_BYTES) as u8;
        if kind == Kind::Input {
            // An input whose report could not follow would look like one that froze the board.
            let longest_report = pi_protocol::MAX_PAYLOAD_BYTES.div_ceil(PART_BYTES) as u32;
            self.file.place(self.next + u32::from(count) + longest_report - 1).ok_or(LogStatus::Full)?;
            self.entry = self.next;
        }
        for (index, data) in (0..).zip(data.chunks(PART_BYTES)) {
            let sector = Part { kind, index, count, entry: self.entry, run, data }.encode();
            let place = self.file.place(self.next).ok_or(LogStatus::Full)?;
            card.write_sector(place, &sector).ok_or(LogStatus::Failed)?;
            self.next += 1;
        }
        Ok(())
    }
}
