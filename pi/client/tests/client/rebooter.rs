//! The Pico's firmware in its emulator, watched at USB and at the pin.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use pi_client::emulator::{Emulator, Setup};
use pi_client::{PowerSwitch, Rebooter, Serial, Wire, inputs};
use pi_protocol::Request;
use pi_protocol::frame::Header;
use pi_protocol::rebooter::PULSE;

use crate::pico::Pico;
use crate::proxy::Frame;

fn watched_pico() -> (Pico, Receiver<(bool, u64)>) {
    let (changes, pin) = mpsc::channel();
    (Pico::start(move |high, millis| _ = changes.send((high, millis))), pin)
}

fn rebooter_on(port: &Path) -> Rebooter {
    Rebooter::new(Box::new(Serial::new(port)))
}

fn framed(payload: &[u8]) -> Vec<u8> {
    Frame { to_board: true, header: Header::default(), payload }.bytes()
}

/// Writes the bytes, and closes the port.
fn send(port: &Path, bytes: &[u8]) {
    let mut serial = Serial::new(port);
    serial.acquire().unwrap();
    serial.write(bytes).unwrap();
}

#[track_caller]
fn assert_one_pulse(pin: &Receiver<(bool, u64)>) {
    let [(rose, start), (fell, end)] = [(); 2].map(|()| pin.recv_timeout(Duration::from_secs(60)).unwrap());
    assert!(rose && !fell && (495..=510).contains(&(end - start)), "{start} to {end}");
}

#[test]
fn the_pin_moves_only_on_command() {
    let (pico, pin) = watched_pico();
    let junk = inputs::random(1, 2000).next().unwrap();
    send(&pico.port(), &[&junk, PULSE, b"r\nAT\r", &framed(&Request::Hello.encode()), &framed(PULSE)[..12]].concat());
    let mut rebooter = rebooter_on(&pico.port());
    // Its answer shows that the Pico has read all that.
    rebooter.check().unwrap();
    assert!(pin.try_recv().is_err());

    for _ in 0..2 {
        rebooter.cycle().unwrap();
        assert_one_pulse(&pin);
    }
    rebooter.check().unwrap();
    assert!(pin.try_recv().is_err());
}

#[test]
fn the_pulse_ends_when_the_host_has_gone() {
    let (pico, pin) = watched_pico();
    send(&pico.port(), &framed(PULSE));
    assert_one_pulse(&pin);
}

#[test]
fn the_boards_port_is_not_taken_for_the_rebooters() {
    let emulator = Emulator::start(&Setup::default()).unwrap();
    let error = rebooter_on(&emulator.port()).check().unwrap_err().to_string();
    assert!(error.contains("swapped"), "{error}");
}
