//! Builds the firmware into `target/firmware`.

use std::path::PathBuf;

use anyhow::Result;
use test_support::repository;
use xshell::{Cmd, Shell};

use crate::tools::{bare_metal, qemu};

struct Firmware {
    package: &'static str,
    binary: &'static str,
    target: &'static str,
    /// The file that users copy to the hardware.
    file: &'static str,
    /// Makes that file from the linker's plain image.
    wrap: fn(Vec<u8>) -> Result<Vec<u8>>,
}

const HYPERVISOR: Firmware = Firmware {
    package: "hv-firmware",
    binary: "kernel",
    target: "aarch64-unknown-none-softfloat",
    file: "kernel8.img",
    wrap: Ok,
};

const ALL: &[Firmware] = &[HYPERVISOR];

pub fn run(shell: &Shell, _: &[String]) -> Result<()> {
    build_all(shell)?.iter().for_each(|path| println!("{}", path.display()));
    Ok(())
}

/// Gives the files that users copy to the hardware.
pub fn build_all(shell: &Shell) -> Result<Vec<PathBuf>> {
    ALL.iter().map(|firmware| firmware.build(shell)).collect()
}

/// The firmware, and the emulators that run it.
pub fn get_for_tests(shell: &Shell) -> Result<()> {
    qemu::get(shell)?;
    build_all(shell).map(drop)
}

/// Clippy sees the code that touches hardware only when it is run for that hardware.
pub fn lint(shell: &Shell) -> Result<()> {
    ALL.iter().try_for_each(|firmware| Ok(firmware.cargo(shell, "clippy")?.args(["--", "--deny", "warnings"]).run()?))
}

fn folder() -> PathBuf {
    repository("target/firmware")
}

impl Firmware {
    fn cargo<'a>(&self, shell: &'a Shell, command: &str) -> Result<Cmd<'a>> {
        let flag = bare_metal::sysroot(shell, self.target)?.map(|path| format!("--sysroot={}", path.display()));
        Ok(crate::cargo(shell)
            .args([command, "--release", "--locked", "--package", self.package, "--features", "board"])
            .args(["--target", self.target, "--target-dir"])
            .arg(folder())
            // This also keeps out the user's RUSTFLAGS, which are meant for the host.
            .env("CARGO_ENCODED_RUSTFLAGS", flag.unwrap_or_default()))
    }

    fn build(&self, shell: &Shell) -> Result<PathBuf> {
        self.cargo(shell, "build")?.run()?;
        let image = shell.read_binary_file(folder().join(self.target).join("release").join(self.binary))?;
        let path = folder().join(self.file);
        shell.write_file(&path, (self.wrap)(image)?)?;
        Ok(path)
    }
}
