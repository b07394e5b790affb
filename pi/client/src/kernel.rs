//! The kernel image that QEMU boots.

use std::env;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// Empty if the firmware could not be built along with this crate.
const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernel8.img"));
/// Where this crate was built from. It may be gone.
const CHECKOUT: &str = env!("FIRMWARE_CHECKOUT");
const TARGET: &str = env!("FIRMWARE_TARGET");

/// `given`, or else the built-in image, or else one that lies near this program or in its checkout.
pub fn find_kernel(given: Option<&Path>) -> Result<PathBuf> {
    match given {
        Some(kernel) => checked(kernel),
        None if BUILT_IN.is_empty() => find_on_disk(&env::current_exe().unwrap_or_default(), Path::new(CHECKOUT)),
        None => built_in().context("cannot provide the kernel image"),
    }
}

/// Children inherit the file, so its path holds for them too.
fn built_in() -> Result<PathBuf> {
    static IN_MEMORY: OnceLock<File> = OnceLock::new();
    let file = match IN_MEMORY.get() {
        Some(file) => file,
        None => {
            let mut file = File::from(memfd_create("kernel8.img", MFdFlags::empty())?);
            file.write_all(BUILT_IN)?;
            IN_MEMORY.get_or_init(|| file)
        }
    };
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
}

fn find_on_disk(program: &Path, checkout: &Path) -> Result<PathBuf> {
    let folders = program.ancestors().skip(1).take(3).map(Path::to_owned).chain([checkout.join("target")]);
    let mut places = folders.flat_map(|folder| ["kernel8.img", "firmware/kernel8.img"].map(|name| folder.join(name)));
    let kernel = places.find(|path| path.is_file()).with_context(|| {
        let remedy = match checkout.join("xtask").is_dir() {
            true => {
                format!("run: (cd '{}' && cargo xtask firmware)", checkout.to_string_lossy().replace('\'', r"'\''"))
            }
            false => {
                format!("in its sources, run: rustup target add {TARGET} && cargo install --locked --path afl-shim")
            }
        };
        format!("pi:qemu needs a kernel image, and this afl-shim was built without one. To get it, {remedy}")
    })?;
    checked(&kernel)
}

fn checked(kernel: &Path) -> Result<PathBuf> {
    let advice = "--kernel takes the kernel8.img that `cargo xtask firmware` builds";
    let mut header = Vec::new();
    File::open(kernel)
        .and_then(|file| file.take(64).read_to_end(&mut header))
        .with_context(|| format!("{advice}, and {} cannot be read", kernel.display()))?;
    ensure!(header.get(56..60) == Some(b"ARM\x64"), "{} is not a kernel image: {advice}", kernel.display());
    Ok(fs::canonicalize(kernel)?)
}

#[test]
fn with_no_built_in_image_the_error_has_the_command_whose_result_is_then_found() {
    let root = test_support::Scratch::default();
    let (program, checkout) = (root.join("home/.cargo/bin/afl-shim"), root.join("sources"));
    let error = || find_on_disk(&program, &checkout).unwrap_err().to_string();
    assert!(error().contains("rustup target add aarch64-unknown-none-softfloat && cargo install"), "{}", error());

    root.write("sources/xtask/Cargo.toml", "");
    assert!(error().ends_with(&format!("run: (cd '{}' && cargo xtask firmware)", checkout.display())), "{}", error());

    let built = root.write("sources/target/firmware/kernel8.img", [&[0; 56][..], b"ARM\x64"].concat());
    assert_eq!(find_on_disk(&program, &checkout).unwrap(), built.canonicalize().unwrap());
}
