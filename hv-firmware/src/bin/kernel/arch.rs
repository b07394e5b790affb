//! System registers, barriers, caches and the clock.

/// Reads a system register by name.
macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: reading a system register at EL2 changes nothing.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}

/// Writes a register of the guest, its traps or the timer. Never use it on EL2's own translation.
macro_rules! write_register {
    ($name:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: these registers take effect only in the guest, or raise an interrupt that is masked.
        unsafe { core::arch::asm!(concat!("msr ", $name, ", {}"), in(reg) value, options(nostack)) };
    }};
}

/// Runs barriers, waits, and cache or TLB invalidations that take no operand.
macro_rules! instructions {
    ($($text:literal),+) => {{
        // SAFETY: such instructions alter no register and no memory.
        unsafe { core::arch::asm!($($text),+, options(nostack)) }
    }};
}

const CACHE_LINE_BYTES: usize = 64;

pub fn counter_hz() -> u32 {
    read_register!("cntfrq_el0") as u32
}

pub fn millis() -> u64 {
    read_register!("cntpct_el0") / u64::from(counter_hz() / 1000)
}

pub fn start_timer(millis: u32) {
    write_register!("cnthp_tval_el2", (counter_hz() / 1000 * millis).into());
    write_register!("cnthp_ctl_el2", 1);
    instructions!("isb");
}

pub fn stop_timer() {
    write_register!("cnthp_ctl_el2", 0);
    instructions!("isb");
}

/// Makes this core fetch `code` as it now is. `code` starts on a cache line.
pub fn publish_code(code: &[u32]) {
    for line in code.chunks(CACHE_LINE_BYTES / 4) {
        // SAFETY: cleaning a mapped line keeps its contents.
        unsafe { core::arch::asm!("dc cvau, {}", in(reg) line.as_ptr(), options(nostack)) };
    }
    instructions!("dsb ish", "ic iallu", "dsb ish", "isb");
}

/// Starts a core that waits in the boot stub's spin table.
pub fn release_core(core: u8) {
    let slot = 0xd8 + 8 * usize::from(core);
    // SAFETY: the slot is in the stub's page, which no Rust object uses. The core reads it with
    // its caches off, so it is cleaned to memory first.
    unsafe {
        core::arch::asm!(
            "adr {entry}, other_core",
            "str {entry}, [{slot}]",
            "dc civac, {slot}",
            "dsb sy",
            "sev",
            entry = out(reg) _,
            slot = in(reg) slot,
            options(nostack),
        );
    }
}
