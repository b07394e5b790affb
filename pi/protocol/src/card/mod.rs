//! The log on the SD card, as the board writes it and the host reads it.
//!
//! The log is a file of zeros that is made with the card. The board only fills its sectors in
//! order, and never writes the file system's own, so a power cut cannot damage that.

mod fat;
mod record;

pub use fat::LogFile;
pub use record::{Kind, PART_BYTES, Part};

/// In the root folder of the card's second partition.
pub const LOG_FILE_NAME: &str = "subprocess_logs";

pub const SECTOR_BYTES: usize = 512;

pub type Sector = [u8; SECTOR_BYTES];

pub const BLANK: Sector = [0; _];
