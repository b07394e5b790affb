//! Compiles a module on the engine that its plan names, and makes instances of it.

use std::sync::Arc;

use anyhow::Result;
use wasm_analysis::AnalysedModule;
use wasm_instrument::{InstrumentPlan, instrument};
use wasm_module::Engine;

use crate::bindings::Bindings;
use crate::build::Build;
use crate::engine::{provider, wasmi, wasmtime};
use crate::guest::{Guest, Host};
use crate::import_state::Imports;
use crate::state::scratch::Scratch;
use crate::state::stop_flag::StopFlag;

/// A module that is instrumented and compiled.
pub struct CompiledModule {
    pub build: Arc<Build>,
    code: Code,
}

enum Code {
    Wasmtime(wasmtime::Compiled),
    Wasmi(wasmi::Compiled),
}

impl CompiledModule {
    pub fn new(module: Arc<AnalysedModule>, bindings: Arc<Bindings>, plan: InstrumentPlan) -> Result<Arc<Self>> {
        let (binary, instrumented) = instrument(&module, plan)?;
        let provider = provider::provider_for(&module, &bindings)?;
        let code = match instrumented.plan.engine {
            Engine::Wasmtime => Code::Wasmtime(wasmtime::Compiled::new(
                &module,
                &binary,
                &provider,
                &instrumented.plan,
                bindings.invokes(),
            )?),
            Engine::Wasmi => Code::Wasmi(wasmi::Compiled::new(&binary, &provider)?),
        };
        Ok(Arc::new(Self { build: Build::new(module, bindings, instrumented), code }))
    }

    /// A new instance, in which no code has run yet.
    pub fn instantiate(&self, stop_flag: StopFlag) -> Result<Box<dyn Guest + Send>> {
        let host = Host {
            build: self.build.clone(),
            scratch: Scratch::unattached(),
            imports: Imports::new(self.build.bindings.clone()),
            stop_flag,
            unwinding: None,
            threads: None,
        };
        match &self.code {
            Code::Wasmtime(compiled) => compiled.instantiate(host),
            Code::Wasmi(compiled) => compiled.instantiate(host),
        }
    }
}
