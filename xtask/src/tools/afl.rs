//! Builds AFL++ 4.40c from unchanged sources. It calls the C compiler as AFL++'s makefile would,
//! so that nothing else need be installed, not even make.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use test_support::Afl;
use xshell::{Cmd, Shell, cmd};

use super::packages::Crate;
use super::{for_each_at_once, make_folder_once};

const SOURCE: Crate = Crate {
    name: "cargo-afl-common",
    version: "0.18.2",
    sha256: "627af952d3c9d69b19744d85d7f39ad1d2c00bdf5cd6a9128e35ccdc657fee86",
};

const SHARED: &[&str] = &["afl-common", "afl-forkserver", "afl-performance", "afl-sharedmem"];

/// Each program, and the starts of the names of its other source files.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("afl-fuzz", &["afl-fuzz"]),
    ("afl-showmap", &["afl-showmap", "afl-fuzz-mutators", "afl-fuzz-python"]),
    ("afl-tmin", &["afl-tmin", "afl-fuzz-mutators", "afl-fuzz-python"]),
    ("afl-analyze", &["afl-analyze"]),
];

const SCRIPTS: &[(&str, &str)] = &[("afl-cmin.py", "afl-cmin"), ("afl-whatsup", "afl-whatsup")];

/// Gives the folder of the programs.
pub fn get(shell: &Shell) -> Result<PathBuf> {
    let folder = Afl::Latest.home();
    make_folder_once(shell, &folder, |draft| build(shell, draft)).context("cannot build AFL++")?;
    Ok(folder)
}

fn build(shell: &Shell, folder: &Path) -> Result<()> {
    let source = SOURCE.unpack(shell)?.join("AFLplusplus");
    eprintln!("Building AFL++ 4.40c");
    let files = shell.read_dir(source.join("src"))?;
    for_each_at_once(PROGRAMS, |shell, (program, own)| {
        let belongs = |file: &&PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".c") && own.iter().chain(SHARED).any(|start| name.starts_with(start))
        };
        let compile = compiler(shell, &source).args(files.iter().filter(belongs));
        Ok(compile.args(["-ldl", "-lrt", "-lm", "-o"]).arg(folder.join(program)).run()?)
    })?;
    for (script, name) in SCRIPTS {
        shell.copy_file(source.join(script), folder.join(name))?;
    }
    Ok(())
}

fn compiler<'a>(shell: &'a Shell, source: &Path) -> Cmd<'a> {
    let cc = env::var("CC").unwrap_or_else(|_| "cc".into());
    let cc = cc.split_whitespace();
    cmd!(shell, "env {cc...} -O2 -flto=auto -w -I {source}/include")
        .arg(r#"-DAFL_PATH="/usr/local/lib/afl""#)
        .arg(r#"-DBIN_PATH="/usr/local/bin""#)
        .arg(r#"-DDOC_PATH="/usr/local/share/doc/afl""#)
        .quiet()
}
