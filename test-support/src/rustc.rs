//! Compiling Rust for WebAssembly.

use std::process::Command;

use crate::{command, paths};

/// Debian's, which has a standard library for wasm32 in a package. rustup's may lack one.
pub const RUSTC: &str = "/usr/bin/rustc";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RustTarget {
    /// Has no imports, so a panic prints nothing.
    Bare,
    Wasi,
}

/// rustc for an optimised library, still to be given its source and `-o`.
pub fn wasm_rustc(target: RustTarget) -> Command {
    let mut rustc = command(paths::installed(RUSTC.into()));
    let triple = match target {
        RustTarget::Bare => "wasm32-unknown-unknown",
        RustTarget::Wasi => "wasm32-wasi",
    };
    rustc.args(["--target", triple, "--edition=2021", "--crate-type=cdylib", "-Copt-level=2"]);
    // Later linkers refuse this compiler's libraries.
    rustc.arg(format!("-Clinker={}", paths::program("wasm-ld-14").display()));
    rustc
}
