//! A guest core: its memory, its traps, and the way in and out.

use core::mem::MaybeUninit;

use arrayvec::ArrayVec;
use hv_firmware::guest::{Cpu, Exit, Pace};
use hv_firmware::stage2::{self, Placement, Tables};
use pi_protocol::{Breach, Exception, PAGE_BYTES, PAGE_WORDS, Scratch, Start, State, VECTOR_ADDRESS, class, digest};

use crate::arch;
use crate::gic::{self, Interrupt};

core::arch::global_asm!(include_str!("switch.s"));

unsafe extern "C" {
    fn enter_guest(x: &mut [u64; 31]) -> u64;
    safe fn load_vectors(v: &[[u64; 2]; 32]);
    safe fn store_vectors(v: &mut [[u64; 2]; 32], fpcr: &mut u64, fpsr: &mut u64);
}

// What `enter_guest` returns.
const IRQ: u64 = 1;
const FIQ: u64 = 2;

const PSTATE_SP_EL1: u64 = 1;
const PSTATE_AARCH32: u64 = 1 << 4;
const PSTATE_STEP: u64 = 1 << 21;
const SERROR_PENDING: u64 = 1 << 8;
const CODE_PAGES: usize = 32;
const GUARD_WORD: u64 = 0xa5c3_5a3c_a5c3_5a3c;

/// Sets the registers that confine the guest. Many of them start unknown on a real core.
macro_rules! control_registers {
    ($($name:literal = $value:expr,)+) => {
        fn write_control_registers(tables: u64) {
            $(write_register!($name, $value);)+
            write_register!("vttbr_el2", tables);
            instructions!("dsb ish", "isb", "tlbi alle1", "dsb ish", "isb");
        }

        /// Any change to one register changes this.
        fn sum_control_registers() -> u64 {
            read_register!("vttbr_el2")$(.rotate_left(3) ^ read_register!($name))+
        }
    };
}

control_registers! {
    // Stage 2 on, with cacheable memory; interrupts to EL2; and every trap that Armv8.0 has: waits,
    // SMC, ID registers, the core's own registers, caches, TLBs and memory controls.
    "hcr_el2" = 0xd7ff_f039,
    // Debug exceptions to EL2; debug and performance registers trap; all six counters stay EL1's.
    "mdcr_el2" = 0xf66,
    // CPACR_EL1 traps, and floating point does not.
    "cptr_el2" = 0x8000_33ff,
    "hstr_el2" = 0,
    // The physical counter and timer trap.
    "cnthctl_el2" = 0,
    "cntvoff_el2" = 0,
    "vtcr_el2" = stage2::CONTROL,
    "vpidr_el2" = read_register!("midr_el1"),
    // Every core shows the guest the same number, so that cores can be compared.
    "vmpidr_el2" = 0x8000_0000,
    // Stage 1 off, caches on, and no alignment checks.
    "sctlr_el1" = 0x30d5_1804,
    "cpacr_el1" = 0x30_0000,
    "tcr_el1" = 0,
    "ttbr0_el1" = 0,
    "ttbr1_el1" = 0,
    "mair_el1" = 0,
    "contextidr_el1" = 0,
    "csselr_el1" = 0,
    "pmuserenr_el0" = 0,
    "osdlr_el1" = 0,
}

#[repr(C, align(4096))]
struct Memory {
    tables: Tables,
    /// One is mapped at a time.
    code: [[u32; PAGE_WORDS]; CODE_PAGES],
    guard_below: Scratch,
    scratch: Scratch,
    guard_above: Scratch,
}

static mut MEMORY: [MaybeUninit<Memory>; 3] = [const { MaybeUninit::zeroed() }; 3];

pub struct Core {
    /// Not a reference, since the guest writes to it behind our back.
    memory: *mut Memory,
    page: usize,
    /// What the code page should hold, before its zeros.
    loaded: ArrayVec<u32, PAGE_WORDS>,
    control_sum: u64,
    stepping: bool,
}

