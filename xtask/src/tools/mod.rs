//! Gets tools: from apt where Debian has them, else into `target/tools`. What is there already
//! is left alone. Progress goes to stderr.

pub mod afl;
pub mod apt;
pub mod bare_metal;
pub mod modules;
pub mod npm_packages;
pub mod packages;
pub mod qemu;
pub mod unstable_afl;

use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use apt::Need;

pub const DEBIAN_AFL: Need = Need::file("/usr/bin/afl-fuzz", "afl++");

pub const C_FOR_WASM: &[Need] = &[
    Need::program(test_support::CLANG, "clang-19"),
    Need::program("wasm-ld-19", "lld-19"),
    Need::file("/usr/lib/wasm32-wasi/libc.a", "wasi-libc"),
    Need::file("/usr/lib/llvm-19/lib/clang/19/lib/wasi/libclang_rt.builtins-wasm32.a", "libclang-rt-19-dev-wasm32"),
];

pub const STB: Need = Need::file("/usr/include/stb/stb_image.h", "libstb-dev");

const FOR_TESTS: &[Need] = &[
    STB,
    Need::file("/usr/lib/wasm32-wasi/libc++.a", "libc++-19-dev-wasm32"),
    Need::file("/usr/lib/wasm32-wasi/libc++abi.a", "libc++abi-19-dev-wasm32"),
    Need::file(test_support::RUSTC, "rustc"),
    Need::file("/usr/lib/rustlib/wasm32-unknown-unknown", "libstd-rust-dev-wasm32"),
    Need::program("wasm-ld-14", "lld-14"),
    Need::program("chromium", "chromium"),
    DEBIAN_AFL,
    Need::program("node", "nodejs"),
    // AFL++ 4.40c's afl-cmin.
    Need::program("python3", "python3"),
];

pub fn get_for_tests(shell: &Shell) -> Result<()> {
    apt::install(shell, &[FOR_TESTS, C_FOR_WASM, modules::CLIENTS].concat())?;
    afl::get(shell)?;
    crate::firmware::get_for_tests(shell)?;
    npm_packages::get(shell, &test_support::packages::Package::in_ci())?;
    modules::get()
}

/// Does `job` for every item, on all cores.
pub fn for_each_at_once<T: Sync>(items: &[T], job: impl Fn(&Shell, &T) -> Result<()> + Sync) -> Result<()> {
    let waiting = Mutex::new(items.iter());
    let next = || waiting.lock().expect("taking an item does not panic").next();
    let work = || {
        let shell = crate::shell()?;
        std::iter::from_fn(next).try_for_each(|item| job(&shell, item))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a job panicked"))
    })
}

/// Has `make` fill `folder` unless that exists. An interrupted or parallel attempt does no harm,
/// since the folder gets its name only when it is whole.
pub fn make_folder_once(shell: &Shell, folder: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let draft = folder.with_added_extension(format!("{}.draft", std::process::id()));
    shell.create_dir(&draft)?;
    let made = make(&draft).and_then(|()| match fs::rename(&draft, folder) {
        Err(error) if !folder.exists() => Err(error.into()),
        _ => Ok(()),
    });
    shell.remove_path(&draft)?;
    made
}

pub fn check_sha256(shell: &Shell, file: &Path, expected: &str) -> Result<()> {
    let line = cmd!(shell, "sha256sum").stdin(shell.read_binary_file(file)?).read()?;
    ensure!(line.starts_with(&format!("{expected} ")), "{} does not have the SHA-256 {expected}", file.display());
    Ok(())
}
