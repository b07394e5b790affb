//! Emscripten opens and examines files with Linux's system calls, and then uses them through WASI.

use super::Wasi;
use super::abi::{self, FileType, Result};
use super::tree::{Inode, Place, ROOT};
use crate::state::GuestMemory;

pub const CURRENT_DIRECTORY: i32 = -100;
const APPEND: u32 = 0o2000;
/// Linux's flag, and WASI's.
const OPEN_FLAGS: [(u32, u64); 4] = [
    (0o100, abi::OPEN_CREATE),
    (0o200, abi::OPEN_EXCLUSIVE),
    (0o1000, abi::OPEN_TRUNCATE),
    (0o200000, abi::OPEN_DIRECTORY),
];

/// Each gives its result, or the error number negated.
impl Wasi {
    pub fn openat(&mut self, directory: i32, path: &[u8], flags: u32) -> i32 {
        self.is_changed = true;
        let how = OPEN_FLAGS.iter().filter(|(linux, _)| flags & linux != 0).map(|(_, wasi)| wasi).sum();
        let rights = match flags & 3 {
            0 => abi::RIGHT_TO_READ,
            1 => abi::RIGHT_TO_WRITE,
            _ => abi::RIGHT_TO_READ | abi::RIGHT_TO_WRITE,
        };
        let append = if flags & APPEND == 0 { 0 } else { abi::FLAG_APPEND };
        as_linux(self.place_at(directory, path).and_then(|place| self.open(place, how, rights, append)))
    }

    pub fn faccessat(&mut self, directory: i32, path: &[u8]) -> i32 {
        as_linux(self.place_at(directory, path).and_then(Place::existing).and(Ok(0)))
    }

    /// An empty `path` stands for the descriptor itself.
    pub fn fstatat(&mut self, directory: i32, path: &[u8], memory: &mut GuestMemory<'_>, address: u32) -> i32 {
        let inode = match path {
            [] if directory != CURRENT_DIRECTORY => self.descriptor(directory as u32).map(|file| file.inode),
            _ => self.place_at(directory, path).and_then(Place::existing),
        };
        as_linux(inode.and_then(|inode| Ok(memory.write(address, self.stat(inode).as_flattened())?)).and(Ok(0)))
    }

    /// Emscripten has had two layouts of `struct stat`. Each one's mode, links and sizes lie where
    /// the other has padding, an owner or a time, so this is right in both.
    fn stat(&self, inode: Inode) -> [[u8; 4]; 22] {
        let mode = match self.tree.node(inode).file_type() {
            FileType::Directory => 0o040_777,
            FileType::Regular => 0o100_666,
            FileType::Unknown => 0o010_666,
        };
        let size = self.tree.contents(inode, &self.input).len() as u32;
        std::array::from_fn(|word| match 4 * word {
            4 | 12 => mode,
            0 | 8 | 16 => 1,
            24 | 40 => size,
            32 | 48 => 4096,
            _ => 0,
        })
        .map(u32::to_le_bytes)
    }

    fn place_at<'a>(&mut self, directory: i32, path: &'a [u8]) -> Result<Place<'a>> {
        let from_root = directory == CURRENT_DIRECTORY || path.starts_with(b"/");
        let from = if from_root { ROOT } else { self.descriptor(directory as u32)?.inode };
        self.tree.find(from, path)
    }
}

fn as_linux(result: Result<u32>) -> i32 {
    result.map_or_else(|errno| -(errno as i32), |value| value as i32)
}