impl Core {
    /// # Safety
    /// Call it once on each guest core, with that core's number.
    pub unsafe fn take(number: u8) -> Self {
        let all = (&raw mut MEMORY).cast::<Memory>();
        let mut core = Self {
            memory: all.wrapping_add(usize::from(number) - 1),
            page: 0,
            loaded: ArrayVec::new(),
            control_sum: 0,
            stepping: false,
        };
        core.confine();
        core
    }

    fn memory(&self) -> &Memory {
        // SAFETY: the memory is this core's alone, and zeros are valid for it. The guest runs
        // only inside `enter`, which takes `&mut self`.
        unsafe { &*self.memory }
    }

    fn memory_mut(&mut self) -> &mut Memory {
        // SAFETY: as for `memory`.
        unsafe { &mut *self.memory }
    }

    fn placement(&self) -> Placement {
        let at = |offset: usize| (self.memory.expose_provenance() + offset) as u64;
        Placement {
            tables: at(core::mem::offset_of!(Memory, tables)),
            code: at(core::mem::offset_of!(Memory, code) + self.page * PAGE_BYTES),
            scratch: at(core::mem::offset_of!(Memory, scratch)),
        }
    }

    /// Maps the current code page, and blanks it.
    fn map_memory(&mut self) {
        let (placement, page) = (self.placement(), self.page);
        self.loaded.clear();
        let memory = self.memory_mut();
        placement.write(&mut memory.tables);
        memory.code[page].fill(0);
        arch::publish_code(&memory.code[page]);
    }

    fn confine(&mut self) {
        self.map_memory();
        self.memory_mut().guard_below.fill(GUARD_WORD);
        self.memory_mut().guard_above.fill(GUARD_WORD);
        // The OS lock is set after a reset, and would block single-stepping.
        write_register!("oslar_el1", 0);
        write_control_registers(self.placement().tables);
        self.control_sum = sum_control_registers();
    }

    fn find_breach(&self) -> Option<Breach> {
        let memory = self.memory();
        let (input, rest) = memory.code[self.page].split_at(self.loaded.len());
        let altered = (input.iter().zip(&self.loaded)).fold(0, |bits, (a, b)| bits | a ^ b);
        let guard_altered = |page: &Scratch| page.iter().any(|&word| word != GUARD_WORD);
        if rest.iter().fold(altered, |bits, word| bits | word) != 0 {
            Some(Breach::CodePage)
        } else if guard_altered(&memory.guard_below) || guard_altered(&memory.guard_above) {
            Some(Breach::GuardMemory)
        } else if !self.placement().is_written(&memory.tables) {
            Some(Breach::TranslationTables)
        } else {
            (sum_control_registers() != self.control_sum).then_some(Breach::ControlRegister)
        }
    }
}

impl Cpu for Core {
    fn load(&mut self, words: &[u32]) {
        let (page, touched) = (self.page, self.loaded.len().max(words.len()));
        self.loaded.clear();
        self.loaded.extend(words.iter().copied());
        let code = &mut self.memory_mut().code[page][..touched];
        code[..words.len()].copy_from_slice(words);
        code[words.len()..].fill(0);
        // Drops the last page, and whatever a speculative translation left (Cortex-A72 erratum 1319367).
        instructions!("tlbi vmalls12e1");
        arch::publish_code(code);
    }

    fn turn_page(&mut self) {
        self.page = (self.page + 1) % CODE_PAGES;
        self.map_memory();
    }

    fn reset(&mut self, start: Start) {
        self.memory_mut().scratch = *start.scratch();
        load_vectors(&start.state().v);
        write_register!("sp_el0", start.state().sp);
        write_register!("sp_el1", start.state().sp);
        write_register!("vbar_el1", VECTOR_ADDRESS);
        write_register!("par_el1", 0);
        write_register!("tpidr_el0", 0);
        write_register!("tpidrro_el0", 0);
        write_register!("tpidr_el1", 0);
        write_register!("cntkctl_el1", 0);
        write_register!("cntv_ctl_el0", 0);
        write_register!("cntv_cval_el0", 0);
        forget_guest_exception();
        instructions!("clrex");
    }

