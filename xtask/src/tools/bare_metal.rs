//! The `core` library for targets with no operating system.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use test_support::paths::{self, find_program};
use xshell::{Shell, cmd};

use super::make_folder_once;

const LIBRARY: &str = "lib/rustlib/src/rust/library";

const EMPTY_PACKAGE: &str = r#"
[package]
name = "empty"
edition = "2024"

[lib]
path = "lib.rs"

[workspace]
"#;

/// A sysroot that has `target`, built from Rust's sources; or `None` if the toolchain has it.
pub fn sysroot(shell: &Shell, target: &str) -> Result<Option<PathBuf>> {
    let toolchain = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
    if toolchain.join("lib/rustlib").join(target).exists() {
        return Ok(None);
    }
    let version = cmd!(shell, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc gives no version")?;
    let sysroot = paths::tools().join(format!("sysroot-{version}-{target}"));
    if !sysroot.exists() {
        let Some(library) = library_sources(shell, &toolchain, version)? else {
            cmd!(shell, "rustup target add {target}").run().with_context(|| {
                format!(
                    "the firmware needs Rust's {target} target, or its sources (rust-src), or micromamba to get them"
                )
            })?;
            return Ok(None);
        };
        make_folder_once(shell, &sysroot, |draft| build_core(shell, &library, target, draft))?;
    }
    Ok(Some(sysroot))
}

/// From the toolchain, or else from conda-forge.
fn library_sources(shell: &Shell, toolchain: &Path, version: &str) -> Result<Option<PathBuf>> {
    if toolchain.join(LIBRARY).exists() {
        return Ok(Some(toolchain.join(LIBRARY)));
    }
    if find_program("micromamba").is_none() {
        return Ok(None);
    }
    let folder = paths::tools().join(format!("rust-src-{version}"));
    make_folder_once(shell, &folder, |draft| {
        let create = cmd!(shell, "micromamba create -q -y --no-deps -p {draft}/env -c conda-forge rust-src={version}");
        Ok(create.ignore_stdout().run()?)
    })?;
    Ok(Some(folder.join("env").join(LIBRARY)))
}

/// Has cargo build `core` for an empty package, and keeps the libraries.
fn build_core(shell: &Shell, library: &Path, target: &str, sysroot: &Path) -> Result<()> {
    let package = sysroot.join("empty");
    shell.write_file(package.join("Cargo.toml"), EMPTY_PACKAGE)?;
    shell.write_file(package.join("lib.rs"), "#![no_std]\n")?;
    crate::cargo(shell)
        .args(["build", "--release", "--target", target])
        .args(["-Zbuild-std=core", "-Zbuild-std-features=compiler-builtins-mem"])
        .arg("--manifest-path")
        .arg(package.join("Cargo.toml"))
        .env("CARGO_TARGET_DIR", package.join("target"))
        .env("CARGO_ENCODED_RUSTFLAGS", "-Zforce-unstable-if-unmarked\x1f-Cembed-bitcode=yes")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", library)
        .run()?;
    let libraries = shell.create_dir(sysroot.join("lib/rustlib").join(target).join("lib"))?;
    for file in shell.read_dir(package.join("target").join(target).join("release/deps"))? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("lib") && !name.starts_with("libempty") {
            shell.copy_file(&file, &libraries)?;
        }
    }
    Ok(shell.remove_path(package)?)
}
