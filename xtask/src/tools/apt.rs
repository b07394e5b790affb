//! Debian's packages.

use std::path::Path;

use anyhow::{Context, Result};
use test_support::paths::find_program;
use xshell::{Shell, cmd};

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
        Self {
            sign: Sign::Program(name),
            package,
        }
    }

    pub const fn file(path: &'static str, package: &'static str) -> Self {
        Self {
            sign: Sign::File(path),
            package,
        }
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
    let is_root = cmd!(shell, "id -u").read()? == "0";
    let sudo = (!is_root).then_some("sudo");
    let apt = || {
        cmd!(
            shell,
            "env {sudo...} env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
        )
    };
    // One unreachable source fails the update, though the others may have all that we need.
    apt().arg("update").ignore_status().run()?;
    (apt()
        .args(["install", "--yes", "--no-install-recommends"])
        .args(packages)
        .run())
    .with_context(|| {
        format!(
            "install these Debian 12 packages, or their like: {}",
            packages.join(" ")
        )
    })
}