    fn set_pace(&mut self, pace: Pace) {
        self.stepping = pace == Pace::Stepped;
        write_register!("mdscr_el1", self.stepping.into());
        match pace {
            Pace::Stepped => arch::stop_timer(),
            Pace::FullSpeed { millis } => arch::start_timer(millis),
        }
    }

    fn enter(&mut self, state: &mut State) -> Exit {
        write_register!("elr_el2", state.pc);
        let step = if self.stepping { PSTATE_STEP } else { 0 };
        write_register!("spsr_el2", state.pstate | step);
        loop {
            // SAFETY: `confine` has set stage 2 and the traps, and `pstate` is a start state's or
            // one that the guest left, so below EL2. The guest can write only its scratch page.
            let vector = unsafe { enter_guest(&mut state.x) };
            if vector != IRQ && vector != FIQ {
                break;
            }
            // After any other interrupt, ELR_EL2 and SPSR_EL2 carry on where the guest was.
            if gic::take() == Interrupt::Timer {
                return Exit::TimerExpired;
            }
        }

        // The guest cannot write ESR_EL1, so a value there means that it took an exception itself.
        let (syndrome, resume, pstate, address) = match read_register!("esr_el1") {
            0 => (
                read_register!("esr_el2"),
                read_register!("elr_el2"),
                read_register!("spsr_el2"),
                read_register!("far_el2"),
            ),
            syndrome => {
                let taken =
                    (syndrome, read_register!("elr_el1"), read_register!("spsr_el1"), read_register!("far_el1"));
                forget_guest_exception();
                taken
            }
        };
        let mut exception = Exception { syndrome: syndrome as u32, pc: resume, address };
        if matches!(exception.class(), class::SVC | class::SVC32 | class::HVC) {
            // A call returns to the next instruction. The syndrome gives its length.
            exception.pc -= if syndrome & 1 << 25 == 0 { 2 } else { 4 };
        }
        if let Some(syndrome) = take_late_serror() {
            exception.syndrome = syndrome;
        }
        if exception.class() == class::SERROR && self.stepping {
            // Only one instruction can be to blame.
            exception.pc = state.pc;
        }
        if !exception.has_address() {
            exception.address = 0;
        }

        state.pc = exception.pc;
        state.pstate = pstate & !PSTATE_STEP;
        state.sp = match pstate & (PSTATE_AARCH32 | PSTATE_SP_EL1) {
            PSTATE_SP_EL1 => read_register!("sp_el1"),
            _ => read_register!("sp_el0"),
        };
        match exception.class() {
            class::STEP => Exit::Stepped,
            _ => Exit::Exception(exception),
        }
    }

    fn read_vectors(&self, state: &mut State) {
        store_vectors(&mut state.v, &mut state.fpcr, &mut state.fpsr);
    }

    fn scratch_digest(&self) -> u64 {
        digest(&self.memory().scratch)
    }

    fn take_breach(&mut self) -> Option<Breach> {
        self.find_breach().inspect(|_| self.confine())
    }
}

fn forget_guest_exception() {
    write_register!("esr_el1", 0);
    write_register!("elr_el1", 0);
    write_register!("spsr_el1", 0);
}

/// A bus error can arrive after its access has retired. Taking it now blames the right input.
fn take_late_serror() -> Option<u32> {
    instructions!("dsb sy", "isb");
    (read_register!("isr_el1") & SERROR_PENDING != 0).then(|| {
        instructions!("msr daifclr, #4", "isb", "msr daifset, #4");
        read_register!("esr_el2") as u32
    })
}
