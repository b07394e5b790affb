//! Passes files in and out, for an embedder that has a file system of its own.

use std::sync::Arc;

use crate::abi::Result;
use crate::state::Wasi;
use crate::tree::{Node, ROOT};

impl Wasi {
    /// Makes the directories on the way too.
    pub fn put_file(&mut self, path: &str, bytes: Vec<u8>) -> Result {
        self.tree_mut().create_path(path, Node::File { bytes: Arc::new(bytes), is_read_only: false }).map(drop)
    }

    /// Its parent must be there.
    pub fn put_directory(&mut self, path: &str) -> Result {
        let place = self.tree.find(ROOT, path.as_bytes())?;
        self.tree_mut().create_directory(place).map(drop)
    }

    pub fn file_at(&self, path: &str) -> Option<&[u8]> {
        match self.tree.node(self.tree.find(ROOT, path.as_bytes()).ok()?.inode?) {
            Node::File { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}
