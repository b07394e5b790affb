//! A module's memory, as the calls read and write it.

#[derive(Debug)]
pub struct OutOfBounds;

/// Whoever implements this can note each write, so that it can be undone.
pub trait LinearMemory {
    fn bytes(&self) -> &[u8];

    fn writable(&mut self, address: u32, length: usize) -> Result<&mut [u8], OutOfBounds>;

    fn read(&self, address: u32, length: usize) -> Result<&[u8], OutOfBounds> {
        self.bytes().get(address as usize..).and_then(|rest| rest.get(..length)).ok_or(OutOfBounds)
    }

    /// A little-endian number of up to eight bytes.
    fn read_number(&self, address: u32, bytes: usize) -> Result<u64, OutOfBounds> {
        Ok(self.read(address, bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), OutOfBounds> {
        self.writable(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }
}
