//! Where things are. `cargo xtask tools` puts them there.

use std::env;
use std::path::{Path, PathBuf};

/// A path in the checkout.
pub fn repository(relative: &str) -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    here.with_file_name(relative)
}

pub fn tools() -> PathBuf {
    repository("target/tools")
}

pub fn modules() -> PathBuf {
    tools().join("modules")
}

/// A published module, by its name in `xtask/modules.tsv`.
pub fn module(name: &str) -> PathBuf {
    installed(modules().join(format!("{name}.wasm")))
}

/// A program on `PATH`.
pub fn program(name: &str) -> PathBuf {
    find_program(name).unwrap_or_else(|| missing(Path::new(name)))
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let mut candidates = Vec::from_iter(env::split_paths(&env::var_os("PATH")?)).into_iter();
    candidates.find_map(|folder| Some(folder.join(name)).filter(|path| path.is_file()))
}

/// Gives `path` back if it exists.
pub fn installed(path: PathBuf) -> PathBuf {
    if path.exists() { path } else { missing(&path) }
}

fn missing(path: &Path) -> ! {
    panic!("{} is missing: `cargo xtask tools` gets it", path.display())
}
