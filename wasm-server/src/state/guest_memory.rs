//! A module's memory as steps and imports use it: checked, and with every write marked for the reset.

use std::ops::Range;

use super::marks::Marks;

pub struct GuestMemory<'a> {
    bytes: &'a mut [u8],
    marks: Marks<'a>,
}

#[derive(Debug)]
pub struct OutOfBounds;

impl<'a> GuestMemory<'a> {
    pub fn new(bytes: &'a mut [u8], marks: Marks<'a>) -> Self {
        Self { bytes, marks }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    fn range(&self, address: u32, length: usize) -> Result<Range<usize>, OutOfBounds> {
        let end = (address as usize).checked_add(length).filter(|&end| end <= self.len());
        Ok(address as usize..end.ok_or(OutOfBounds)?)
    }

    pub fn read(&self, address: u32, length: usize) -> Result<&[u8], OutOfBounds> {
        Ok(&self.bytes[self.range(address, length)?])
    }

    /// A little-endian number of up to eight bytes.
    pub fn read_number(&self, address: u32, bytes: usize) -> Result<u64, OutOfBounds> {
        Ok(self.read(address, bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn writable(&mut self, address: u32, length: usize) -> Result<&mut [u8], OutOfBounds> {
        let range = self.range(address, length)?;
        self.marks.set(range.clone());
        Ok(&mut self.bytes[range])
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), OutOfBounds> {
        self.writable(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn copy(&mut self, to: u32, from: u32, length: usize) -> Result<(), OutOfBounds> {
        let source = self.range(from, length)?;
        self.writable(to, length)?;
        self.bytes.copy_within(source, to as usize);
        Ok(())
    }
}
