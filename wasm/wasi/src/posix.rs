//! Emscripten opens and examines files with Linux's system calls, and then uses them through WASI.

use crate::abi::{self, Errno, FileType, Result};
use crate::memory::LinearMemory;
use crate::posix::StatLayout::{Bytes88, Bytes96, Bytes112};
use crate::state::{self, Wasi};
use crate::tree::{Inode, Place, ROOT};

pub const CURRENT_DIRECTORY: i32 = -100;
const APPEND: u32 = 0o2000;
/// Linux's flag, and WASI's.
const OPEN_FLAGS: [(u32, u64); 4] = [
    (0o100, abi::OPEN_CREATE),
    (0o200, abi::OPEN_EXCLUSIVE),
    (0o1000, abi::OPEN_TRUNCATE),
    (0o200000, abi::OPEN_DIRECTORY),
];
const BLOCK_BYTES: u32 = 4096;

/// Emscripten's layouts of `struct stat`, by their sizes. Each ends with `st_ino`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatLayout {
    /// Up to 3.1.15. It also stands in where the release is in doubt: the mode, links and sizes of
    /// the newest layout lie where this has padding or an owner, so they are filled in too.
    Bytes88 = 88,
    /// Up to 3.1.41.
    Bytes112 = 112,
    Bytes96 = 96,
}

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

    /// Nothing is a symbolic link. `realpath` needs to hear that, and not that the file is missing.
    pub fn readlinkat(&mut self, directory: i32, path: &[u8]) -> i32 {
        as_linux(self.place_at(directory, path).and_then(Place::existing).and(Err(Errno::Invalid)))
    }

    pub fn mkdirat(&mut self, directory: i32, path: &[u8]) -> i32 {
        as_linux(self.place_at(directory, path).and_then(|place| self.tree_mut().create_directory(place)).and(Ok(0)))
    }

    pub fn unlinkat(&mut self, directory: i32, path: &[u8], as_directory: bool) -> i32 {
        let place = self.place_at(directory, path);
        as_linux(place.and_then(|place| self.tree_mut().remove(place, as_directory)).and(Ok(0)))
    }

    pub fn renameat(&mut self, old_directory: i32, old: &[u8], new_directory: i32, new: &[u8]) -> i32 {
        let (old, new) = (self.place_at(old_directory, old), self.place_at(new_directory, new));
        as_linux(old.and_then(|old| self.tree_mut().rename(old, new?)).and(Ok(0)))
    }

    pub fn getcwd(&self, memory: &mut dyn LinearMemory, address: u32, size: u32) -> i32 {
        as_linux(match size {
            0 => Err(Errno::Invalid),
            1 => Err(Errno::Range),
            _ => memory.write(address, b"/\0").map_err(Errno::from).and(Ok(2)),
        })
    }

    /// An empty `path` stands for the descriptor itself.
    pub fn fstatat(
        &mut self,
        directory: i32,
        path: &[u8],
        layout: StatLayout,
        memory: &mut dyn LinearMemory,
        address: u32,
    ) -> i32 {
        let inode = match path {
            [] if directory != CURRENT_DIRECTORY => self.descriptor(directory as u32).map(|file| file.inode),
            _ => self.place_at(directory, path).and_then(Place::existing),
        };
        as_linux(inode.and_then(|inode| Ok(memory.write(address, &self.stat(inode, layout))?)).and(Ok(0)))
    }

    fn stat(&self, inode: Inode, layout: StatLayout) -> Vec<u8> {
        let mode = match self.tree.node(inode).file_type() {
            FileType::Directory => 0o040_777,
            FileType::Regular => 0o100_666,
            FileType::Unknown => 0o010_666,
        };
        let size = self.tree.contents(inode, &self.input).len() as u32;
        let (number, blocks) = (inode as u32 + 1, size.div_ceil(BLOCK_BYTES));
        let time = (state::EPOCH_NANOS / 1_000_000_000) as u32;
        let field = |offset: u32| match (layout, offset) {
            (_, 0) => 1,
            _ if offset == layout as u32 - 8 => number,
            (Bytes96 | Bytes88, 4) | (Bytes112 | Bytes88, 12) => mode,
            (Bytes96 | Bytes88, 8) | (Bytes112 | Bytes88, 16) => 1,
            (Bytes96 | Bytes88, 24) | (Bytes112 | Bytes88, 40) => size,
            (Bytes96 | Bytes88, 32) | (Bytes112 | Bytes88, 48) => BLOCK_BYTES,
            (Bytes96, 36) | (Bytes112 | Bytes88, 52) => blocks,
            (Bytes96, 40) | (_, 56 | 72) | (Bytes112, 88) => time,
            _ => 0,
        };
        (0..layout as u32).step_by(4).flat_map(|offset| field(offset).to_le_bytes()).collect()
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
