use std::fs;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo;
use crate::tools::apt::{self, Need};
use crate::tools::npm_project;

pub fn run(shell: &Shell, _: &[String]) -> Result<()> {
    apt::install(shell, &[Need::program("git", "git"), Need::program("shellcheck", "shellcheck")])?;
    let files = cmd!(shell, "git ls-files").read()?;
    let files: Vec<&str> = files.lines().collect();

    // By file, which also reaches the packages outside the workspace.
    let rust = files.iter().filter(|file| file.ends_with(".rs"));
    eprintln!("$ rustfmt --check");
    cmd!(shell, "rustfmt --check --edition 2024 {rust...}").quiet().run()?;

    let scripts = files.iter().filter(|file| is_shell_script(shell, file));
    cmd!(shell, "shellcheck {scripts...}").run()?;

    npm_project::lint(shell, "wasm")?;

    cargo(shell)
        .args(["clippy", "--release", "--workspace", "--all-targets", "--locked"])
        .args(["--", "--deny", "warnings"])
        .run()?;
    crate::firmware::lint(shell)
}

fn is_shell_script(shell: &Shell, file: &str) -> bool {
    let text = fs::read_to_string(shell.current_dir().join(file)).unwrap_or_default();
    let first_line = text.lines().next().unwrap_or_default();
    file.ends_with(".sh") || first_line.starts_with("#!") && first_line.ends_with("sh")
}
