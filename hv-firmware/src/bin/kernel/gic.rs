//! The GIC-400. Interrupts stay masked at EL2: they only end a WFI or a guest's turn.

use crate::arch;
use crate::mmio::Register;

const DISTRIBUTOR: Register = Register::at(0xff84_1000);
const SET_ENABLE: Register = DISTRIBUTOR.plus(0x100);
const CLEAR_ENABLE: Register = DISTRIBUTOR.plus(0x180);
const PRIORITY: Register = DISTRIBUTOR.plus(0x400);
const TARGETS: Register = DISTRIBUTOR.plus(0x800);
const SOFTWARE_INTERRUPT: Register = DISTRIBUTOR.plus(0xf00);
const INTERFACE: Register = Register::at(0xff84_2000);
const PRIORITY_MASK: Register = INTERFACE.plus(0x04);
const ACKNOWLEDGE: Register = INTERFACE.plus(0x0c);
const END_OF_INTERRUPT: Register = INTERFACE.plus(0x10);

const WAKE: usize = 0;
const TIMER: usize = 26;
const UART: usize = 153;
const SPURIOUS: usize = 1020;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interrupt {
    Wake,
    Timer,
    Other,
}

pub fn start_distributor() {
    for bank in 1..8 {
        CLEAR_ENABLE.plus(4 * bank).write(u32::MAX);
    }
    set_byte(TARGETS, UART, 1);
    enable(UART);
    DISTRIBUTOR.write(1);
}

pub fn start_core() {
    arch::stop_timer();
    CLEAR_ENABLE.write(u32::MAX);
    enable(WAKE);
    enable(TIMER);
    PRIORITY_MASK.write(0xff);
    // The boot stub has turned off the bypass lines, and that must stay.
    INTERFACE.modify(0x201, 1);
}

fn enable(id: usize) {
    set_byte(PRIORITY, id, 0x80);
    SET_ENABLE.plus(id / 32 * 4).write(1 << (id % 32));
}

fn set_byte(array: Register, id: usize, value: u32) {
    let shift = id % 4 * 8;
    array.plus(id / 4 * 4).modify(0xff << shift, value << shift);
}

pub fn wake(core: u8) {
    // The core must see our writes before it sees the interrupt.
    instructions!("dsb sy");
    SOFTWARE_INTERRUPT.write(1 << (16 + core) | WAKE as u32);
}

/// Sleeps until an interrupt comes. WFE would be a busy loop in QEMU.
pub fn wait() -> Interrupt {
    instructions!("dsb sy", "wfi");
    take()
}

/// Takes the pending interrupt, if any. The timer is stopped, since it would raise its own again.
pub fn take() -> Interrupt {
    let token = ACKNOWLEDGE.read();
    let interrupt = match token as usize & 0x3ff {
        SPURIOUS.. => return Interrupt::Other,
        WAKE => Interrupt::Wake,
        // The line can lag behind a timer that was stopped or started afresh.
        TIMER if read_register!("cnthp_ctl_el2") & 0b101 == 0b101 => {
            arch::stop_timer();
            Interrupt::Timer
        }
        _ => Interrupt::Other,
    };
    END_OF_INTERRUPT.write(token);
    instructions!("dsb sy");
    interrupt
}
