//! Linear memories for Wasmtime that we map ourselves, so that growth can be undone.
//!
//! Compiled code checks no bounds: it relies on all that lies past a memory's size being
//! inaccessible. Changing that with `mprotect`, there and back, would cost more than most inputs
//! take to run. So a memory keeps a view of the same pages for each size that it has had, and
//! changes its size by moving to another view.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use nix::sys::memfd::{MFdFlags, memfd_create};
use wasmtime::{Config, LinearMemory, MemoryCreator, MemoryType};

/// The most that a memory can grow to.
const ADDRESS_SPACE: usize = 1 << 32;
/// Accesses with a larger constant offset are checked in the code.
const OFFSET_GUARD: usize = 32 << 20;
/// The start of a memory that its views share. Larger sizes use the first view with `mprotect`.
const SHARED_BYTES: usize = 64 << 20;
/// After this many, the view of the nearest size is changed with `mprotect`.
const MOST_VIEWS: usize = 64;
/// How much of undone growth stays resident, ready for the next input.
const KEPT_RESIDENT: usize = SHARED_BYTES;

thread_local! {
    /// How many of the next memories lie in a file from end to end.
    static WANTED_IN_FILES: Cell<usize> = const { Cell::new(0) };
}

/// Gives each of the first `count` memories that `work` makes a [`Mapping::file`].
pub fn with_memories_in_files<R>(count: usize, work: impl FnOnce() -> R) -> R {
    WANTED_IN_FILES.set(count);
    let result = work();
    WANTED_IN_FILES.set(0);
    result
}

#[derive(Default)]
pub struct Mappings {
    by_address: Mutex<HashMap<usize, Weak<Mapping>>>,
}

impl Mappings {
    /// With no reservation Wasmtime lets every growable memory move, and with this guard it still
    /// leaves out bounds checks. The heap of exceptions stays where it is.
    pub fn install(config: &mut Config) -> Arc<Self> {
        let mappings = Arc::new(Self::default());
        config.with_host_memory(mappings.clone()).memory_init_cow(false);
        config.memory_may_move(true).memory_reservation(0).memory_guard_size((ADDRESS_SPACE + OFFSET_GUARD) as u64);
        config
            .gc_heap_may_move(false)
            .gc_heap_reservation(ADDRESS_SPACE as u64)
            .gc_heap_guard_size(OFFSET_GUARD as u64);
        mappings
    }

    /// For a memory that has not grown yet.
    pub fn starting_at(&self, base: *mut u8) -> Option<Arc<Mapping>> {
        self.by_address.lock().unwrap_or_else(PoisonError::into_inner).get(&(base as usize))?.upgrade()
    }
}

// SAFETY: each memory starts as zeros, and at least `guard` bytes past its size and its reservation
// are inaccessible. It moves only if it has no reservation and can grow, which Wasmtime expects.
unsafe impl MemoryCreator for Mappings {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reservation: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let mapping = Mapping::new(minimum, maximum, reservation.unwrap_or(0), guard).map(Arc::new).map_err(|error| {
            format!("cannot reserve address space for a memory ({error}); is it limited, by `afl-fuzz -m` or `ulimit -v`?")
        })?;
        let mut known = self.by_address.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, mapping| mapping.strong_count() > 0);
        known.insert(mapping.base.load(Relaxed), Arc::downgrade(&mapping));
        Ok(Box::new(Memory(mapping)))
    }
}

pub struct Mapping {
    /// Of the current view.
    base: AtomicUsize,
    size: AtomicUsize,
    reservation: usize,
    guard: usize,
    /// `None` for a memory with one view.
    shared: Option<File>,
    /// How much of the first view lies in that file.
    file_bytes: usize,
    views: Mutex<Vec<View>>,
}

impl Mapping {
    fn new(minimum: usize, maximum: Option<usize>, reservation: usize, guard: usize) -> io::Result<Self> {
        // Shared pages take memory even when they are only read, as a snapshot reads them all.
        let wants_views = reservation == 0 && maximum != Some(minimum) && minimum <= SHARED_BYTES / 2;
        let is_all_in_file = reservation == 0 && WANTED_IN_FILES.replace(WANTED_IN_FILES.get().saturating_sub(1)) > 0;
        let file_bytes = if is_all_in_file { ADDRESS_SPACE } else { SHARED_BYTES };
        let shared = match is_all_in_file {
            true => Some(shared_pages(file_bytes)?),
            // Without them it is only slower.
            false => wants_views.then(|| shared_pages(file_bytes)).and_then(Result::ok),
        };
        let largest = maximum.unwrap_or(ADDRESS_SPACE).min(ADDRESS_SPACE).max(reservation);
        let mut first = View::reserve(largest + guard, shared.as_ref().zip(Some(file_bytes)))?;
        first.resize(minimum, guard)?;
        Ok(Self {
            base: first.base.into(),
            size: minimum.into(),
            reservation,
            guard,
            shared,
            file_bytes,
            views: Mutex::new(vec![first]),
        })
    }

