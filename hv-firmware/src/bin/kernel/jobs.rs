//! Hands work from core 0 to the guest cores, through one mailbox each.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering};

use arrayvec::ArrayVec;
use hv_firmware::{guest, sweep};
use pi_protocol::sweep::{MAX_SWEEP_WORDS, Verdict, Words, encode_runs};
use pi_protocol::{GUEST_CORES, Payload, Report, Run, Start};

use crate::arch;
use crate::cpu::Core;
use crate::gic::{self, Interrupt};

const WORKERS: usize = *GUEST_CORES.end() as usize;

struct Letter {
    /// A share of a sweep, or else `bytes` holds an encoded run.
    sweep: Option<Words>,
    /// The run on the way there, and its report on the way back.
    bytes: Payload,
    verdicts: ArrayVec<Verdict, { MAX_SWEEP_WORDS as usize / WORKERS }>,
}

struct Mailbox {
    /// Who may touch the letter: the worker while this is set, else core 0.
    with_worker: AtomicBool,
    letter: UnsafeCell<Letter>,
}

// SAFETY: `with_worker` gives the letter to one core at a time, with release and acquire ordering.
unsafe impl Sync for Mailbox {}

static MAILBOXES: [Mailbox; WORKERS] = [const {
    Mailbox {
        with_worker: AtomicBool::new(false),
        letter: UnsafeCell::new(Letter { sweep: None, bytes: Payload::new_const(), verdicts: ArrayVec::new_const() }),
    }
}; WORKERS];

fn mailbox(core: u8) -> &'static Mailbox {
    &MAILBOXES[usize::from(core) - 1]
}

/// Core 0's side of the mailboxes. There is only one.
pub struct Workers(());

impl Workers {
    pub fn start() -> Self {
        let mut workers = Self(());
        for core in GUEST_CORES {
            // The worker hands its mailbox back when it is ready to be woken.
            mailbox(core).with_worker.store(true, Ordering::Release);
            arch::release_core(core);
            workers.letter(core);
        }
        workers
    }

    pub fn run(&mut self, run: Run<'_>, report: &mut Payload) {
        let core = run.settings.core;
        self.post(core, |letter| {
            letter.sweep = None;
            letter.bytes.clear();
            run.encode(&mut letter.bytes);
        });
        report.extend(self.letter(core).bytes.iter().copied());
    }

    pub fn sweep(&mut self, words: Words, runs: &mut Payload) {
        let share = words.count.div_ceil(WORKERS as u32);
        for core in GUEST_CORES {
            let part = words.part(share * u32::from(core - 1), share);
            self.post(core, |letter| letter.sweep = Some(part));
        }
        for core in GUEST_CORES {
            self.letter(core);
        }
        let verdicts = MAILBOXES.iter().flat_map(|mailbox| {
            // SAFETY: every worker has handed its letter back, and nothing is posted meanwhile.
            unsafe { &(*mailbox.letter.get()).verdicts }
        });
        encode_runs(verdicts.copied(), runs);
    }

    fn post(&mut self, core: u8, write: impl FnOnce(&mut Letter)) {
        write(self.letter(core));
        mailbox(core).with_worker.store(true, Ordering::Release);
        gic::wake(core);
    }

    /// Waits until the letter is core 0's.
    fn letter(&mut self, core: u8) -> &mut Letter {
        while mailbox(core).with_worker.load(Ordering::Acquire) {
            crate::sleep();
        }
        // SAFETY: the worker has let go, and `post` cannot be called while this borrow lasts.
        unsafe { &mut *mailbox(core).letter.get() }
    }
}

/// A guest core's whole life.
pub extern "C" fn serve(core: u8) -> ! {
    gic::start_core();
    // SAFETY: boot.s calls this once on each guest core, with that core's number.
    let mut cpu = unsafe { Core::take(core) };
    let mut report = Report::unchanged(Start::default());
    let mailbox = mailbox(core);
    loop {
        mailbox.with_worker.store(false, Ordering::Release);
        gic::wake(0);
        // Each job's interrupt is taken first, so that none is pending when the guest runs.
        loop {
            if gic::wait() == Interrupt::Wake && mailbox.with_worker.load(Ordering::Acquire) {
                break;
            }
        }
        // SAFETY: `with_worker` is set, so core 0 keeps away until we clear it.
        let letter = unsafe { &mut *mailbox.letter.get() };
        if let Some(words) = letter.sweep {
            letter.verdicts.clear();
            sweep::sweep(&mut cpu, words, |verdict| letter.verdicts.push(verdict));
        } else if let Some(run) = Run::decode(&letter.bytes) {
            let start = run.settings.start;
            guest::run(&mut cpu, run, &mut report);
            letter.bytes.clear();
            report.encode(start, &mut letter.bytes);
        }
    }
}
