//! How tasks start other programs.

use std::env;

use anyhow::Result;
use xshell::Shell;

/// A shell at the top of the checkout.
pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(test_support::repository(""));
    Ok(shell)
}

/// A cargo command that shares its builds with one typed by hand. `cargo run` describes xtask's
/// own package in the environment, and build scripts that watch those variables would run again.
pub fn cargo(shell: &Shell) -> xshell::Cmd<'_> {
    let describes_xtask = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(describes_xtask).fold(xshell::cmd!(shell, "cargo"), xshell::Cmd::env_remove)
}
