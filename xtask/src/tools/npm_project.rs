//! A folder of ours with a `package.json`, whose lock file pins its tools.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::apt::{self, Need};

pub fn get(shell: &Shell, folder: &str) -> Result<()> {
    apt::install(shell, &[Need::program("npm", "npm")])?;
    if !shell.path_exists(format!("{folder}/node_modules/.package-lock.json")) {
        cmd!(shell, "npm ci --silent --ignore-scripts --prefix {folder}").run()?;
    }
    Ok(())
}

/// Runs eslint and tsc.
pub fn lint(shell: &Shell, folder: &str) -> Result<()> {
    get(shell, folder)?;
    Ok(cmd!(shell, "npm run --silent --prefix {folder} lint").run()?)
}
