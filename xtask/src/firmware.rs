//! Builds the firmware into `target/firmware`.

use std::path::PathBuf;

use anyhow::Result;
use test_support::repository;
use xshell::{Cmd, Shell};

use crate::tools::apt::{self, Need};
use crate::tools::{bare_metal, npm_project, qemu};

pub struct Firmware {
    package: &'static str,
    binary: &'static str,
    target: &'static str,
    /// The file that users copy to the hardware.
    file: &'static str,
    /// Makes that file from the linker's output.
    wrap: fn(Vec<u8>) -> Vec<u8>,
}

pub const HYPERVISOR: Firmware = Firmware {
    package: "hv-firmware",
    binary: "kernel",
    target: "aarch64-unknown-none-softfloat",
    file: "kernel8.img",
    wrap: |image| image,
};

const REBOOTER: Firmware = Firmware {
    package: "pico-rebooter",
    binary: "rebooter",
    target: "thumbv6m-none-eabi",
    file: "rebooter.uf2",
    wrap: |elf| uf2(&flash_contents(&elf)),
};

const ALL: &[Firmware] = &[HYPERVISOR, REBOOTER];

const PICO_FLASH: u32 = 0x1000_0000;
const PICO_EMULATOR: &str = "pico-rebooter/emulator";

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
    apt::install(shell, &[Need::program("mcopy", "mtools"), Need::file("/sbin/fsck.vfat", "dosfstools")])?;
    npm_project::get(shell, PICO_EMULATOR)?;
    build_all(shell).map(drop)
}

/// Clippy sees the code that touches hardware only when it is run for that hardware.
pub fn lint(shell: &Shell) -> Result<()> {
    npm_project::lint(shell, PICO_EMULATOR)?;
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

    pub fn build(&self, shell: &Shell) -> Result<PathBuf> {
        self.cargo(shell, "build")?.run()?;
        let image = shell.read_binary_file(folder().join(self.target).join("release").join(self.binary))?;
        let path = folder().join(self.file);
        shell.write_file(&path, (self.wrap)(image))?;
        Ok(path)
    }
}

/// The loadable segments of a 32-bit ELF file, each at its place in a Pico's flash.
fn flash_contents(elf: &[u8]) -> Vec<u8> {
    const LOADABLE: usize = 1;
    let word = |at: usize| u32::from_le_bytes([elf[at], elf[at + 1], elf[at + 2], elf[at + 3]]) as usize;
    let mut flash = Vec::new();
    for header in (word(28)..).step_by(32).take(word(44) & 0xffff) {
        let [kind, offset, address, length] = [0, 4, 12, 16].map(|field| word(header + field));
        if kind == LOADABLE && length > 0 {
            let start = address - PICO_FLASH as usize;
            flash.resize(flash.len().max(start + length), 0);
            flash[start..][..length].copy_from_slice(&elf[offset..][..length]);
        }
    }
    flash
}

/// The format that a Pico takes when it shows itself as a drive: 256 bytes of flash in each block.
fn uf2(image: &[u8]) -> Vec<u8> {
    const START: [u32; 2] = [0x0a32_4655, 0x9e5d_5157];
    const END: u32 = 0x0ab1_6f30;
    const HAS_FAMILY: u32 = 0x2000;
    const RP2040: u32 = 0xe48b_ff56;
    let count = image.len().div_ceil(256) as u32;
    let block = |(index, page): (u32, &[u8])| {
        let header = [START[0], START[1], HAS_FAMILY, PICO_FLASH + 256 * index, 256, index, count, RP2040];
        let mut block = [header.map(u32::to_le_bytes).as_flattened(), page].concat();
        block.resize(508, 0);
        block.into_iter().chain(END.to_le_bytes())
    };
    (0..).zip(image.chunks(256)).flat_map(block).collect()
}
