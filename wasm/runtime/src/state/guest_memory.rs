//! A module's memory as steps and imports use it: checked, and with every write marked for the reset.

use std::ops::Range;

use wasm_wasi::{LinearMemory, OutOfBounds};

use crate::state::marks::Marks;

pub struct GuestMemory<'a> {
    bytes: &'a mut [u8],
    marks: Marks<'a>,
}

impl<'a> GuestMemory<'a> {
    pub fn new(bytes: &'a mut [u8], marks: Marks<'a>) -> Self {
        Self { bytes, marks }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    fn range(&self, address: u32, length: usize) -> Result<Range<usize>, OutOfBounds> {
        let end = (address as usize).checked_add(length).filter(|&end| end <= self.len());
        Ok(address as usize..end.ok_or(OutOfBounds)?)
    }

    pub fn copy(&mut self, to: u32, from: u32, length: usize) -> Result<(), OutOfBounds> {
        let source = self.range(from, length)?;
        self.writable(to, length)?;
        self.bytes.copy_within(source, to as usize);
        Ok(())
    }
}

impl LinearMemory for GuestMemory<'_> {
    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn writable(&mut self, address: u32, length: usize) -> Result<&mut [u8], OutOfBounds> {
        let range = self.range(address, length)?;
        self.marks.set(range.clone());
        Ok(&mut self.bytes[range])
    }
}
