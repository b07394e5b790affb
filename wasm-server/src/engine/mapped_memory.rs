//! Linear memories for Wasmtime that we map ourselves, so that growth can be undone.
//!
//! Each is a reservation that Wasmtime's code relies on instead of bounds checks. Only the first
//! `size` bytes are accessible, so shrinking one is an `mprotect`.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use wasmtime::{LinearMemory, MemoryCreator, MemoryType};

/// How much of undone growth stays resident, ready for the next input.
const KEPT_RESIDENT: usize = 64 << 20;

#[derive(Default)]
pub struct Mappings {
    by_address: Mutex<HashMap<usize, Weak<Mapping>>>,
}

impl Mappings {
    pub fn starting_at(&self, base: *mut u8) -> Option<Arc<Mapping>> {
        self.by_address.lock().unwrap_or_else(PoisonError::into_inner).get(&(base as usize))?.upgrade()
    }
}

// SAFETY: each memory is a fresh zeroed mapping of the reservation and guard that Wasmtime asks
// for, inaccessible past its size, and it never moves.
unsafe impl MemoryCreator for Mappings {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        _: Option<usize>,
        reservation: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let mapping = Mapping::reserve(reservation.unwrap_or(0).max(minimum), guard)
            .and_then(|mapping| mapping.grow_to(minimum).map(|()| Arc::new(mapping)))
            .map_err(|error| {
                format!("cannot reserve address space for a memory ({error}); is it limited, by `afl-fuzz -m` or `ulimit -v`?")
            })?;
        let mut known = self.by_address.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, mapping| mapping.strong_count() > 0);
        known.insert(mapping.base, Arc::downgrade(&mapping));
        Ok(Box::new(Memory(mapping)))
    }
}

pub struct Mapping {
    base: usize,
    capacity: usize,
    guard: usize,
    size: AtomicUsize,
}

impl Mapping {
    fn reserve(capacity: usize, guard: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice affects nothing else.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), capacity + guard, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { base: base as usize, capacity, guard, size: AtomicUsize::new(0) })
    }

    fn grow_to(&self, size: usize) -> io::Result<()> {
        if size > self.capacity {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.resize(self.size.load(Relaxed)..size, libc::PROT_READ | libc::PROT_WRITE, size)
    }

    /// Afterwards Wasmtime must be made to read the size again.
    ///
    /// # Safety
    /// Nothing may refer to the bytes past `size`: the memory's store must be borrowed mutably.
    pub unsafe fn shrink_to(&self, size: usize) -> io::Result<()> {
        let old_size = self.size.load(Relaxed);
        if let Some(surplus @ 1..) = old_size.checked_sub(size + KEPT_RESIDENT) {
            // SAFETY: the range is within the mapping and holds zeros, which is what it will read as.
            unsafe { libc::madvise((self.base + size + KEPT_RESIDENT) as _, surplus, libc::MADV_DONTNEED) };
        }
        self.resize(size..old_size, libc::PROT_NONE, size)
    }

    fn resize(&self, changed: std::ops::Range<usize>, protection: i32, size: usize) -> io::Result<()> {
        // SAFETY: the range is within the mapping, and lies past every byte that is in use.
        if !changed.is_empty()
            && unsafe { libc::mprotect((self.base + changed.start) as _, changed.len(), protection) } != 0
        {
            return Err(io::Error::last_os_error());
        }
        self.size.store(size, Relaxed);
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and Wasmtime's handle to it is gone.
        unsafe { libc::munmap(self.base as _, self.capacity + self.guard) };
    }
}

struct Memory(Arc<Mapping>);

// SAFETY: the first `byte_size` bytes at `as_ptr` are accessible, and the rest of the reservation
// and the guard are not.
unsafe impl LinearMemory for Memory {
    fn byte_size(&self) -> usize {
        self.0.size.load(Relaxed)
    }

    fn byte_capacity(&self) -> usize {
        self.0.capacity
    }

    fn grow_to(&mut self, size: usize) -> wasmtime::Result<()> {
        Ok(self.0.grow_to(size)?)
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.base as *mut u8
    }
}
