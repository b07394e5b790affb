//! Finds the sectors of the log file. This is all of FAT32 that the board needs, and it only reads.

use arrayvec::ArrayVec;

use super::{LOG_FILE_NAME, SECTOR_BYTES, Sector};

/// A file in more pieces is used only as far as these reach.
const MOST_EXTENTS: usize = 64;
/// FAT's limit on a folder.
const MOST_FOLDER_SECTORS: u32 = 4096;
const SECOND_PARTITION: usize = 446 + 16;
const SIGNATURE: [u8; 2] = [0x55, 0xaa];

const LONG_NAME_PIECE: u8 = 0x0f;
const FOLDER_OR_LABEL: u8 = 0x18;
const DELETED: u8 = 0xe5;
/// Where an entry keeps its 13 characters of a long name.
const LONG_NAME_PLACES: [usize; 13] = [1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30];

/// The little-endian number of `length` bytes at `start`.
pub(super) fn number(bytes: &[u8], start: usize, length: usize) -> u32 {
    bytes[start..][..length].iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogFile {
    /// The first sector and the length of each piece.
    extents: ArrayVec<(u32, u32), MOST_EXTENTS>,
}

impl LogFile {
    /// On a whole card. `None` if a sector cannot be read, or the card is not as it should be.
    pub fn on_card(mut read: impl FnMut(u32) -> Option<Sector>) -> Option<Self> {
        let table = read(0).filter(|table| table.ends_with(&SIGNATURE))?;
        let (start, length) = (number(&table, SECOND_PARTITION + 8, 4), number(&table, SECOND_PARTITION + 12, 4));
        Self::on_partition(read, start, length)
    }

    pub fn on_partition(mut read: impl FnMut(u32) -> Option<Sector>, start: u32, length: u32) -> Option<Self> {
        let mut volume = Volume::open(read(start)?, read, start, length)?;
        let (mut cluster, bytes) = volume.find_log()?;
        let mut file = Self::default();
        let mut left = bytes / SECTOR_BYTES as u32;
        while left > 0 {
            let (first, count) = (volume.first_sector(cluster)?, left.min(volume.cluster_sectors));
            if let Some((start, length)) = file.extents.last_mut()
                && *start + *length == first
            {
                *length += count;
            } else if file.extents.try_push((first, count)).is_err() {
                break;
            }
            left -= count;
            cluster = volume.next(cluster)?;
        }
        Some(file)
    }

    pub fn sector_count(&self) -> u32 {
        self.extents.iter().map(|(_, length)| length).sum()
    }

    /// Where the file's `index`th sector is on the card.
    pub fn place(&self, mut index: u32) -> Option<u32> {
        for &(start, length) in &self.extents {
            if index < length {
                return Some(start + index);
            }
            index -= length;
        }
        None
    }
}

struct Volume<R> {
    read: R,
    table_start: u32,
    data_start: u32,
    cluster_sectors: u32,
    cluster_count: u32,
    root_cluster: u32,
    /// The sector of the allocation table that was read last.
    cached: Option<(u32, Sector)>,
}

impl<R: FnMut(u32) -> Option<Sector>> Volume<R> {
    fn open(boot: Sector, read: R, start: u32, length: u32) -> Option<Self> {
        let field = |at, bytes| number(&boot, at, bytes);
        let is_fat32 = boot.ends_with(&SIGNATURE) && field(11, 2) == SECTOR_BYTES as u32 && field(22, 2) == 0;
        let table_start = start.checked_add(field(14, 2))?;
        let data_start = table_start.checked_add(field(16, 1).checked_mul(field(36, 4))?)?;
        // Whatever the file system claims, nothing outside its partition is ever used.
        let end = start.checked_add(field(32, 4).min(length))?;
        (is_fat32 && data_start > table_start).then_some(Self {
            read,
            table_start,
            data_start,
            cluster_sectors: field(13, 1),
            cluster_count: end.checked_sub(data_start)?.checked_div(field(13, 1))?,
            root_cluster: field(44, 4),
            cached: None,
        })
    }

    fn first_sector(&self, cluster: u32) -> Option<u32> {
        let index = cluster.checked_sub(2).filter(|&index| index < self.cluster_count)?;
        Some(self.data_start + index * self.cluster_sectors)
    }

    fn next(&mut self, cluster: u32) -> Option<u32> {
        let place = self.table_start.checked_add(cluster / 128)?;
        let (_, sector) = match &mut self.cached {
            Some(cached) if cached.0 == place => cached,
            other => other.insert((place, (self.read)(place)?)),
        };
        Some(number(sector, cluster as usize % 128 * 4, 4) & 0x0fff_ffff)
    }

    /// The log's first cluster and size.
    fn find_log(&mut self) -> Option<(u32, u32)> {
        let mut cluster = self.root_cluster;
        // The piece of the long name that must come next; 0 for the entry itself.
        let mut awaited = None;
        for _ in 0..MOST_FOLDER_SECTORS / self.cluster_sectors {
            let first = self.first_sector(cluster)?;
            for place in first..first + self.cluster_sectors {
                for entry in (self.read)(place)?.as_chunks::<32>().0 {
                    awaited = match (entry[0], entry[11]) {
                        (0, _) => return None,
                        (DELETED, _) => None,
                        (order, LONG_NAME_PIECE) => {
                            let piece = order & 0x1f;
                            let follows = order == 0x42 || awaited == Some(piece);
                            piece.checked_sub(1).filter(|&before| follows && spells_log_name(entry, before))
                        }
                        (_, attributes) if awaited == Some(0) && attributes & FOLDER_OR_LABEL == 0 => {
                            return Some((number(entry, 20, 2) << 16 | number(entry, 26, 2), number(entry, 28, 4)));
                        }
                        _ => None,
                    };
                }
            }
            cluster = self.next(cluster)?;
        }
        None
    }
}

fn spells_log_name(entry: &[u8; 32], pieces_before: u8) -> bool {
    let wanted = LOG_FILE_NAME.bytes().chain([0]).skip(13 * usize::from(pieces_before));
    wanted.zip(LONG_NAME_PLACES).all(|(letter, at)| entry[at].eq_ignore_ascii_case(&letter) && entry[at + 1] == 0)
}
