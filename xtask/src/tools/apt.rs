//! Debian's packages.

use std::path::Path;

use anyhow::{Context, Result};
use test_support::paths::find_program;
use xshell::{Cmd, Shell, cmd};

pub const RELEASE: &str = "bookworm";

/// Something that must be on the machine, and the package that brings it.
#[derive(Clone, Copy)]
pub struct Need {
    sign: Sign,
    package: &'static str,
}

#[derive(Clone, Copy)]
enum Sign {
    Program(&'static str),
    File(&'static str),
}

impl Need {
    pub const fn program(name: &'static str, package: &'static str) -> Self {
        Self { sign: Sign::Program(name), package }
    }

    pub const fn file(path: &'static str, package: &'static str) -> Self {
        Self { sign: Sign::File(path), package }
    }

    fn is_met(&self) -> bool {
        match self.sign {
            Sign::Program(name) => find_program(name).is_some(),
            Sign::File(path) => Path::new(path).exists(),
        }
    }
}

/// Installs what is missing, through sudo unless we are root.
pub fn install(shell: &Shell, needs: &[Need]) -> Result<()> {
    let unmet = needs.iter().filter(|need| !need.is_met());
    let packages: &Vec<_> = &unmet.map(|need| need.package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    // One unreachable source fails the update, though the others may have all that we need.
    get(shell)?.arg("update").ignore_status().run()?;
    (get(shell)?.args(["install", "--yes", "--no-install-recommends"]).args(packages).run())
        .with_context(|| format!("install these Debian 12 packages, or their like: {}", packages.join(" ")))
}

/// `apt-get`, ready for its arguments.
pub fn get(shell: &Shell) -> Result<Cmd<'_>> {
    let sudo = sudo(shell)?;
    Ok(cmd!(shell, "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"))
}

pub fn sudo(shell: &Shell) -> Result<Option<&'static str>> {
    Ok((cmd!(shell, "id -u").read()? != "0").then_some("sudo"))
}

/// Where apt gets that release of Debian from, if it does.
pub fn mirror_of(shell: &Shell, codename: &str) -> Result<Option<String>> {
    let filter = format!("Codename: {codename}");
    let mirrors = cmd!(shell, "apt-get indextargets --format '$(REPO_URI)' {filter}");
    let mirrors = mirrors.arg(if codename == RELEASE { "Label: Debian" } else { "Label: Debian Backports" }).read()?;
    Ok(mirrors.lines().next().map(str::to_owned))
}
