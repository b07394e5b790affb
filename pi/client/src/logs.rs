//! Reads the log that the board keeps on its SD card.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use pi_protocol::card::{BLANK, Kind, LOG_FILE_NAME, LogFile, Part, SECTOR_BYTES, Sector};
use pi_protocol::{Report, Run, RunSettings};

/// The rest of the file is not read once this many blank sectors have come in a row.
const BLANKS_AT_END: u32 = 2048;

/// One logged input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Counts the board's runs from 1 after each restart.
    pub run: u32,
    pub settings: RunSettings,
    pub code: Vec<u8>,
    /// Missing if the board froze or lost power first.
    pub report: Option<Report>,
}

/// Hands `visit` every entry of a card, an image, its second partition, or the log file itself.
/// Returns how many sectors were damaged or part of no whole record.
pub fn read(path: &Path, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<u64> {
    let source = Source::open(&if path.is_dir() { path.join(LOG_FILE_NAME) } else { path.to_owned() })?;
    let mut pending: Option<(u32, Entry)> = None;
    let mut record = Record::default();
    let (mut written, mut used, mut blanks) = (0, 0, 0);
    for index in 0.. {
        let Some(sector) = source.sector(index)?.filter(|_| blanks < BLANKS_AT_END) else { break };
        if sector == BLANK {
            blanks += 1;
            continue;
        }
        (written, blanks) = (written + 1, 0);
        let part = match Part::decode(&sector) {
            Ok(part) => part,
            Err(None) => continue,
            Err(Some(version)) => bail!("{} has log format {version}, which needs a newer afl-shim", path.display()),
        };
        match (record.add(part), part.kind, &mut pending) {
            (Some(data), Kind::Input, _) => {
                let Some(run) = Run::decode(data) else { continue };
                let entry = Entry { run: part.run, settings: run.settings, code: run.code.to_vec(), report: None };
                pending.replace((part.entry, entry)).map_or(Ok(()), |(_, earlier)| visit(earlier))?;
            }
            (Some(data), Kind::Report, Some((start, entry))) if *start == part.entry => {
                entry.report = Report::decode(entry.settings.start, data);
            }
            _ => continue,
        }
        used += u64::from(part.count);
    }
    pending.map_or(Ok(()), |(_, last)| visit(last))?;
    Ok(written - used)
}

/// Joins the parts of one record.
#[derive(Default)]
struct Record {
    /// The entry, kind and index of the part that must come next.
    awaited: Option<(u32, Kind, u8)>,
    data: Vec<u8>,
}

impl Record {
    fn add(&mut self, part: Part<'_>) -> Option<&[u8]> {
        let awaited = self.awaited.take();
        if part.index == 0 {
            self.data.clear();
        } else if awaited != Some((part.entry, part.kind, part.index)) {
            return None;
        }
        self.data.extend(part.data);
        let next = part.index.checked_add(1)?;
        self.awaited = Some((part.entry, part.kind, next));
        (next == part.count).then_some(&self.data)
    }
}

struct Source {
    file: File,
    name: String,
    /// `None` if `file` is the log itself.
    log: Option<LogFile>,
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                anyhow!("no permission to read {name}: use sudo, or name the mounted partition")
            }
            _ => anyhow!("cannot read {name}: {error}"),
        })?;
        let mut source = Self { file, name, log: None };
        let read = |place| source.read(place).ok().flatten();
        source.log = LogFile::on_card(read).or_else(|| LogFile::on_partition(read, 0, u32::MAX));
        let is_log = |first: Sector| path.ends_with(LOG_FILE_NAME) || Part::decode(&first) != Err(None);
        if source.log.is_none() && !source.read(0)?.is_some_and(is_log) {
            bail!("{} has no log: that is a file {LOG_FILE_NAME} on a FAT32 second partition", source.name);
        }
        Ok(source)
    }

    /// `None` past the end of the log.
    fn sector(&self, index: u32) -> Result<Option<Sector>> {
        let Some(log) = &self.log else { return self.read(index) };
        let read = |place| self.read(place)?.with_context(|| format!("{} is cut short", self.name));
        log.place(index).map(read).transpose()
    }

    fn read(&self, place: u32) -> Result<Option<Sector>> {
        let mut sector = BLANK;
        match self.file.read_exact_at(&mut sector, u64::from(place) * SECTOR_BYTES as u64) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            result => result.map(|()| Some(sector)).with_context(|| format!("cannot read {}", self.name)),
        }
    }
}
