//! An open file.

use crate::tree::Inode;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub inode: Inode,
    pub position: u64,
    pub flags: u16,
    pub can_read: bool,
    pub can_write: bool,
    /// The name of a directory that is open from the start.
    pub preopened_as: Option<&'static str>,
}

impl Descriptor {
    pub fn new(inode: Inode, can_read: bool, can_write: bool) -> Self {
        Self { inode, position: 0, flags: 0, can_read, can_write, preopened_as: None }
    }
}
