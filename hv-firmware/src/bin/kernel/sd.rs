//! An SD card on an SDHCI controller: polled, one data line, one sector at a time.

use pi_protocol::card::{BLANK, SECTOR_BYTES, Sector};

use crate::mmio::Register;
use crate::{arch, watchdog};

/// A board has its slot on EMMC2. QEMU puts the card on the older controller.
const CONTROLLERS: [Register; 2] = [Register::at(0xfe34_0000), Register::at(0xfe30_0000)];

const BLOCK_SIZE_AND_COUNT: usize = 0x04;
const ARGUMENT: usize = 0x08;
const COMMAND: usize = 0x0c;
const RESPONSE: usize = 0x10;
const DATA: usize = 0x20;
const STATE: usize = 0x24;
const HOST_CONTROL: usize = 0x28;
const CLOCK_CONTROL: usize = 0x2c;
const EVENTS: usize = 0x30;
const EVENT_ENABLE: usize = 0x34;
const CAPABILITIES: usize = 0x40;

const LINES_BUSY: u32 = 0b11;
const POWER_3V3: u32 = 0xf00;
const CLOCK_ON: u32 = 1;
const CLOCK_STABLE: u32 = 1 << 1;
const CLOCK_TO_CARD: u32 = 1 << 2;
const LONGEST_DATA_TIMEOUT: u32 = 0xe << 16;
const RESET_ALL: u32 = 1 << 24;
const RESET_LINES: u32 = 0b11 << 25;

const COMMAND_DONE: u32 = 1;
const TRANSFER_DONE: u32 = 1 << 1;
const READY_TO_WRITE: u32 = 1 << 4;
const READY_TO_READ: u32 = 1 << 5;
const ERRORS: u32 = 0xffff_8000;

// A command: its index, then the length of its response and which checks apply to it.
const CHECKED: u32 = 0x1a << 16;
const WITH_DATA: u32 = 1 << 21;
const GO_IDLE: u32 = 0;
const SEND_IDENTITY: u32 = 2 << 24 | 0x09 << 16;
const SEND_ADDRESS: u32 = 3 << 24 | CHECKED;
const SELECT: u32 = 7 << 24 | CHECKED | 1 << 16;
const CHECK_VOLTAGE: u32 = 8 << 24 | CHECKED;
const SEND_STATUS: u32 = 13 << 24 | CHECKED;
const SET_BLOCK_LENGTH: u32 = 16 << 24 | CHECKED;
const READ_BLOCK: u32 = 17 << 24 | CHECKED | WITH_DATA | 1 << 4;
const WRITE_BLOCK: u32 = 24 << 24 | CHECKED | WITH_DATA;
const SEND_CONDITIONS: u32 = 41 << 24 | 0x02 << 16;
const APPLICATION_COMMAND: u32 = 55 << 24 | CHECKED;

const AROUND_3V3: u32 = 0x00ff_8000;
const HIGH_CAPACITY: u32 = 1 << 30;
const POWERED_UP: u32 = 1 << 31;
const STATUS_ERRORS: u32 = 0xfdf9_0000;

/// The standard allows a card 1 s to power up, and half that for a write.
const PATIENCE_MILLIS: u64 = 1500;

pub struct SdCard {
    controller: Register,
    /// The card's address on the bus, in the top half.
    address: u32,
    /// Older cards count bytes instead.
    counts_sectors: bool,
    /// The card's clock is off, or at the 400 kHz of identification.
    is_slow: bool,
}

impl SdCard {
    pub fn find() -> Option<Self> {
        CONTROLLERS
            .into_iter()
            .find_map(|controller| Self { controller, address: 0, counts_sectors: false, is_slow: true }.start())
    }

    pub fn read(&self, place: u32) -> Option<Sector> {
        self.start_transfer(READ_BLOCK, place, READY_TO_READ)?;
        let mut sector = BLANK;
        for word in sector.as_chunks_mut().0 {
            *word = self.register(DATA).read().to_le_bytes();
        }
        self.await_event(TRANSFER_DONE).map(|()| sector)
    }

    pub fn write(&self, place: u32, sector: &Sector) -> Option<()> {
        self.start_transfer(WRITE_BLOCK, place, READY_TO_WRITE)?;
        for &word in sector.as_chunks().0 {
            self.set(DATA, u32::from_le_bytes(word));
        }
        // This comes once the card has stopped being busy. Only its status tells whether all went well.
        self.await_event(TRANSFER_DONE)?;
        (self.command(SEND_STATUS, self.address)? & STATUS_ERRORS == 0).then_some(())
    }

