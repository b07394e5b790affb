//! A JavaScript harness as a `Backend`, run in this process.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use shim_cli::{shell, terminal};
use shim_target::coverage::CoverageMeter;
use shim_target::{Backend, Description, Diagnosis, InputShape, Runner, ShimSetup, Target, Traits};
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

use crate::coverage::EdgeMeter;
use crate::javascript::copy::{files_to_keep, stored_harness};
use crate::javascript::reproducer;
use crate::origin::Origin;
use crate::runner::ModuleRunner;
use crate::settings::Settings;

pub struct JavaScriptBackend {
    settings: Settings,
    /// All its targets share this view, so that the stored copy is of the very files that ran.
    view: FileView,
    has_loaded: AtomicBool,
    /// Of a target that was reopened from an output folder.
    origin: Option<Origin>,
}

impl JavaScriptBackend {
    pub fn new(settings: Settings) -> Result<Self> {
        let file = settings.file();
        let view = if file.is_dir() { FileView::of_copy(file) } else { FileView::of_harness(file) }?;
        Ok(Self { settings, view, has_loaded: AtomicBool::new(false), origin: None })
    }

    /// Opens the copy that a campaign keeps in `version_folder`.
    pub fn reopen(version_folder: &Path, options: Value, origin: &Value) -> Result<Self> {
        let settings = Settings::of_file(&stored_harness(version_folder), serde_json::from_value(options)?)?;
        Ok(Self { origin: Origin::of_stored(origin), ..Self::new(settings)? })
    }

    /// Runs the top level of the harness, since only that shows which modules there are.
    pub fn load(&self) -> Result<JavaScriptTarget> {
        self.load_with(&self.settings.options)
    }

    fn load_with(&self, options: &Options) -> Result<JavaScriptTarget> {
        let target = JavaScriptTarget::open(self.view.clone(), options)?;
        self.has_loaded.store(true, Ordering::Relaxed);
        Ok(target)
    }
}

impl Backend for JavaScriptBackend {
    fn name(&self) -> String {
        findings::files::name_of(self.view.harness()).into_owned()
    }

    fn open(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(self.load()?))
    }

    fn runner(&self) -> Result<Box<dyn Runner>> {
        let target = terminal::while_showing(&format!("Loading {}", self.name()), || self.load())?;
        Ok(Box::new(ModuleRunner::new(target)))
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.settings.options.timeout_ms)
    }

    fn traits(&self) -> Traits {
        Traits { compares: true, is_screened: true, parses: true, ..Traits::default() }
    }

    fn seed(&self, _: &InputShape) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn words(&self) -> Vec<OsString> {
        Origin::words(self.origin.as_ref(), &self.settings)
    }

    fn variables(&self) -> Result<Vec<(String, OsString)>> {
        self.settings.variables()
    }

    /// An edited harness or a new release of its package is a new version of the same target.
    fn describe(&self) -> Result<Description> {
        if !self.has_loaded.load(Ordering::Relaxed) {
            self.load()?;
        }
        Ok(Description {
            name: self.name(),
            identity: json!({"javascript": self.name()}),
            settings: serde_json::to_value(&self.settings.options)?,
            files: files_to_keep(&self.view)?,
            origin: Origin::stored_form(&self.settings),
        })
    }

    fn shim_setup(&self, version_folder: &Path) -> Result<ShimSetup> {
        self.settings.shim_setup(&stored_harness(version_folder))
    }

    fn write_reproducer(&self, input: &[u8], diagnosis: &Diagnosis) -> Result<Option<String>> {
        let folder = Some(self.settings.file()).filter(|file| file.is_dir()).context("there is no stored copy")?;
        let path = reproducer::write(&self.view, folder, input, diagnosis)?;
        Ok(Some(shell::join([Path::new("node"), &path])))
    }

    fn coverage_meter(&self) -> Result<Box<dyn CoverageMeter>> {
        Ok(Box::new(EdgeMeter::new(self.load_with(&self.settings.options_for_coverage())?)))
    }
}
