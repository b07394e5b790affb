//! The PL011 on GPIO 14 and 15: 8 data bits, no parity, one stop bit.

use hv_firmware::server::LineError;
use pi_protocol::BASE_BAUD;

use crate::mmio::Register;

/// `init_uart_clock` in config.txt.
const CLOCK_HZ: u32 = 48_000_000;

const GPIO_FUNCTIONS_10_TO_19: Register = Register::at(0xfe20_0004);
const GPIO_FUNCTIONS_30_TO_39: Register = Register::at(0xfe20_000c);
const GPIO_PULLS_0_TO_15: Register = Register::at(0xfe20_00e4);

const DATA: Register = Register::at(0xfe20_1000);
const FLAGS: Register = DATA.plus(0x18);
const DIVISOR: Register = DATA.plus(0x24);
const DIVISOR_64THS: Register = DATA.plus(0x28);
const LINE_CONTROL: Register = DATA.plus(0x2c);
const CONTROL: Register = DATA.plus(0x30);
const FIFO_LEVELS: Register = DATA.plus(0x34);
const INTERRUPT_MASK: Register = DATA.plus(0x38);

const BUSY: u32 = 1 << 3;
const RECEIVE_EMPTY: u32 = 1 << 4;
const TRANSMIT_FULL: u32 = 1 << 5;
const FRAMING_ERROR_OR_BREAK: u32 = 0b101 << 8;

pub fn start() {
    // GPIO 30 to 33 join this UART to the Bluetooth chip, unless an overlay has undone that.
    GPIO_FUNCTIONS_30_TO_39.modify(0xfff, 0);
    GPIO_FUNCTIONS_10_TO_19.modify(0o77 << 12, 0o44 << 12); // ALT0
    GPIO_PULLS_0_TO_15.modify(0xf << 28, 0b01 << 30); // a loose receive wire idles high
    FIFO_LEVELS.write(0); // wake early, at an eighth
    set_wakes(false);
    set_baud(BASE_BAUD);
}

pub fn set_baud(rate: u32) {
    while FLAGS.read() & BUSY != 0 {}
    CONTROL.write(0);
    let sixty_fourths = (4 * CLOCK_HZ + rate / 2) / rate;
    DIVISOR.write(sixty_fourths / 64);
    DIVISOR_64THS.write(sixty_fourths % 64);
    LINE_CONTROL.write(0x70); // 8 bits with FIFOs; this write also latches the divisor
    CONTROL.write(0x301); // receive, transmit, enable
}

/// Whether a byte that arrives ends core 0's sleep.
pub fn set_wakes(wakes: bool) {
    INTERRUPT_MASK.write(if wakes { 0x50 } else { 0 }); // receive, and receive timeout
}

pub fn receive() -> Option<Result<u8, LineError>> {
    (FLAGS.read() & RECEIVE_EMPTY == 0).then(|| match DATA.read() {
        data if data & FRAMING_ERROR_OR_BREAK == 0 => Ok(data as u8),
        _ => Err(LineError),
    })
}

pub fn send(byte: u8) {
    while FLAGS.read() & TRANSMIT_FULL != 0 {}
    DATA.write(byte.into());
}
