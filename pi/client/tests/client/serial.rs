//! The real serial code, on pseudo-terminals, with the real image behind them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use pi_client::emulator::{Emulator, Setup, find_kernel, terminal_pair};
use pi_client::{Connection, Place, PowerSwitch, inputs};
use pi_protocol::{Payload, Reply, RunSettings};
use serialport::SerialPort;
use test_support::Scratch;

use crate::proxy::{Frame, Noise, Proxy};
use crate::{qemu, run};

fn on(port: impl Into<PathBuf>) -> Connection {
    Connection::new(Place::Device(port.into()))
}

#[track_caller]
fn assert_refused(connection: Connection, expected: &[&str]) {
    let error = format!("{:#}", connection.open().err().expect("it should fail"));
    assert!(expected.iter().all(|part| error.contains(part)), "{error}");
}

fn noise_changes_no_reply_and_repeats_no_run(seed: u64, count: usize) {
    let proxy = Proxy::start(&Setup::default(), Noise::new(seed, 20).filter());
    let (mut noisy, mut clean) = (on(proxy.port()).open().unwrap(), qemu());
    for input in inputs::random(seed, 100).take(count) {
        let settings = RunSettings::default();
        assert_eq!(noisy.run(settings, &input).unwrap(), clean.run(settings, &input).unwrap(), "seed {seed}");
    }
    assert!(noisy.traffic().resends > 0);
    assert_eq!(noisy.greet().unwrap().runs, count as u64, "seed {seed}");
    println!("seed {seed}: {count} inputs, {} resends", noisy.traffic().resends);
}

#[test]
fn a_noisy_link_to_qemu() {
    noise_changes_no_reply_and_repeats_no_run(1, 200);
}

#[test]
#[ignore = "accept"]
fn a_noisy_link_to_qemu_at_length() {
    thread::scope(|scope| {
        for seed in 2..7 {
            scope.spawn(move || noise_changes_no_reply_and_repeats_no_run(seed, 4000));
        }
    });
}

#[test]
fn hosts_share_a_port() {
    let emulator = Emulator::start(&Setup::default()).unwrap();
    thread::scope(|scope| {
        for host in 0..4 {
            let port = emulator.port();
            scope.spawn(move || {
                let mut board = on(port).open().unwrap();
                for number in 1000 * host..1000 * host + 100 {
                    // mov x0, #number
                    assert_eq!(run(&mut board, &[0xd280_0000 | number << 5]).after.x[0], u64::from(number));
                }
            });
        }
    });
    assert_eq!(on(emulator.port()).open().unwrap().greeting().runs, 400);
}

#[test]
fn a_restart_is_noticed_and_survived() {
    let proxy = Proxy::start(&Setup::default(), |frame| frame.bytes());
    let mut board = on(proxy.port()).open().unwrap();
    let (first, boot) = (run(&mut board, &[0xd280_0540]), board.greeting().boot);
    proxy.emulator.lock().unwrap().cycle().unwrap();
    assert_eq!(run(&mut board, &[0xd280_0540]), first);
    assert_ne!(board.greeting().boot, boot);
}

#[test]
fn a_version_mismatch_is_named() {
    let proxy = Proxy::start(&Setup::default(), |frame| {
        let mut payload = Payload::new();
        Reply::OtherVersion(77).encode(&mut payload);
        if frame.to_board { frame.bytes() } else { Frame { payload: &payload, ..frame }.bytes() }
    });
    assert_refused(on(proxy.port()), &["protocol version 77", "version 1", "cargo xtask firmware"]);
}

#[test]
fn a_wrong_port_is_explained() {
    let folder = Scratch::default();
    assert_refused(on(folder.join("ttyACM9")), &["there is no", "ttyACM9", "plugged in"]);
    let file = folder.write("notes", "keep me");
    assert_refused(on(&file), &["is not a serial port"]);
    assert_eq!(fs::read(file).unwrap(), b"keep me");
    let (_far, silent) = terminal_pair().unwrap();
    assert_refused(on(silent.name().unwrap()), &["no answer from a board", "pins 6, 8 and 10"]);
}

#[test]
fn a_missing_or_old_qemu_or_a_wrong_kernel_is_explained() {
    let folder = Scratch::default();
    let with = |setup| Connection { emulator: setup, ..Connection::new(Place::Qemu) };
    let program = |path: &Path| with(Setup { program: Some(path.to_owned()), ..Setup::default() });
    assert_refused(program(&folder.join("qemu")), &["not installed", "bookworm-backports"]);

    let script = folder.write("script", "#!/bin/sh\necho QEMU emulator version 7.2.17\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    // Made by another process: a file that we held open for writing may be busy in another test's child.
    test_support::succeed(test_support::command("cp").arg(&script).arg(folder.join("qemu")));
    assert_refused(program(&folder.join("qemu")), &["version 7.2.17", "too old", "QEMU 9"]);

    for kernel in [folder.join("absent"), script] {
        assert_refused(with(Setup { kernel: Some(kernel), ..Setup::default() }), &["--kernel", "cargo xtask firmware"]);
    }
}

#[test]
fn the_kernel_moves_itself_if_loaded_at_the_wrong_address() {
    let folder = Scratch::default();
    let mut image = fs::read(find_kernel(None).unwrap()).unwrap();
    image[8..16].copy_from_slice(&0x20_0000u64.to_le_bytes());
    let mut connection = Connection::new(Place::Qemu);
    connection.emulator.kernel = Some(folder.write("kernel8.img", image));
    assert_eq!(run(&mut connection.open().unwrap(), &[0xd280_0540]).after.x[0], 42);
}
