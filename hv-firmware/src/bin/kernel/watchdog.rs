//! The power manager's watchdog. QEMU's fires the moment that it is armed, so it is left off there.

use pi_protocol::{Greeting, WATCHDOG_MILLIS};

use crate::arch;
use crate::mmio::Register;

const RESET_CONTROL: Register = Register::at(0xfe10_001c);
const COUNTDOWN: Register = Register::at(0xfe10_0024);
const PASSWORD: u32 = 0x5a00_0000;
const FULL_RESET: u32 = 0x20;
const TICKS: u32 = (WATCHDOG_MILLIS * 65_536 / 1000) as u32;

fn is_usable() -> bool {
    arch::counter_hz() == Greeting::BOARD_COUNTER_HZ
}

/// Starts the countdown afresh.
pub fn feed() {
    if is_usable() {
        COUNTDOWN.write(PASSWORD | TICKS);
        RESET_CONTROL.modify(0xff00_0030, PASSWORD | FULL_RESET);
    }
}
