//! Learns which pages of a mapping are written, from write-protect faults.
//!
//! A page faults once and then stays writable, since protecting it after each input costs ten times as much as
//! copying it back. The handler passes every other fault on, and so does Wasmtime's, so either may be installed first.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use std::{io, mem, ptr};

use anyhow::{Context, Result, ensure};

/// A slot's range is one word, so that the handler never sees half of it: the first page, then this many bits of length.
const LENGTH_BITS: u32 = 28;

struct Slot {
    range: AtomicU64,
    log: AtomicPtr<Log>,
}

static SLOTS: [Slot; 4096] = [const { Slot { range: AtomicU64::new(0), log: AtomicPtr::new(ptr::null_mut()) } }; 4096];
static PREVIOUS_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

struct Log {
    start: usize,
    pages: Box<[AtomicU32]>,
    count: AtomicUsize,
}

pub struct WrittenPages {
    log: Box<Log>,
    slot: &'static Slot,
}

pub fn page_bytes() -> usize {
    static BYTES: OnceLock<usize> = OnceLock::new();
    // SAFETY: this only reads a constant of the system.
    *BYTES.get_or_init(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}

impl WrittenPages {
    /// Makes the range read-only, and starts to watch it.
    ///
    /// # Safety
    ///
    /// The range is whole pages of a mapping that outlives the result. One thread at a time writes to it, and never
    /// through a system call.
    pub unsafe fn watch(start: *mut u8, bytes: usize) -> Result<Self> {
        let (first, count) = (start as usize / page_bytes(), bytes / page_bytes());
        ensure!(count < 1 << LENGTH_BITS && first < 1 << (64 - LENGTH_BITS), "the mapping is too large to watch");
        install_handler();
        // SAFETY: zeros are valid atomics. Asking for them leaves a long log untouched until it is used.
        let pages = unsafe { Box::new_zeroed_slice(count).assume_init() };
        let log = Box::new(Log { start: start as usize, pages, count: AtomicUsize::new(0) });
        let pointer = ptr::from_ref(&*log).cast_mut();
        let claim = |slot: &&Slot| slot.log.compare_exchange(ptr::null_mut(), pointer, Acquire, Relaxed).is_ok();
        let slot = SLOTS.iter().find(claim).context("too many JavaScript heaps and memories are open at once")?;
        slot.range.store((first as u64) << LENGTH_BITS | count as u64, Release);
        let mut watched = Self { log, slot };
        watched.forget()?;
        Ok(watched)
    }

    pub fn count(&self) -> usize {
        self.log.count.load(Relaxed)
    }

    /// The offsets of each page that has been written since [`WrittenPages::forget`].
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let size = page_bytes();
        let starts = self.log.pages[..self.count()].iter().map(move |page| page.load(Relaxed) as usize * size);
        starts.map(move |start| start..start + size)
    }

    /// Protects every page again.
    pub fn forget(&mut self) -> Result<()> {
        self.log.count.store(0, Relaxed);
        if !self.log.protect(0..self.log.pages.len(), libc::PROT_READ) {
            return Err(io::Error::last_os_error()).context("cannot write-protect memory");
        }
        Ok(())
    }
}

impl Drop for WrittenPages {
    fn drop(&mut self) {
        self.log.protect(0..self.log.pages.len(), libc::PROT_READ | libc::PROT_WRITE);
        self.slot.range.store(0, Release);
        self.slot.log.store(ptr::null_mut(), Release);
    }
}

impl Log {
    fn protect(&self, pages: Range<usize>, access: c_int) -> bool {
        let start = self.start + pages.start * page_bytes();
        // SAFETY: the pages are in the watched range, which is still mapped.
        unsafe { libc::mprotect(start as *mut c_void, pages.len() * page_bytes(), access) == 0 }
    }

    fn record(&self, page: usize) -> bool {
        let (count, writable) = (self.count.load(Relaxed), libc::PROT_READ | libc::PROT_WRITE);
        if count < self.pages.len() && self.protect(page..page + 1, writable) {
            self.pages[count].store(page as u32, Relaxed);
            self.count.store(count + 1, Relaxed);
            return true;
        }
        // The kernel limits how often a mapping is split, so every page now counts as written.
        self.pages.iter().zip(0..).for_each(|(entry, page)| entry.store(page, Relaxed));
        self.count.store(self.pages.len(), Relaxed);
        self.protect(0..self.pages.len(), writable)
    }
}

fn install_handler() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    PREVIOUS_HANDLER.get_or_init(|| unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = (mem::zeroed(), mem::zeroed());
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        libc::sigaction(libc::SIGSEGV, &action, &mut previous);
        previous
    });
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which for this signal holds an address.
    let page = (unsafe { (*info).si_addr() } as usize / page_bytes()) as u64;
    for slot in &SLOTS {
        let range = slot.range.load(Acquire);
        let index = page.wrapping_sub(range >> LENGTH_BITS);
        // SAFETY: this thread was writing to the slot's range, so its owner is not being dropped.
        if index < range % (1 << LENGTH_BITS) && unsafe { &*slot.log.load(Acquire) }.record(index as usize) {
            return;
        }
    }
    // While another thread is still installing the handler, the instruction just faults again.
    let Some(previous) = PREVIOUS_HANDLER.get() else { return };
    type WithInfo = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: the previous handler is called as its own flags say. A default action is put back, and then ends the process.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => _ = libc::sigaction(signal, previous, ptr::null_mut()),
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
