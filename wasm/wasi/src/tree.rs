//! The files that a module sees. They exist only in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::abi::{Errno, FileType, Result};

/// What one run may add, after which the disk is full.
const MAX_ADDED_BYTES: usize = 256 << 20;
const MAX_NODES: usize = 100_000;
const MAX_NAME_BYTES: usize = 255;

pub type Inode = usize;
pub const ROOT: Inode = 0;

/// Cloning it copies no file's contents.
#[derive(Clone)]
pub struct Tree {
    nodes: Vec<Node>,
    added_bytes: usize,
    /// How many entries were ever made.
    links: u32,
}

pub type Entries = BTreeMap<Vec<u8>, Entry>;

#[derive(Clone, Copy)]
pub struct Entry {
    pub inode: Inode,
    /// Higher for a newer entry. It keeps a listing's place while other entries come and go.
    pub serial: u32,
}

#[derive(Clone)]
pub enum Node {
    Directory {
        parent: Inode,
        entries: Entries,
    },
    File {
        bytes: Arc<Vec<u8>>,
        is_read_only: bool,
    },
    /// A file that holds the input, until it is written.
    Input,
    /// Standard output or error.
    Output,
    Null,
    Random,
}

impl Node {
    pub fn empty_file() -> Self {
        Self::File { bytes: Arc::default(), is_read_only: false }
    }

    pub fn file_type(&self) -> FileType {
        match self {
            Self::Directory { .. } => FileType::Directory,
            Self::File { .. } | Self::Input => FileType::Regular,
            // A character device would pass for a terminal.
            Self::Output | Self::Null | Self::Random => FileType::Unknown,
        }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }
}

/// A name in a directory, which may or may not exist.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub directory: Inode,
    pub name: &'a [u8],
    pub inode: Option<Inode>,
}

impl Place<'_> {
    pub fn existing(self) -> Result<Inode> {
        self.inode.ok_or(Errno::NoEntry)
    }
}

impl Tree {
    pub fn new() -> Self {
        Self { nodes: vec![Node::Directory { parent: ROOT, entries: BTreeMap::new() }], added_bytes: 0, links: 0 }
    }

    pub fn node(&self, inode: Inode) -> &Node {
        &self.nodes[inode]
    }

    pub fn entries(&self, directory: Inode) -> Result<(Inode, &Entries)> {
        match self.node(directory) {
            Node::Directory { parent, entries } => Ok((*parent, entries)),
            _ => Err(Errno::NotDirectory),
        }
    }

    pub fn find<'a>(&self, from: Inode, path: &'a [u8]) -> Result<Place<'a>> {
        if path.is_empty() {
            return Err(Errno::NoEntry);
        }
        let mut place = Place { directory: from, name: b".", inode: Some(from) };
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            let directory = place.existing()?;
            let (parent, entries) = self.entries(directory)?;
            let inode = match name {
                b"." => Some(directory),
                b".." => Some(parent),
                _ if name.len() > MAX_NAME_BYTES => return Err(Errno::NameTooLong),
                _ => entries.get(name).map(|entry| entry.inode),
            };
            place = Place { directory, name, inode };
        }
        Ok(place)
    }

    /// Adds a node that no directory lists.
    pub fn add(&mut self, node: Node) -> Result<Inode> {
        if self.nodes.len() >= MAX_NODES {
            return Err(Errno::NoSpace);
        }
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    pub fn create(&mut self, place: Place<'_>, node: Node) -> Result<Inode> {
        if place.inode.is_some() {
            return Err(Errno::Exists);
        }
        let inode = self.add(node)?;
        self.link(place, inode)?;
        Ok(inode)
    }

    pub fn create_directory(&mut self, place: Place<'_>) -> Result<Inode> {
        self.create(place, Node::Directory { parent: place.directory, entries: BTreeMap::new() })
    }

    /// Creates the directories on the way too.
    pub fn create_path(&mut self, path: &str, node: Node) -> Result<Inode> {
        for (end, _) in path.match_indices('/').filter(|&(end, _)| end > 0) {
            let place = self.find(ROOT, &path.as_bytes()[..end])?;
            if place.inode.is_none() {
                self.create_directory(place)?;
            }
        }
        self.create(self.find(ROOT, path.as_bytes())?, node)
    }

    pub fn link(&mut self, place: Place<'_>, inode: Inode) -> Result {
        self.take_space(MAX_NAME_BYTES)?;
        self.links += 1;
        let entry = Entry { inode, serial: self.links };
        self.entries_mut(place)?.insert(place.name.to_vec(), entry);
        if let Node::Directory { parent, .. } = &mut self.nodes[inode] {
            *parent = place.directory;
        }
        Ok(())
    }

    pub fn remove(&mut self, place: Place<'_>, as_directory: bool) -> Result {
        match (self.entries(place.existing()?), as_directory) {
            (Ok(_), false) => Err(Errno::IsDirectory),
            (Err(error), true) => Err(error),
            (Ok((_, entries)), true) if !entries.is_empty() => Err(Errno::NotEmpty),
            _ => {
                self.entries_mut(place)?.remove(place.name);
                Ok(())
            }
        }
    }

    pub fn rename(&mut self, old: Place<'_>, new: Place<'_>) -> Result {
        let inode = old.existing()?;
        if new.inode == Some(inode) {
            return Ok(());
        }
        let parent_of =
            |&directory: &Inode| self.entries(directory).ok().filter(|_| directory != ROOT).map(|(parent, _)| parent);
        if std::iter::successors(Some(new.directory), parent_of).take(MAX_NODES).any(|above| above == inode) {
            return Err(Errno::Invalid);
        }
        self.entries_mut(old)?;
        if new.inode.is_some() {
            self.remove(new, self.node(inode).is_directory())?;
        }
        self.link(new, inode)?;
        self.entries_mut(old)?.remove(old.name);
        Ok(())
    }

    /// A regular file's bytes, made at least `least` long.
    pub fn bytes_mut(&mut self, inode: Inode, least: u64, input: &[u8]) -> Result<&mut Vec<u8>> {
        if let Node::Input = self.nodes[inode] {
            self.nodes[inode] = Node::File { bytes: Arc::new(input.to_vec()), is_read_only: false };
        }
        let length = self.contents(inode, input).len();
        self.take_space((least as usize).saturating_sub(length))?;
        match &mut self.nodes[inode] {
            Node::File { bytes, is_read_only: false } => {
                let bytes = Arc::make_mut(bytes);
                bytes.resize(length.max(least as usize), 0);
                Ok(bytes)
            }
            _ => Err(Errno::Invalid),
        }
    }

    /// Empty for all but regular files.
    pub fn contents<'a>(&'a self, inode: Inode, input: &'a [u8]) -> &'a [u8] {
        match self.node(inode) {
            Node::File { bytes, .. } => bytes,
            Node::Input => input,
            _ => &[],
        }
    }

    fn take_space(&mut self, bytes: usize) -> Result {
        let added = self.added_bytes.checked_add(bytes).filter(|&added| added <= MAX_ADDED_BYTES);
        self.added_bytes = added.ok_or(Errno::NoSpace)?;
        Ok(())
    }

    fn entries_mut(&mut self, place: Place<'_>) -> Result<&mut Entries> {
        match &mut self.nodes[place.directory] {
            _ if matches!(place.name, b"." | b"..") => Err(Errno::Invalid),
            Node::Directory { entries, .. } => Ok(entries),
            _ => Err(Errno::NotDirectory),
        }
    }
}
