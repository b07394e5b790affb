//! From offsets in the instrumented binary to those of the original.

use std::ops::Range;

#[derive(Default)]
pub struct Sites {
    pub sites: Vec<Site>,
    /// Where the module's own functions lie in the new binary.
    bodies: Range<usize>,
}

pub struct Site {
    /// Counted from the start of `bodies`.
    pub position: u32,
    pub original: u32,
    pub is_access: bool,
}

impl Sites {
    pub(super) fn len(&self) -> usize {
        self.sites.len()
    }

    pub(super) fn shift_from(&mut self, first: usize, distance: usize) {
        self.sites[first..].iter_mut().for_each(|site| site.position += distance as u32);
    }

    pub(super) fn place(&mut self, start: usize, length: usize) {
        self.bodies = start..start + length;
    }

    /// The original offset for one in the new binary; `None` inside a helper.
    ///
    /// Compiled code may fold a load into a later instruction and blame that one, so a fault in
    /// memory goes to the nearest access before it.
    pub fn original(&self, offset: usize, is_memory_fault: bool) -> Option<u32> {
        let position = self.bodies.contains(&offset).then(|| (offset - self.bodies.start) as u32)?;
        let before = &self.sites[..self.sites.partition_point(|site| site.position <= position)];
        before.iter().rev().find(|site| site.is_access || !is_memory_fault).map(|site| site.original)
    }
}
