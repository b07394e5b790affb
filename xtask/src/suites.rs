//! The two test suites. They use the release profile, so that they test what ships.

use anyhow::Result;
use xshell::Shell;

use crate::{cargo, tools};

pub fn test(shell: &Shell, filters: &[String]) -> Result<()> {
    cargo_test(shell, &[], filters)
}

/// The tests marked `#[ignore = "accept"]`.
pub fn accept(shell: &Shell, filters: &[String]) -> Result<()> {
    tools::unstable_afl::get(shell)?;
    tools::npm_packages::get(shell, &test_support::packages::Package::all())?;
    cargo_test(shell, &["--ignored"], filters)
}

fn cargo_test(shell: &Shell, selection: &[&str], filters: &[String]) -> Result<()> {
    tools::get_for_tests(shell)?;
    cargo(shell)
        .args(["test", "--release", "--workspace", "--locked", "--no-fail-fast", "--"])
        .args(selection)
        .args(filters)
        .env("XDG_CACHE_HOME", test_support::repository("target/test-cache"))
        .run()?;
    Ok(())
}
