//! QEMU's raspi4b, with its UART on a pseudo-terminal that is then used as any serial port.

use std::ffi::OsString;
use std::io::{ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serialport::{SerialPort, TTYPort};

use crate::PowerSwitch;
pub use crate::kernel::find_kernel;
use crate::spawn::TiedChild;

const PROGRAM: &str = "qemu-system-aarch64";
const OLDEST_VERSION: u32 = 9;
const GETTING_QEMU: &str = "Install QEMU 9 or later: the package qemu-system-arm, which Debian 12 \
    has in bookworm-backports (`apt install -t bookworm-backports qemu-system-arm`)";

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// By default, `qemu-system-aarch64` on PATH.
    pub program: Option<PathBuf>,
    /// By default, the one that was built with this program.
    pub kernel: Option<PathBuf>,
    /// An image to put in the SD slot.
    pub card: Option<PathBuf>,
    /// A host thread for each core. That suits sweeps; single inputs pass faster within one thread.
    pub parallel: bool,
    pub extra_arguments: Vec<OsString>,
}

pub struct Emulator {
    /// First, so that it ends before its terminal does.
    process: Option<TiedChild>,
    setup: Setup,
    kernel: PathBuf,
    /// The board's end of the terminal, and ours. Holding both keeps it alive across restarts.
    ends: (TTYPort, TTYPort),
}

impl Emulator {
    pub fn start(setup: &Setup) -> Result<Self> {
        let kernel = find_kernel(setup.kernel.as_deref())?;
        check_version(setup.program())?;
        let mut emulator = Self { process: None, setup: setup.clone(), kernel, ends: terminal_pair()? };
        emulator.cycle()?;
        Ok(emulator)
    }

    /// The serial port that the board is on.
    pub fn port(&self) -> PathBuf {
        self.ends.1.name().unwrap_or_default().into()
    }

    /// As a power cut does. [`PowerSwitch::cycle`] starts it again.
    pub fn cut_power(&mut self) {
        self.process = None;
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.setup.program());
        let threads = if self.setup.parallel { "multi" } else { "single" };
        let uart = self.ends.0.as_raw_fd();
        // The small cache of translations is emptied before a sweep reuses a code page.
        // Never add -semihosting: through it, a fuzzed instruction could reach the host's files.
        command
            .args(["-M", "raspi4b", "-nodefaults", "-no-user-config"])
            .args(["-display", "none", "-serial", "chardev:uart"])
            .args(["-accel", &format!("tcg,thread={threads},tb-size=16")])
            .args(["-add-fd", &format!("fd={uart},set=1")])
            .args(["-chardev", "pipe,id=uart,path=/dev/fdset/1"])
            .arg("-kernel")
            .arg(&self.kernel);
        if let Some(card) = &self.setup.card {
            let file = card.to_string_lossy().replace(',', ",,");
            let drive = format!("if=sd,format=raw,file.driver=file,file.filename={file}");
            command.args(["-drive", &drive]);
        }
        command.args(&self.setup.extra_arguments);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(Stdio::piped());
        command
    }
}

impl PowerSwitch for Emulator {
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn cycle(&mut self) -> Result<()> {
        self.cut_power();
        let mut process = TiedChild::spawn(self.command(), self.ends.0.as_raw_fd()).context("cannot start QEMU")?;
        let mut stderr = process.child.stderr.take().context("QEMU has no stderr")?;
        // Read for as long as QEMU lives, so that it never blocks on a full pipe.
        let complaint = thread::spawn(move || {
            let mut start = Vec::new();
            let _ = stderr.by_ref().take(2000).read_to_end(&mut start);
            let _ = std::io::copy(&mut stderr, &mut std::io::sink());
            start
        });
        // QEMU opens the card after the terminal, and refuses a bad one at once.
        let wait = Duration::from_millis(if self.setup.card.is_some() { 300 } else { 30 });
        let started = Instant::now();
        while started.elapsed() < wait {
            thread::sleep(Duration::from_millis(10));
            if let Some(status) = process.child.try_wait()? {
                let text = complaint.join().unwrap_or_default();
                bail!("QEMU stopped ({status}): {}", String::from_utf8_lossy(&text).trim());
            }
        }
        self.process = Some(process);
        Ok(())
    }
}

impl Setup {
    fn program(&self) -> &Path {
        self.program.as_deref().unwrap_or(Path::new(PROGRAM))
    }
}

/// A raw pseudo-terminal that no child inherits: the far end, and the end that has a name.
pub fn terminal_pair() -> Result<(TTYPort, TTYPort)> {
    let (far, near) = TTYPort::pair().context("cannot make a pseudo-terminal")?;
    for end in [&far, &near] {
        fcntl(crate::spawn::borrow(end), FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((far, near))
}

pub fn check_version(program: &Path) -> Result<()> {
    let name = program.display();
    let output = match Command::new(program).arg("--version").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("pi:qemu needs {name}, which is not installed. {GETTING_QEMU}")
        }
        output => output.with_context(|| format!("cannot start {name}"))?,
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split_whitespace().skip_while(|&word| word != "version").nth(1);
    let version = version.with_context(|| format!("{name} is not QEMU. {GETTING_QEMU}"))?;
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(
        major >= Some(OLDEST_VERSION),
        "{name} is version {version}, which is too old to have the raspi4b machine. {GETTING_QEMU}"
    );
    Ok(())
}
