//! The example in `examples/goals`.

use std::fs;
use std::path::Path;

use crate::{WasmKind, files_in, repository, succeed, wasm_clang};

/// Each has a harness, `NAME.toml`, and starts from `meadow.jpg`.
pub const SEARCHES: [&str; 3] = ["mean", "red", "size"];

/// Copies the example into `folder`, and builds its module there.
pub fn prepare_example(folder: &Path) {
    for file in files_in(repository("examples/goals")) {
        fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
    let mut clang = wasm_clang(WasmKind::Reactor);
    succeed(clang.current_dir(folder).args(["-idirafter", "/usr/include", "measure.c", "-o", "measure.wasm"]));
}
