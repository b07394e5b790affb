//! The kinds of target, and the one place that picks among them.

mod server;
mod wasm;

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use campaign::afl::Plan;
use campaign::{Description, Folder, Replayer};
use shim_target::{FIRST_FREE_BYTE, InputShape, Target};
use wasm_server::settings::{Settings, TargetArgs, Variables};

use crate::{pi, terminal};

/// TARGET, and the options of every kind of target.
#[derive(clap::Args, Clone, Debug)]
pub struct Choice {
    #[command(flatten)]
    pub wasm: TargetArgs,
    #[command(flatten)]
    board: pi::BoardArgs,
    #[command(flatten)]
    server: server::ServerArgs,
}

impl Choice {
    pub fn pick(&self, variables: &Variables) -> Result<Box<dyn Backend>> {
        if let Some(served) = self.server.connect(&self.wasm, variables)? {
            return Ok(Box::new(served));
        }
        if let Some(board) = pi::pick(&self.wasm, &self.board, variables)? {
            return Ok(board);
        }
        Ok(Box::new(Settings::resolve(&self.wasm, variables)?))
    }
}

/// What the commands need from a kind of target, before and besides running it.
pub trait Backend {
    /// For messages.
    fn name(&self) -> String;

    /// Quick: [`Target::prepare`] does the slow part.
    fn open(&self) -> Result<Box<dyn Runner>>;

    /// An input that runs longer is a hang.
    fn timeout(&self) -> Duration;

    /// The seed CSV as an input.
    fn seed(&self, _shape: &InputShape) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The words that name this target in a command for the user.
    fn words(&self) -> Vec<OsString>;

    /// The variables that name it. An empty one is to be unset.
    fn variables(&self) -> Result<Vec<(String, OsString)>>;

    /// How an output folder remembers it.
    fn describe(&self) -> Result<Description>;

    /// An error refuses a campaign of this many instances.
    fn check_instances(&self, _count: usize) -> Result<()> {
        Ok(())
    }

    /// Called before the instances start.
    fn reporter(&self, _plan: &Plan, _folder: &Folder) -> Reporter {
        Box::new(|| {})
    }

    /// Fits a campaign to the target: its `shim_arguments` at least. An error refuses the campaign.
    fn adapt(&self, plan: &mut Plan, folder: &Folder) -> Result<()>;

    /// The same target under the sanitizer, unless it has none or is under it already.
    fn sanitized(&self) -> Result<Option<Sanitized>> {
        Ok(None)
    }

    fn has_goal(&self) -> bool {
        false
    }

    /// Whether it reports comparisons, so that CmpLog is of use.
    fn compares(&self) -> bool {
        false
    }

    /// Whether a second shim can run its inputs, at far less cost than afl-fuzz's pipes.
    fn is_screened(&self) -> bool {
        false
    }

    /// Whether it reads a format, so that junk should cover less than a seed does.
    fn parses(&self) -> bool {
        true
    }
}

/// Logs what a campaign's shims have had to say since its last call.
pub type Reporter = Box<dyn FnMut()>;

pub struct Sanitized {
    pub backend: Box<dyn Backend>,
    pub open: campaign::sanitizer::Opener,
    /// Why its reports could be false, so that a campaign does not ask for them by itself.
    pub objection: Option<String>,
}

/// A target, and what it can tell people about its last run.
pub trait Runner: Target {
    /// What the last call returned.
    fn results(&self) -> Vec<String> {
        Vec::new()
    }

    /// The module, if it is one, for the names and lines in its stacks.
    fn module(&self) -> Option<&wasm_server::module::Module> {
        None
    }

    /// The end of what it printed.
    fn output(&self) -> &[u8] {
        &[]
    }

    fn as_module(&mut self) -> Option<&mut wasm_server::WasmTarget> {
        None
    }

    fn edges_hit(&self, map: &[u8]) -> usize {
        let counters = map.iter().skip(FIRST_FREE_BYTE);
        counters.filter(|count| **count != 0).count()
    }
}

/// The target, ready for its first input.
pub fn start(backend: &dyn Backend) -> Result<Replayer<dyn Runner>> {
    let mut runner = backend.open()?;
    let sanitizer = runner.module().and_then(|module| module.sanitizer.as_ref());
    sanitizer.iter().flat_map(|sanitizer| &sanitizer.gaps).for_each(|gap| tracing::warn!("{gap}"));
    let activity = format!("Preparing {}", backend.name());
    terminal::while_showing(&activity, || runner.prepare())?;
    Ok(Replayer::new(runner))
}
