//! A target that is loaded once, and gives each of several threads a runner of its own.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use shim_target::{ActiveChecks, Backend, Description, InputShape, Runner, Target};
use wasm_component::{ComponentTarget, is_component};
use wasm_runtime::WasmTarget;

use crate::backend::ModuleBackend;
use crate::component::ComponentBackend;
use crate::javascript::JavaScriptBackend;
use crate::runner::ModuleRunner;
use crate::settings::Settings;
use crate::subject::Subject;

pub enum Prototype {
    /// This target never runs an input. Its duplicates share its compiled code.
    Module(Box<Mutex<WasmTarget>>),
    /// JavaScript's heap belongs to one thread, so each runner loads the harness again, from the same files.
    JavaScript(Box<JavaScriptBackend>),
    /// So does a component's store. These are its bytes, since the file may change.
    Component(Box<Settings>, Vec<u8>),
}

/// What only a prepared target can tell.
pub struct PreparedFacts {
    pub description: Description,
    pub has_goal: bool,
    pub map_size: usize,
    pub input_shape: InputShape,
    pub seed: Option<Vec<u8>>,
    pub checks: ActiveChecks,
    pub adds_checks: bool,
    /// The kinds of crash that its checks would let pass.
    pub blind_spots: Vec<String>,
}

impl Prototype {
    /// Compiles the modules and runs the set-up.
    pub fn prepare(settings: &Settings) -> Result<(Self, PreparedFacts)> {
        if settings.is_javascript() {
            let backend = JavaScriptBackend::new(settings.clone())?;
            let facts = prepare(&mut backend.load()?, &backend)?;
            return Ok((Self::JavaScript(backend.into()), facts));
        }
        if is_component(&settings.harness.module) {
            let bytes = wasm_module::read_binary(&settings.harness.module)?;
            let backend = ComponentBackend::of_bytes(ModuleBackend::new(settings.clone()), bytes.clone())?;
            let facts = prepare(&mut backend.load(&settings.options)?, &backend)?;
            // Screening is done in the server, so its clients have no use for the form of the arguments.
            let facts = PreparedFacts { input_shape: InputShape::Bytes, ..facts };
            return Ok((Self::Component(settings.clone().into(), bytes), facts));
        }
        let mut target = settings.open()?;
        let facts = prepare(&mut target, &ModuleBackend::new(settings.clone()))?;
        Ok((Self::Module(Mutex::new(target).into()), facts))
    }

    /// It is prepared.
    pub fn runner(&self) -> Result<Box<dyn Runner>> {
        let mut runner: Box<dyn Runner> = match self {
            Self::Module(target) => Box::new(ModuleRunner::new(duplicate(target)?)),
            Self::JavaScript(backend) => Box::new(ModuleRunner::new(backend.load()?)),
            Self::Component(settings, bytes) => Box::new(ModuleRunner::new(component(settings, bytes)?)),
        };
        runner.target().prepare()?;
        Ok(runner)
    }

    pub fn target(&self) -> Result<Box<dyn Target>> {
        Ok(match self {
            Self::Module(target) => Box::new(duplicate(target)?),
            Self::JavaScript(backend) => Box::new(backend.load()?),
            Self::Component(settings, bytes) => Box::new(component(settings, bytes)?),
        })
    }
}

fn duplicate(target: &Mutex<WasmTarget>) -> Result<WasmTarget> {
    target.lock().unwrap_or_else(PoisonError::into_inner).duplicate()
}

fn component(settings: &Settings, bytes: &[u8]) -> Result<ComponentTarget> {
    ComponentBackend::of_bytes(ModuleBackend::new(settings.clone()), bytes.to_vec())?.load(&settings.options)
}

fn prepare(target: &mut impl Subject, backend: &dyn Backend) -> Result<PreparedFacts> {
    target.prepare()?;
    target.prepare_checks()?;
    Ok(PreparedFacts {
        description: backend.describe()?,
        has_goal: backend.traits().has_goal,
        map_size: target.map_size(),
        input_shape: target.input_shape(),
        seed: backend.seed(&target.input_shape())?,
        checks: target.active_checks(),
        adds_checks: target.adds_checks(),
        blind_spots: target.blind_spots(),
    })
}
