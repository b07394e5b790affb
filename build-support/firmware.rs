//! For a build script: compiles the Pi's kernel, so that the binary can carry it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "aarch64-unknown-none-softfloat";

/// Makes `kernel8.img` in `OUT_DIR`. It is empty in a debug build, and where Rust lacks the target: nothing is installed.
pub fn compile(checkout: &Path) {
    println!("cargo::rustc-env=FIRMWARE_TARGET={TARGET}");
    println!("cargo::rustc-env=FIRMWARE_CHECKOUT={}", checkout.display());
    for sources in ["hv-firmware", "pi/protocol/src"] {
        println!("cargo::rerun-if-changed={}", checkout.join(sources).display());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let sysroot = if is_release { sysroot_with_target(checkout) } else { None };
    let image = sysroot.and_then(|sysroot| build(checkout, &sysroot, &out.join("firmware")));
    fs::write(out.join("kernel8.img"), image.unwrap_or_default()).expect("cannot write in OUT_DIR");
}

/// The toolchain's own, or the one that `cargo xtask firmware` has made.
fn sysroot_with_target(checkout: &Path) -> Option<PathBuf> {
    let toolchain = PathBuf::from(ask_rustc("--print=sysroot")?);
    // `rustup target add` changes this list. Cargo would rerun us for ever over a file that is missing.
    let components = toolchain.join("lib/rustlib/components");
    if components.exists() {
        println!("cargo::rerun-if-changed={}", components.display());
    }
    let version = ask_rustc("--version")?;
    let made = checkout.join(format!("target/tools/sysroot-{}-{TARGET}", version.split(' ').nth(1)?));
    [toolchain, made].into_iter().find(|sysroot| sysroot.join("lib/rustlib").join(TARGET).exists())
}

fn ask_rustc(question: &str) -> Option<String> {
    let output = Command::new(env::var_os("RUSTC")?).arg(question).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

/// A failure is only a warning, since most users never run `pi:qemu`.
fn build(checkout: &Path, sysroot: &Path, folder: &Path) -> Option<Vec<u8>> {
    let status = Command::new(env::var_os("CARGO")?)
        .current_dir(checkout)
        .args(["build", "--release", "--locked", "--package", "hv-firmware", "--features", "board"])
        .args(["--target", TARGET, "--target-dir"])
        .arg(folder)
        // The outer cargo holds the lock on a build folder that the user has configured.
        .env("CARGO_BUILD_BUILD_DIR", folder)
        // This also keeps out the user's RUSTFLAGS, which are meant for the host.
        .env("CARGO_ENCODED_RUSTFLAGS", format!("--sysroot={}", sysroot.display()))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status();
    if !status.is_ok_and(|status| status.success()) {
        println!("cargo::warning=the kernel for pi:qemu did not build: `cargo xtask firmware` shows why");
        return None;
    }
    fs::read(folder.join(TARGET).join("release/kernel")).ok()
}
