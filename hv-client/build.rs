//! Builds the AFL++ mutator as a shared library, which the crate embeds so that one binary is all
//! that a user installs.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/mutator");
    let variable = |name| env::var(name).expect("cargo sets this");
    let status = Command::new(variable("RUSTC"))
        .args(["src/mutator/plugin.rs", "--crate-type=cdylib", "--edition=2024"])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(["--target", &variable("TARGET")])
        .args(["-o", &(variable("OUT_DIR") + "/mutator.so")])
        .status()
        .expect("rustc starts");
    assert!(status.success(), "the mutator does not compile");
}
