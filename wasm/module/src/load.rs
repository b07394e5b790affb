//! From a .wasm or .wat file to the bytes of a core module.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wasmparser::Parser;

use crate::features::Engine;
use crate::files;
use crate::module::Module;

const MAX_MODULE_MIB: u64 = 256;
const MAGIC: &[u8] = b"\0asm";

impl Module {
    pub fn load(path: &Path, engine: Engine) -> Result<Self> {
        let bytes = read_binary(path)?;
        ensure!(
            !Parser::is_component(&bytes),
            "cannot load {}: it is a component, where a core module is needed",
            path.display()
        );
        Self::parse(bytes, engine).with_context(|| format!("cannot load {}", path.display()))
    }
}

/// The module or the component in a file, assembled if it is text.
pub fn read_binary(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read_limited(path, "module", MAX_MODULE_MIB)?;
    binary(bytes, path).with_context(|| format!("cannot load {}", path.display()))
}

fn binary(bytes: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
    ensure!(!bytes.is_empty(), "the file is empty");
    if bytes.starts_with(MAGIC) || MAGIC.starts_with(&bytes) { Ok(bytes) } else { assemble(&bytes, path) }
}

fn assemble(bytes: &[u8], path: &Path) -> Result<Vec<u8>> {
    let Some(text) = files::text(bytes).filter(|text| text.trim_start().starts_with(['(', ';'])) else {
        bail!(
            "it is not WebAssembly: neither a binary module nor WAT text in UTF-8 (it starts with \"{}\")",
            bytes[..bytes.len().min(16)].escape_ascii()
        );
    };
    wat::Parser::new().parse_str(Some(path), text).map_err(|error| anyhow!("it is not valid WAT: {error}"))
}
