//! A WebAssembly module, run in this process.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use campaign::afl::Plan;
use campaign::{Description, Folder};
use report::STORED_HARNESS;
use serde_json::Value;
use shim_target::InputShape;
use wasm_server::WasmTarget;
use wasm_server::module::Module;
use wasm_server::sanitizer::{self, Checks};
use wasm_server::settings::Settings;

use super::{Backend, Runner, Sanitized};

/// In a version's folder, beside the copy of the module.
const STORED_GLUE: &str = "glue.js";

impl Backend for Settings {
    fn name(&self) -> String {
        let file = self.harness.module.file_name().unwrap_or_default();
        file.to_string_lossy().into_owned()
    }

    fn open(&self) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Settings::open(self)?))
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.options.timeout_ms)
    }

    fn seed(&self, shape: &InputShape) -> Result<Option<Vec<u8>>> {
        Settings::seed(self, shape)
    }

    fn words(&self) -> Vec<OsString> {
        [self.target_words(), self.option_words(false)].concat()
    }

    fn variables(&self) -> Result<Vec<(String, OsString)>> {
        Settings::variables(self)
    }

    fn describe(&self) -> Result<Description> {
        let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let mut harness = self.harness.clone();
        let mut files = vec![(self.name().into(), read(&harness.module)?)];
        harness.module = self.name().into();
        for (index, path) in harness.wasi.files.values_mut().enumerate() {
            let copy = format!("wasi-files/{index}");
            files.push((copy.clone().into(), read(path)?));
            *path = copy.into();
        }
        // The names that it gives to a minified module must be the same in every replay.
        let glue = wasm_server::find_glue(&self.harness)?;
        files.extend(glue.as_deref().map(read).transpose()?.map(|bytes| (STORED_GLUE.into(), bytes)));
        harness.glue = glue.map(|_| STORED_GLUE.into());
        files.push((STORED_HARNESS.into(), harness.to_toml()?.into()));
        harness.glue = None;
        Ok(Description {
            name: self.name(),
            identity: without_blanks(serde_json::to_value(&harness)?),
            settings: serde_json::to_value(&self.options)?,
            files,
        })
    }

    /// The shims run the folder's copy, so that the module can be rebuilt meanwhile.
    fn adapt(&self, plan: &mut Plan, folder: &Folder) -> Result<()> {
        let harness = std::path::absolute(folder.version_path().join(STORED_HARNESS))?;
        plan.shim_arguments.push(harness.into());
        plan.shim_arguments.extend(self.option_words(true));
        plan.shim_arguments.push("--recheck-slow".into());
        // With exact reset, more runs of a new entry would show nothing more.
        plan.variables.push(("AFL_FAST_CAL".into(), std::env::var_os("AFL_FAST_CAL").unwrap_or("1".into())));
        Ok(())
    }

    fn is_screened(&self) -> bool {
        true
    }

    fn sanitized(&self) -> Result<Option<Sanitized>> {
        if self.options.sanitize.heap {
            return Ok(None);
        }
        let mut settings = self.clone();
        settings.options.sanitize = self.options.sanitize.with(Checks::BY_DEFAULT);
        let module = Settings::open(self)?.module().clone();
        // It is loaded now, since the user may rebuild it while the campaign runs.
        let (bytes, harness, options) = (module.bytes.clone(), self.harness.clone(), settings.options.clone());
        let open = move || -> Result<Box<dyn shim_target::Target>> {
            Ok(Box::new(WasmTarget::of_module(Module::parse(bytes.clone(), options.engine)?, &harness, &options)?))
        };
        let objection = sanitizer::objection_to_default(&module, &self.harness)?;
        Ok(Some(Sanitized { backend: Box::new(settings), open: Arc::new(open), objection }))
    }

    fn has_goal(&self) -> bool {
        self.harness.call.iter().any(|step| step.text().contains("@goal"))
    }

    fn compares(&self) -> bool {
        true
    }
}

/// So that a target keeps its identity when a later release adds keys to the harness.
fn without_blanks(value: Value) -> Value {
    let Value::Object(fields) = value else {
        return value;
    };
    let is_blank = |value: &Value| match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    let fields = fields.into_iter();
    let fields = fields.map(|(key, value)| (key, without_blanks(value)));
    Value::Object(fields.filter(|(_, value)| !is_blank(value)).collect())
}

impl Runner for WasmTarget {
    fn results(&self) -> Vec<String> {
        WasmTarget::results(self)
    }

    fn module(&self) -> Option<&Module> {
        Some(WasmTarget::module(self))
    }

    fn output(&self) -> &[u8] {
        WasmTarget::output(self)
    }

    fn as_module(&mut self) -> Option<&mut WasmTarget> {
        Some(self)
    }

    fn edges_hit(&self, map: &[u8]) -> usize {
        WasmTarget::edges_hit(self, map)
    }
}
