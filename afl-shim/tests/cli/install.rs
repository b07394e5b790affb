//! Installed outside the checkout, afl-shim does its main job.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use test_support::{Scratch, repository, succeed};

use crate::user::User;

/// Runs a task with the user's own cargo settings, and gives the last line that it prints.
pub fn xtask(arguments: &[&str]) -> String {
    let mut cargo = Command::new("cargo");
    let output = succeed(cargo.current_dir(repository("")).arg("xtask").args(arguments));
    output.lines().last().unwrap().to_owned()
}

fn finds_the_crash_in_fibo(programs: PathBuf) {
    let user = User::new().with_programs(programs.clone());
    fs::copy(repository("examples/fibo.wat"), user.join("fibo.wat")).unwrap();
    user.types("command -v afl-shim").shows(programs.to_str().unwrap());
    let screen = user.types("afl-shim fuzz fibo.wat naive 10 -- -s 1 -E 300");
    let screen = screen.exits(1).shows("stack-exhausted");
    user.types(screen.replays()[0]).exits(1);
}

#[test]
#[ignore = "accept"]
fn by_cargo_install_from_git() {
    // Starting from the checkout's compiled dependencies saves minutes. Our own crates are
    // built from the clone, since cargo tells packages apart by their source.
    let (root, build) = (Scratch::default(), Scratch::default());
    let compiled = std::path::Path::new(crate::user::AFL_SHIM).parent().unwrap();
    succeed(Command::new("cp").arg("-a").arg(compiled).arg(&*build));
    succeed(
        Command::new("cargo")
            .current_dir("/")
            .args(["install", "--locked", "afl-shim", "--git"])
            .arg(format!("file://{}", repository("").display()))
            .arg("--root")
            .arg(&*root)
            .arg("--target-dir")
            .arg(&*build),
    );
    finds_the_crash_in_fibo(root.join("bin"));
}

#[test]
#[ignore = "accept"]
fn from_the_release_archive() {
    let root = Scratch::default();
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf", &xtask(&["dist"])]);
    succeed(tar.current_dir(&root));
    assert!(root.join("LICENSE-MIT").exists());
    assert!(root.join("firmware/kernel8.img").exists());
    finds_the_crash_in_fibo(root.join("bin"));
}

#[test]
fn far_from_any_kernel_image_it_runs_pi_qemu() {
    let root = Scratch::default();
    let programs = root.join("home/.cargo/bin");
    fs::create_dir_all(&programs).unwrap();
    // Not by this process, whose other threads may fork while the copy is open for writing.
    succeed(Command::new("cp").arg(crate::user::AFL_SHIM).arg(&programs));
    User::new().with_programs(programs).types("afl-shim pi exec pi:qemu 1f2003d5").exits(0).shows("nop");
}
