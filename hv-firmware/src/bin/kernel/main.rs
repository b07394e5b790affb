//! kernel8.img: the hypervisor on a Raspberry Pi 4. Core 0 serves the link; the others run guests.

#![no_std]
#![no_main]

#[macro_use]
mod arch;
mod cpu;
mod gic;
mod jobs;
mod mmio;
mod sd;
mod uart;
mod watchdog;

use hv_firmware::log::Card;
use hv_firmware::server::{LineError, Machine, Server};
use pi_protocol::card::Sector;
use pi_protocol::sweep::Words;
use pi_protocol::{Payload, Run};

use crate::gic::Interrupt;

core::arch::global_asm!(
    include_str!("boot.s"),
    serve_link = sym serve_link,
    serve_jobs = sym jobs::serve,
);

/// How often core 0 wakes when nothing arrives.
const TICK_MILLIS: u32 = 100;

extern "C" fn serve_link() -> ! {
    watchdog::feed();
    uart::start();
    gic::start_distributor();
    gic::start_core();
    let mut board = Board { workers: jobs::Workers::start(), card: None };
    let mut server = Server::default();
    arch::start_timer(TICK_MILLIS);
    loop {
        server.poll(&mut board);
        uart::set_wakes(true);
        sleep();
        // Otherwise a resent request would keep waking us while a guest runs.
        uart::set_wakes(false);
    }
}

/// Core 0's sleep, until any interrupt.
fn sleep() {
    if gic::wait() == Interrupt::Timer {
        arch::start_timer(TICK_MILLIS);
    }
}

struct Board {
    workers: jobs::Workers,
    card: Option<sd::SdCard>,
}

impl Card for Board {
    fn start_card(&mut self) -> Option<()> {
        self.card = sd::SdCard::find();
        self.card.as_ref().map(drop)
    }

    fn read_sector(&mut self, place: u32) -> Option<Sector> {
        self.card.as_ref()?.read(place)
    }

    fn write_sector(&mut self, place: u32, sector: &Sector) -> Option<()> {
        self.card.as_ref()?.write(place, sector)
    }
}

impl Machine for Board {
    fn receive(&mut self) -> Option<Result<u8, LineError>> {
        uart::receive()
    }

    fn send(&mut self, byte: u8) {
        uart::send(byte);
    }

    fn set_baud(&mut self, rate: u32) {
        uart::set_baud(rate);
    }

    fn millis(&self) -> u64 {
        arch::millis()
    }

    fn feed_watchdog(&mut self) {
        watchdog::feed();
    }

    fn identity(&self) -> (u32, u32) {
        (read_register!("midr_el1") as u32, arch::counter_hz())
    }

    fn run(&mut self, run: Run<'_>, report: &mut Payload) {
        self.workers.run(run, report);
    }

    fn sweep(&mut self, words: Words, runs: &mut Payload) {
        self.workers.sweep(words, runs);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        instructions!("wfi");
    }
}
