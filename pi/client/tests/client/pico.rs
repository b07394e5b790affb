//! The rebooter's real UF2 in rp2040js, with its USB port on a pseudo-terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pi_client::emulator::terminal_pair;
use serialport::{SerialPort, TTYPort};
use test_support::{command, paths, repository};

pub struct Pico {
    node: Child,
    port: TTYPort,
}

impl Pico {
    /// `on_pin` hears of each change of GP16: whether it is now high, and the Pico's time in milliseconds.
    pub fn start(mut on_pin: impl FnMut(bool, u64) + Send + 'static) -> Self {
        paths::installed(repository("pico-rebooter/emulator/node_modules"));
        let mut node = (command("node").arg(repository("pico-rebooter/emulator/pico.mjs")))
            .arg(paths::installed(repository("target/firmware/rebooter.uf2")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut far, port) = terminal_pair().unwrap();
        far.set_timeout(Duration::from_secs(3600)).unwrap();
        pump(far.try_clone_native().unwrap(), node.stdin.take().unwrap());
        pump(node.stdout.take().unwrap(), far);

        let (events, (ready, is_ready)) = (BufReader::new(node.stderr.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            for line in events.lines().map_while(Result::ok) {
                match line.split(' ').collect::<Vec<_>>()[..] {
                    ["ready"] => ready.send(()).unwrap(),
                    ["pin", level, millis] => on_pin(level == "high", millis.parse().unwrap()),
                    _ => eprintln!("rp2040js: {line}"),
                }
            }
        });
        let pico = Self { node, port };
        is_ready.recv_timeout(Duration::from_secs(60)).expect("the Pico appears on USB");
        pico
    }

    pub fn port(&self) -> PathBuf {
        self.port.name().unwrap().into()
    }
}

impl Drop for Pico {
    fn drop(&mut self) {
        _ = self.node.kill();
        _ = self.node.wait();
    }
}

fn pump(mut from: impl Read + Send + 'static, mut to: impl Write + Send + 'static) {
    thread::spawn(move || {
        let mut buffer = [0; 256];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..count]).is_ok()
        {}
    });
}
