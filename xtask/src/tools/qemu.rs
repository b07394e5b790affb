//! A QEMU that has the Raspberry Pi 4. Debian 12 has one only among its backports.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::apt::{self, RELEASE, mirror_of};

const BACKPORTS: &str = "bookworm-backports";

pub fn get(shell: &Shell) -> Result<()> {
    if is_installed(shell) {
        return Ok(());
    }
    apt::get(shell)?.arg("update").ignore_status().run()?;
    let mut install = apt::get(shell)?.args(["install", "--yes", "--no-install-recommends", "qemu-system-arm"]);
    if let Some(mirror) = mirror_of(shell, RELEASE)? {
        if mirror_of(shell, BACKPORTS)?.is_none() {
            let sudo = apt::sudo(shell)?;
            cmd!(shell, "env {sudo...} tee /etc/apt/sources.list.d/{BACKPORTS}.list")
                .stdin(format!("deb {mirror} {BACKPORTS} main\n"))
                .ignore_stdout()
                .run()?;
            apt::get(shell)?.arg("update").ignore_status().run()?;
        }
        install = install.args(["--target-release", BACKPORTS]);
    }
    let advice = "install QEMU 9 or later, with qemu-system-aarch64";
    install.run().context(advice)?;
    ensure!(is_installed(shell), advice);
    Ok(())
}

fn is_installed(shell: &Shell) -> bool {
    let machines = cmd!(shell, "qemu-system-aarch64 -M help").ignore_stderr().read();
    machines.is_ok_and(|machines| machines.contains("raspi4b"))
}
