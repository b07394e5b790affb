//! A component as a `Backend`. It is named and stored as a module is, and runs in its own way.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use shim_cli::terminal;
use shim_target::coverage::CoverageMeter;
use shim_target::{Backend, Description, InputShape, Runner, ShimSetup, Target, Traits};
use wasm_component::{Call, ComponentTarget};
use wasm_harness::Options;

use crate::backend::ModuleBackend;
use crate::coverage::EdgeMeter;
use crate::runner::ModuleRunner;

pub struct ComponentBackend {
    stored: ModuleBackend,
    call: Call,
}

impl ComponentBackend {
    pub fn new(stored: ModuleBackend) -> Result<Self> {
        let call = Call::of_harness(&stored.settings.harness)?;
        // It refuses a seed CSV.
        stored.seed(&InputShape::Bytes)?;
        Ok(Self { stored, call })
    }

    fn load(&self, options: &Options) -> Result<ComponentTarget> {
        ComponentTarget::open(self.call.clone(), &self.stored.settings.harness, options)
    }
}

impl Backend for ComponentBackend {
    fn name(&self) -> String {
        self.stored.name()
    }

    fn open(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(self.load(&self.stored.settings.options)?))
    }

    fn runner(&self) -> Result<Box<dyn Runner>> {
        let load = || self.load(&self.stored.settings.options);
        Ok(Box::new(ModuleRunner::new(terminal::while_showing(&format!("Loading {}", self.name()), load)?)))
    }

    fn timeout(&self) -> Duration {
        self.stored.timeout()
    }

    fn traits(&self) -> Traits {
        Traits { parses: self.call.reads_text_or_bytes(), ..self.stored.traits() }
    }

    fn seed(&self, _: &InputShape) -> Result<Option<Vec<u8>>> {
        Ok(self.call.sample())
    }

    fn words(&self) -> Vec<OsString> {
        self.stored.words()
    }

    fn variables(&self) -> Result<Vec<(String, OsString)>> {
        self.stored.variables()
    }

    fn describe(&self) -> Result<Description> {
        self.stored.describe()
    }

    fn shim_setup(&self, version_folder: &Path) -> Result<ShimSetup> {
        self.stored.shim_setup(version_folder)
    }

    fn coverage_meter(&self) -> Result<Box<dyn CoverageMeter>> {
        Ok(Box::new(EdgeMeter::new(self.load(&self.stored.settings.options_for_coverage())?)))
    }
}
