//! Numbered slots, for a component's handles and for WASI's objects.

use crate::stop::{Result, Stop};

/// Numbers start at 1, and the latest that was freed is given out first, as the canonical ABI has it.
#[derive(Clone)]
pub struct Slots<T> {
    items: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slots<T> {
    pub fn add(&mut self, item: T) -> u32 {
        let number = self.free.pop().unwrap_or_else(|| {
            self.items.push(None);
            self.items.len() as u32
        });
        self.items[number as usize - 1] = Some(item);
        number
    }

    pub fn get(&mut self, number: u32) -> Result<&mut T> {
        self.slot(number).and_then(Option::as_mut).ok_or_else(|| unknown(number))
    }

    pub fn remove(&mut self, number: u32) -> Result<T> {
        let item = self.slot(number).and_then(Option::take).ok_or_else(|| unknown(number))?;
        self.free.push(number);
        Ok(item)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().flatten()
    }

    fn slot(&mut self, number: u32) -> Option<&mut Option<T>> {
        self.items.get_mut(number.checked_sub(1)? as usize)
    }
}

fn unknown(number: u32) -> Stop {
    Stop::Violation(format!("handle {number} was used after it was dropped, or was never given out"))
}

pub fn wrong_type() -> Stop {
    Stop::violation("a handle was used as one of another resource type")
}
