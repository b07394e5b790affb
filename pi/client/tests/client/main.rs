//! The host's end against the firmware: its logic on a simulated link, and the real image in QEMU.

mod card;
mod guest;
mod hostile;
mod link;
mod observers;
mod parsers;
mod pico;
mod proxy;
mod rebooter;
mod serial;
mod simulation;
mod sweep;

use pi_client::{Board, Connection, Place, inputs};
use pi_protocol::{Report, RunSettings};

fn qemu() -> Board {
    Connection::new(Place::Qemu).open().unwrap()
}

fn run_with(board: &mut Board, settings: RunSettings, words: &[u32]) -> Report {
    board.run(settings, &inputs::from_words(words)).unwrap().required().unwrap()
}

fn run(board: &mut Board, words: &[u32]) -> Report {
    run_with(board, RunSettings::default(), words)
}