    /// Valid until the size changes.
    pub fn bytes(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.base.load(Relaxed) as *mut u8, self.size.load(Relaxed))
    }

    /// The file that holds all of the memory, if it was made [`with_memories_in_files`].
    pub fn file(&self) -> Option<&File> {
        self.shared.as_ref().filter(|_| self.file_bytes == ADDRESS_SPACE)
    }

    /// The parts that may hold anything but zeros. Reading the rest of a file would allocate it.
    pub fn used_ranges(&self) -> Vec<Range<usize>> {
        let size = self.size.load(Relaxed);
        let Some(file) = self.file() else {
            return std::iter::once(0..size).collect();
        };
        // SAFETY: this only moves the position of an open file, which nothing reads.
        let seek = |from: usize, what| usize::try_from(unsafe { libc::lseek(file.as_raw_fd(), from as _, what) }).ok();
        let next = |from: usize| {
            let start = seek(from, libc::SEEK_DATA).filter(|&start| start < size)?;
            Some(start..seek(start, libc::SEEK_HOLE).map_or(size, |end| end.min(size)))
        };
        std::iter::successors(next(0), |range| next(range.end)).collect()
    }

    fn resize(&self, size: usize) -> io::Result<()> {
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        let view = match views.iter().position(|view| view.size == size) {
            Some(known) => known,
            None => {
                let shared = self.shared.as_ref().filter(|_| size <= SHARED_BYTES);
                let with_room = shared.filter(|_| views.len() < MOST_VIEWS);
                let new = with_room
                    .and_then(|shared| View::reserve(SHARED_BYTES + self.guard, Some((shared, SHARED_BYTES))).ok());
                let nearest = (1..views.len()).min_by_key(|&view| views[view].size.abs_diff(size));
                let view = if new.is_some() { views.len() } else { shared.and(nearest).unwrap_or(0) };
                views.extend(new);
                views[view].resize(size, self.guard)?;
                view
            }
        };
        self.base.store(views[view].base, Relaxed);
        self.size.store(size, Relaxed);
        Ok(())
    }

    /// Afterwards Wasmtime must be made to read the address and the size again.
    ///
    /// # Safety
    /// Nothing may refer to the memory's bytes: its store must be borrowed mutably.
    pub unsafe fn shrink_to(&self, size: usize) -> io::Result<()> {
        if let Some(surplus @ 1..) = self.size.load(Relaxed).checked_sub(size + KEPT_RESIDENT) {
            let start = self.base.load(Relaxed) + size + KEPT_RESIDENT;
            let advice = if self.file().is_some() { libc::MADV_REMOVE } else { libc::MADV_DONTNEED };
            // SAFETY: the range is within the view and holds zeros, which is what it will read as.
            unsafe { libc::madvise(start as _, surplus, advice) };
        }
        self.resize(size)
    }
}

fn shared_pages(bytes: usize) -> io::Result<File> {
    let file = File::from(memfd_create("wasm memory", MFdFlags::MFD_CLOEXEC)?);
    file.set_len(bytes as u64)?;
    Ok(file)
}

/// Address space of which only the first `size` bytes are accessible.
struct View {
    base: usize,
    length: usize,
    size: usize,
}

impl View {
    fn reserve(length: usize, shared: Option<(&File, usize)>) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice affects nothing else.
        let base = mapped(unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) })?;
        let view = Self { base, length, size: 0 };
        if let Some((shared, bytes)) = shared {
            let (length, flags) = (bytes.min(length), libc::MAP_SHARED | libc::MAP_FIXED);
            // SAFETY: this replaces only the start of the mapping that was just made.
            mapped(unsafe { libc::mmap(base as _, length, libc::PROT_NONE, flags, shared.as_raw_fd(), 0) })?;
        }
        Ok(view)
    }

    fn resize(&mut self, size: usize, guard: usize) -> io::Result<()> {
        if size + guard > self.length {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let (Range { start, end }, protection) = match size > self.size {
            true => (self.size..size, libc::PROT_READ | libc::PROT_WRITE),
            false => (size..self.size, libc::PROT_NONE),
        };
        // SAFETY: the range is within the view, and lies past every byte that is in use.
        if start < end && unsafe { libc::mprotect((self.base + start) as _, end - start, protection) } != 0 {
            return Err(io::Error::last_os_error());
        }
        self.size = size;
        Ok(())
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<usize> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: this is the whole view, and Wasmtime's handle to its memory is gone.
        unsafe { libc::munmap(self.base as _, self.length) };
    }
}

struct Memory(Arc<Mapping>);

// SAFETY: the first `byte_size` bytes at `as_ptr` are accessible, and the guard after them is not.
// The address changes only for growth past `byte_capacity`, or in `shrink_to`.
unsafe impl LinearMemory for Memory {
    fn byte_size(&self) -> usize {
        self.0.size.load(Relaxed)
    }

    fn byte_capacity(&self) -> usize {
        self.byte_size().max(self.0.reservation)
    }

    fn grow_to(&mut self, size: usize) -> wasmtime::Result<()> {
        Ok(self.0.resize(size)?)
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.base.load(Relaxed) as *mut u8
    }
}
