//! The release archive.

use std::env::consts::ARCH;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::bench::build_binaries;

const PROGRAMS: &[&str] = &["afl-shim", "wasm-server"];

const FROM_CHECKOUT: &[&str] =
    &["CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", "README.md", "docs", "env.example", "examples"];

/// Builds the archive, and prints its path.
pub fn run(shell: &Shell, _: &[String]) -> Result<()> {
    let name = format!("afl-shim-{}-{ARCH}-linux", env!("CARGO_PKG_VERSION"));
    let dist = shell.current_dir().join("target/dist");
    let folder = dist.join(&name);
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;

    let built = build_binaries(shell)?;
    let programs = PROGRAMS.iter().map(|program| built.join(program));
    cmd!(shell, "install -D --strip -t {folder}/bin {programs...}").run()?;
    let firmware = crate::firmware::build_all(shell)?;
    cmd!(shell, "install -D --mode=644 -t {folder}/firmware {firmware...}").run()?;
    cmd!(shell, "cp -R {FROM_CHECKOUT...} {folder}").run()?;

    let archive = format!("{name}.tar.gz");
    let _in_dist = shell.push_dir(&dist);
    cmd!(shell, "tar --sort=name --owner=0 --group=0 --numeric-owner -czf {archive} {name}").run()?;
    let checksum = cmd!(shell, "sha256sum {archive}").read()?;
    shell.write_file(format!("{archive}.sha256"), checksum + "\n")?;
    println!("{}", dist.join(archive).display());
    Ok(())
}
