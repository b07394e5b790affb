//! The copy of its target that a campaign keeps, in the several builds that reports need.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use campaign::{Folder, Replayer};
use shim_target::{InputShape, Target};
use wasm_server::module::Module;
use wasm_server::{Harness, Options, WasmTarget};

/// In a version's folder, beside the copy of the module.
pub const STORED_HARNESS: &str = "harness.toml";

pub struct StoredTarget {
    pub folder: Folder,
    pub harness: Harness,
    /// The campaign's, but with coverage of every function.
    pub options: Options,
    pub module: Arc<Module>,
    pub input_shape: InputShape,
    /// Those asked for so far, or why they cannot be had.
    builds: Vec<(Options, Result<Replayer<WasmTarget>, String>)>,
}

impl StoredTarget {
    pub fn open(out: &Path) -> Result<Self> {
        let folder = Folder::open(out)?;
        let (path, name) = (folder.version_path().join(STORED_HARNESS), folder.target_name());
        ensure!(
            path.exists(),
            "{} is missing: either {name} is no WebAssembly module, or the folder is incomplete, \
             which resuming it with `afl-shim fuzz` mends",
            path.display()
        );
        let damaged = || format!("the copy of {name} in {} is damaged; `afl-shim fuzz` renews it", out.display());
        let harness = Harness::read(&path).with_context(damaged)?;
        let options = Options { skip_libc: false, ..serde_json::from_value(folder.settings()?).with_context(damaged)? };
        let target = WasmTarget::open(&harness, &options).with_context(damaged)?;
        let (module, input_shape) = (target.module().clone(), target.input_shape());
        let builds = vec![(options.clone(), Ok(Replayer::new(Box::new(target))))];
        Ok(Self { folder, harness, options, module, input_shape, builds })
    }

    pub fn harness_path(&self) -> PathBuf {
        self.folder.version_path().join(STORED_HARNESS)
    }

    pub(crate) fn build(&mut self, options: &Options) -> Result<&mut Replayer<WasmTarget>> {
        let known = self.builds.iter().position(|(known, _)| known == options);
        let position = known.unwrap_or_else(|| {
            let target = WasmTarget::open(&self.harness, options).and_then(|mut target| {
                target.prepare()?;
                Ok(Replayer::new(Box::new(target)))
            });
            self.builds.push((options.clone(), target.map_err(|error| error.root_cause().to_string())));
            self.builds.len() - 1
        });
        self.builds[position].1.as_mut().map_err(|reason| anyhow!("{reason}"))
    }
}
