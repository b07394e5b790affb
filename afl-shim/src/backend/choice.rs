//! Picks among the kinds of target.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use findings::Folder;
use shim_cli::{shell, terminal};
use shim_settings::Variables;
use shim_target::{Backend, Runner};
use wasm_backend::flags::TargetArgs;
use wasm_backend::{ModuleBackend, STORED_HARNESS, Settings};

use crate::backend::server;
use crate::pi::{backend, options};

/// TARGET, and the options of every kind of target.
#[derive(clap::Args, Clone, Debug)]
pub struct Choice {
    #[command(flatten)]
    pub wasm: TargetArgs,
    #[command(flatten)]
    board: options::BoardArgs,
    #[command(flatten)]
    server: server::ServerArgs,
}

impl Choice {
    pub fn pick(&self, variables: &Variables) -> Result<Box<dyn Backend>> {
        if let Some(served) = self.server.connect(&self.wasm, variables)? {
            return Ok(Box::new(served));
        }
        if let Some(board) = backend::pick(&self.wasm, &self.board, variables)? {
            return Ok(board);
        }
        Ok(Box::new(ModuleBackend::new(Settings::resolve(&self.wasm, variables)?)))
    }
}

/// The copy of its target that a campaign keeps.
pub fn reopen(folder: &Folder) -> Result<ModuleBackend> {
    let path = folder.version_path().join(STORED_HARNESS);
    ensure!(path.exists(), "{} is missing; resuming the campaign with `afl-shim fuzz` renews it", path.display());
    let backend = ModuleBackend::reopen(&folder.version_path(), folder.settings()?, folder.origin());
    backend.and_then(|backend| backend.open().map(|_| backend)).with_context(|| {
        let (name, place) = (folder.target_name(), folder.path().display());
        format!("the copy of {name} in {place} is damaged; `afl-shim fuzz` renews it")
    })
}

/// Readies `runner` for its first input, with its checks.
pub fn prepare(backend: &dyn Backend, runner: &mut dyn Runner) -> Result<()> {
    let target = runner.target();
    terminal::while_showing(&format!("Preparing {}", backend.name()), || target.prepare())?;
    terminal::while_showing(&format!("Preparing the memory checks of {}", backend.name()), || target.prepare_checks())?;
    let checks = runner.checks();
    checks.gaps.iter().filter(|_| checks.are_requested).for_each(|gap| tracing::warn!("{gap}"));
    Ok(())
}

/// The command that runs `input` on this target.
pub fn replay_command(backend: &dyn Backend, input: &Path) -> String {
    let start = [shell::program(), "run".into()];
    shell::join(start.into_iter().chain(backend.words()).chain(["--input".into(), input.into()]))
}
