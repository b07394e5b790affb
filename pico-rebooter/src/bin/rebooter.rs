//! The rebooter on a Pico or a Pico W: a USB serial port, and GP16, which drives the transistor.

#![no_std]
#![no_main]

use cortex_m::peripheral::NVIC;
use embedded_hal::digital::OutputPin;
use pico_rebooter::Rebooter;
use rp2040_hal::fugit::MicrosDurationU32;
use rp2040_hal::gpio::{PinState, Pins};
use rp2040_hal::pac::{self, Interrupt, interrupt};
use rp2040_hal::timer::Alarm;
use rp2040_hal::usb::UsbBus;
use rp2040_hal::{Sio, Timer, Watchdog, clocks};
use usb_device::bus::UsbBusAllocator;
use usb_device::device::{StringDescriptors, UsbDeviceBuilder, UsbVidPid};
use usbd_serial::{SerialPort, USB_CLASS_CDC};

// SAFETY: memory.x puts this section, and nothing else, where the boot ROM looks for it.
#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

const CRYSTAL_HZ: u32 = 12_000_000;
const TICK: MicrosDurationU32 = MicrosDurationU32::millis(5);
/// A reset lets go of the pin, so even a fault in this program cannot keep the Pi off.
const WATCHDOG: MicrosDurationU32 = MicrosDurationU32::millis(1000);
/// The shared numbers for a serial port that is told apart by its name.
const USB_ID: UsbVidPid = UsbVidPid(0x16c0, 0x27dd);

#[rp2040_hal::entry]
fn main() -> ! {
    let mut chip = pac::Peripherals::take().unwrap();
    let mut watchdog = Watchdog::new(chip.WATCHDOG);
    let resets = &mut chip.RESETS;
    let pins = Pins::new(chip.IO_BANK0, chip.PADS_BANK0, Sio::new(chip.SIO).gpio_bank0, resets);
    // Until now the pad's pull-down has kept the transistor off.
    let mut base = pins.gpio16.into_push_pull_output_in_state(PinState::Low);

    let clocks = clocks::init_clocks_and_plls(
        CRYSTAL_HZ,
        chip.XOSC,
        chip.CLOCKS,
        chip.PLL_SYS,
        chip.PLL_USB,
        resets,
        &mut watchdog,
    )
    .unwrap();
    watchdog.start(WATCHDOG);
    let mut timer = Timer::new(chip.TIMER, resets, &clocks);
    let mut alarm = timer.alarm_0().unwrap();
    alarm.enable_interrupt();

    let bus = UsbBusAllocator::new(UsbBus::new(chip.USBCTRL_REGS, chip.USBCTRL_DPRAM, clocks.usb_clock, true, resets));
    let mut serial = SerialPort::new(&bus);
    let names = StringDescriptors::default().manufacturer("afl-shim").product("rebooter").serial_number("1");
    let builder = UsbDeviceBuilder::new(&bus, USB_ID).device_class(USB_CLASS_CDC);
    let mut device = builder.strings(&[names]).unwrap().max_packet_size_0(64).unwrap().build();

    let mut rebooter = Rebooter::default();
    loop {
        watchdog.feed();
        device.poll(&mut [&mut serial]);
        let millis = timer.get_counter().duration_since_epoch().to_millis();
        let mut packet = [0; 64];
        let count = serial.read(&mut packet).unwrap_or(0);
        // If the host is not reading, the answer is lost. It must never hold us up.
        let mut send = |byte| _ = serial.write(&[byte]);
        for &byte in &packet[..count] {
            rebooter.receive(byte, millis, &mut send);
        }
        let Ok(()) = base.set_state(rebooter.cuts_power(millis).into());
        rebooter.acknowledge(millis, send);

        alarm.clear_interrupt();
        alarm.schedule(TICK).unwrap();
        sleep();
    }
}

/// Until USB or the alarm wants us. Each handler only masks itself, and that ends the WFE.
fn sleep() {
    for source in [Interrupt::USBCTRL_IRQ, Interrupt::TIMER_IRQ_0] {
        NVIC::unpend(source);
        // SAFETY: the handlers share no data with this code.
        unsafe { NVIC::unmask(source) };
    }
    cortex_m::asm::wfe();
}

#[interrupt]
fn USBCTRL_IRQ() {
    NVIC::mask(Interrupt::USBCTRL_IRQ);
}

#[interrupt]
fn TIMER_IRQ_0() {
    NVIC::mask(Interrupt::TIMER_IRQ_0);
}

/// Waits for the watchdog.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        cortex_m::asm::wfe();
    }
}
