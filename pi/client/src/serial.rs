//! A real serial port, or the pseudo-terminal of an emulator.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use pi_protocol::BASE_BAUD;
use serialport::{ClearBuffer, SerialPort, TTYPort};

use crate::Wire;

const WRITE_TIMEOUT: Duration = Duration::from_millis(500);

const FINDING_THE_PORT: &str = "A Debug Probe or a Pico is usually /dev/ttyACM0 or /dev/ttyACM1; \
    `ls /dev/serial/by-id` lists names that do not change";

pub struct Serial {
    path: PathBuf,
    /// Carries the lock that shims take in turn. It is a record lock, since the `flock` of the
    /// port is serialport's, which keeps terminal programs away.
    turn: Option<File>,
    port: Option<TTYPort>,
    epoch: Instant,
}

impl Serial {
    /// Opens nothing yet.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), turn: None, port: None, epoch: Instant::now() }
    }

    fn open_file(&self) -> Result<File> {
        let name = self.name();
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
            .open(&self.path)
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    anyhow!("there is no {name}. Is it plugged in? {FINDING_THE_PORT}")
                }
                ErrorKind::PermissionDenied => anyhow!(
                    "no permission to use {name}. Join the group that owns it \
                     (`sudo usermod -aG dialout $USER`), then log in again"
                ),
                ErrorKind::ResourceBusy => anyhow!("another program is using {name}: close it"),
                _ => anyhow!("cannot open {name}: {error}. {FINDING_THE_PORT}"),
            })?;
        ensure!(
            file.metadata()?.file_type().is_char_device() && std::io::IsTerminal::is_terminal(&file),
            "{name} is not a serial port. {FINDING_THE_PORT}"
        );
        Ok(file)
    }

    fn open_port(&self) -> Result<TTYPort> {
        serialport::new(self.path.to_string_lossy(), BASE_BAUD)
            .exclusive(false)
            // A Debug Probe passes nothing until DTR is set.
            .dtr_on_open(true)
            .open_native()
            .with_context(|| format!("cannot set up {}. Is another program using it?", self.name()))
    }

    fn set_lock(&self, kind: i32) -> nix::Result<()> {
        let Some(file) = &self.turn else {
            return Ok(());
        };
        let whole = libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
        loop {
            match fcntl(file, FcntlArg::F_OFD_SETLKW(&whole)) {
                Err(Errno::EINTR) => {}
                result => return result.map(drop),
            }
        }
    }

    /// Does `action` on the port, and takes a timeout as nothing done.
    fn with_port<T: Default>(&mut self, action: impl FnOnce(&mut TTYPort) -> std::io::Result<T>) -> Result<T> {
        match action(self.port.as_mut().context("the port is closed")?) {
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => Ok(T::default()),
            result => result.with_context(|| format!("{} stopped working", self.name())),
        }
    }
}

impl Wire for Serial {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn acquire(&mut self) -> Result<()> {
        if self.turn.is_none() {
            self.turn = Some(self.open_file()?);
        }
        (self.set_lock(libc::F_WRLCK)).with_context(|| format!("cannot lock {}", self.name()))?;
        // Opening sets the rate, so it waits for our turn.
        if self.port.is_none() {
            self.port = Some(self.open_port()?);
        }
        Ok(())
    }

    fn release(&mut self) {
        if self.set_lock(libc::F_UNLCK).is_err() {
            self.close();
        }
    }

    fn close(&mut self) {
        self.port = None;
        self.turn = None;
    }

    fn set_baud(&mut self, rate: u32) -> Result<()> {
        self.with_port(|port| Ok(port.set_baud_rate(rate)?))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.with_port(|port| {
            port.set_timeout(WRITE_TIMEOUT)?;
            // Pieces this small never block once the port has said that it has room.
            let written = bytes.chunks(128).try_for_each(|piece| port.write_all(piece));
            if written.is_err() {
                // Nobody is reading. To the link, that is a lost frame.
                port.clear(ClearBuffer::Output)?;
            }
            written
        })
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> Result<usize> {
        self.with_port(|port| {
            port.set_timeout(timeout)?;
            match port.read(buffer)? {
                0 => Err(ErrorKind::BrokenPipe.into()),
                count => Ok(count),
            }
        })
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn sleep(&mut self, time: Duration) {
        std::thread::sleep(time);
    }
}
