//! Compiling C for WASI preview 1.

use std::path::PathBuf;
use std::process::Command;

use crate::{Scratch, command, paths, succeed};

pub const CLANG: &str = "clang-19";

#[derive(Clone, Copy, Debug)]
pub enum WasmKind {
    /// Has `main`.
    Command,
    /// Exports `LLVMFuzzerTestOneInput` and `malloc`.
    LibFuzzer,
    /// Exports `malloc`, and whatever has the attribute `export_name`.
    Reactor,
}

/// clang at `-O2`, still to be given its sources and `-o`.
pub fn wasm_clang(kind: WasmKind) -> Command {
    let program = paths::program(CLANG).canonicalize().unwrap();
    let mut clang = command(&program);
    // clang runs wasm-opt if it finds one, and clang 19's --no-wasm-opt skips the linker as well.
    clang.env("PATH", program.parent().unwrap());
    clang.arg(format!("-fuse-ld={}", paths::program("wasm-ld-19").display()));
    clang.args(["--target=wasm32-wasi", "-O2"]);
    if let WasmKind::LibFuzzer | WasmKind::Reactor = kind {
        clang.args(["-mexec-model=reactor", "-Wl,--export=malloc"]);
    }
    if let WasmKind::LibFuzzer = kind {
        clang.arg("-Wl,--export=LLVMFuzzerTestOneInput");
    }
    clang
}

/// Compiles `source` to `NAME.wasm` in `folder`.
pub fn compile_c(folder: &Scratch, name: &str, source: &str, kind: WasmKind, flags: &[&str]) -> PathBuf {
    let source = folder.write(&format!("{name}.c"), source);
    let module = source.with_extension("wasm");
    succeed(wasm_clang(kind).args(flags).arg(&source).arg("-o").arg(&module));
    module
}