    fn start(mut self) -> Option<Self> {
        self.reset(RESET_ALL)?;
        self.set(HOST_CONTROL, POWER_3V3);
        self.set(EVENT_ENABLE, u32::MAX);
        self.set_clock(400)?;
        self.command(GO_IDLE, 0)?;
        // Cards from before version 2 do not answer this.
        let offer = if self.command(CHECK_VOLTAGE, 0x1aa) == Some(0x1aa) { HIGH_CAPACITY } else { 0 };
        let mut conditions = None;
        wait_until(|| {
            conditions =
                self.command(APPLICATION_COMMAND, 0).and_then(|_| self.command(SEND_CONDITIONS, AROUND_3V3 | offer));
            conditions.is_none_or(|conditions| conditions & POWERED_UP != 0)
        })?;
        self.counts_sectors = conditions? & HIGH_CAPACITY != 0;
        self.command(SEND_IDENTITY, 0)?;
        self.address = self.command(SEND_ADDRESS, 0)? & 0xffff_0000;
        self.command(SELECT, self.address)?;
        self.command(SET_BLOCK_LENGTH, SECTOR_BYTES as u32)?;
        self.set_clock(25_000)?;
        self.is_slow = false;
        Some(self)
    }

    fn register(&self, offset: usize) -> Register {
        self.controller.plus(offset)
    }

    /// The controller can lose a write that comes within two card clocks of the last. As in Linux's
    /// sdhci-iproc, every write is followed by a wait until the clock is fast.
    fn set(&self, offset: usize, value: u32) {
        self.register(offset).write(value);
        if self.is_slow {
            pause();
        }
    }

    fn reset(&self, what: u32) -> Option<()> {
        self.set(CLOCK_CONTROL, self.register(CLOCK_CONTROL).read() | what);
        wait_until(|| self.register(CLOCK_CONTROL).read() & what == 0)
    }

    fn set_clock(&self, kilohertz: u32) -> Option<()> {
        // If the controller does not give its own clock, too high a guess only slows the card.
        let base_megahertz = Some(self.register(CAPABILITIES).read() >> 8 & 0xff).filter(|&base| base != 0);
        let half_divisor = (base_megahertz.unwrap_or(200) * 1000).div_ceil(2 * kilohertz);
        let setting = LONGEST_DATA_TIMEOUT | (half_divisor & 0xff) << 8 | half_divisor >> 8 << 6 | CLOCK_ON;
        let control = self.register(CLOCK_CONTROL);
        self.set(CLOCK_CONTROL, control.read() & !CLOCK_TO_CARD);
        self.set(CLOCK_CONTROL, setting);
        wait_until(|| control.read() & CLOCK_STABLE != 0)?;
        self.set(CLOCK_CONTROL, setting | CLOCK_TO_CARD);
        Some(())
    }

    fn start_transfer(&self, command: u32, place: u32, ready: u32) -> Option<()> {
        let address = if self.counts_sectors { place } else { place.checked_mul(SECTOR_BYTES as u32)? };
        self.set(BLOCK_SIZE_AND_COUNT, 1 << 16 | SECTOR_BYTES as u32);
        self.command(command, address).filter(|status| status & STATUS_ERRORS == 0)?;
        self.await_event(ready)
    }

    /// Gives the first word of the response.
    fn command(&self, command: u32, argument: u32) -> Option<u32> {
        wait_until(|| self.register(STATE).read() & LINES_BUSY == 0)?;
        self.set(EVENTS, u32::MAX);
        self.set(ARGUMENT, argument);
        self.set(COMMAND, command);
        self.await_event(COMMAND_DONE).map(|()| self.register(RESPONSE).read())
    }

    fn await_event(&self, event: u32) -> Option<()> {
        let events = self.register(EVENTS);
        let happened = wait_until(|| events.read() & (event | ERRORS) != 0).filter(|()| events.read() & ERRORS == 0);
        if happened.is_none() {
            self.reset(RESET_LINES);
        }
        happened
    }
}

/// The wait is bounded, so the watchdog need not end it.
fn wait_until(mut is_done: impl FnMut() -> bool) -> Option<()> {
    watchdog::feed();
    let deadline = arch::millis() + PATIENCE_MILLIS;
    loop {
        let is_late = arch::millis() > deadline;
        if is_done() {
            return Some(());
        } else if is_late {
            return None;
        }
    }
}

/// At least a millisecond. That is far over the four clocks that Linux waits, and enough for a card's first 74.
fn pause() {
    let until = arch::millis() + 2;
    while arch::millis() < until {}
}
