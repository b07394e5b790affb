//! For build scripts: compiles a custom mutator for afl-fuzz, so that the binary can carry it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Makes `mutator.so` in `OUT_DIR`. The crate at `root` has no dependencies, and its folder to itself.
pub fn compile(root: &str) {
    println!("cargo::rerun-if-changed={}", Path::new(root).with_file_name("").display());
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([root, "--crate-type=cdylib", "--edition=2024", "-O", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.arg("--target").arg(variable("TARGET"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("mutator.so"));
    assert!(rustc.status().expect("cannot run rustc").success(), "cannot compile the custom mutator");
}
