//! AFL++ 5.02c as Debian's unstable suite ships it. It needs a newer libc than Debian 12's, so it
//! is unpacked with the libraries that it loads, and nothing is installed.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use test_support::Afl;
use xshell::{Shell, cmd};

use super::{apt, make_folder_once};

/// Debian drops a revision from its archive when it has the next, so only AFL++'s own version is
/// pinned. apt checks each file against the archive's signature.
const PACKAGES: [&str; 5] = ["afl++=5.02c-*", "libc6", "libexpat1", "libpython3.14", "zlib1g"];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Runs afl-fuzz through the unpacked loader, so that the programs that it starts keep this machine's libc.
const LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")/root
loader=$(echo "$root"/usr/lib/*-linux-gnu/ld-linux*.so.*)
exec "$loader" --library-path "$(dirname "$loader")" "$root/usr/bin/afl-fuzz" "$@"
"#;

pub fn get(shell: &Shell) -> Result<()> {
    make_folder_once(shell, &Afl::DebianUnstable.home(), |draft| unpack(shell, draft))
        .context("cannot get AFL++ 5.02c from Debian's unstable suite")
}

fn unpack(shell: &Shell, folder: &Path) -> Result<()> {
    eprintln!("Getting AFL++ 5.02c");
    apt::get(shell)?.arg("update").ignore_status().run()?;
    let mirror = apt::mirror_of(shell, apt::RELEASE)?.context("apt has no source for Debian 12")?;

    // apt gets lists of its own here, so that the machine's never hear of that suite.
    let work = shell.create_dir(folder.join("apt"))?;
    shell.create_dir(work.join("lists/partial"))?;
    shell.write_file(work.join("sources.list"), format!("deb [signed-by={KEYRING}] {mirror} sid main\n"))?;
    let places = [
        ("Dir::Etc::SourceList", work.join("sources.list")),
        ("Dir::Etc::SourceParts", shell.create_dir(work.join("none"))?),
        ("Dir::State::Lists", work.join("lists")),
        ("Dir::State::status", "/dev/null".into()),
        ("Dir::Cache", shell.create_dir(work.join("cache"))?),
    ];
    let options = &places.map(|(name, path)| format!("-o{name}={}", path.display()));
    {
        let _inside = shell.push_dir(&work);
        cmd!(shell, "apt-get -qq {options...} update").quiet().run()?;
        cmd!(shell, "apt-get -qq {options...} download {PACKAGES...}").quiet().run()?;
    }
    for package in shell.read_dir(&work)?.iter().filter(|file| file.extension().is_some_and(|end| end == "deb")) {
        cmd!(shell, "dpkg-deb --extract {package} {folder}/root").quiet().run()?;
    }
    shell.remove_path(work)?;

    let launcher = folder.join("afl-fuzz");
    shell.write_file(&launcher, LAUNCHER)?;
    fs::set_permissions(&launcher, Permissions::from_mode(0o755))?;
    Ok(cmd!(shell, "{launcher} --version").quiet().ignore_stdout().run()?)
}
