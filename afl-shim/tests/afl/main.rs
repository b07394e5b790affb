//! The real AFL++ tools, of both versions, against the real binaries.

mod fuzz;
mod libafl;
mod screening;
mod server;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use test_support::{Scratch, WasmKind, command, compile_c};

const SHIM: &str = env!("CARGO_BIN_EXE_afl-shim");
const FIBO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/fibo.wat");
const FAULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/afl/modules/faults.wat");
const VALUES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/afl/modules/values.wat");
const ENGINES: [&str; 2] = ["wasmtime", "wasmi"];

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn tally(folder: &Scratch) -> PathBuf {
    compile_c(folder, "tally", include_str!("modules/tally.c"), WasmKind::LibFuzzer, &[])
}

fn marker(folder: &Scratch) -> PathBuf {
    compile_c(folder, "marker", include_str!("modules/marker.c"), WasmKind::Command, &[])
}

/// The way that each input takes in `faults.wat`.
fn choices(inputs: &[PathBuf]) -> Vec<u8> {
    inputs.iter().map(|input| fs::read(input).unwrap()[0] & 7).collect()
}

/// The lines of `afl-shim run --json` for a file or folder.
fn replay(target: &[&str], input: &Path) -> Vec<Value> {
    let output = command(SHIM).arg("run").args(target).args(["--json", "--input"]).arg(input).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    lines.map(Result::unwrap).collect()
}
