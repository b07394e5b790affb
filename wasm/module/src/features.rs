//! What each engine runs, and the words for a module that asks for more.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use wasmparser::WasmFeatures;

/// What a module may use. The instrumenter translates legacy exceptions and threads into what the engine has.
pub fn features_of(engine: Engine) -> WasmFeatures {
    let common = WasmFeatures::WASM2
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::MULTI_MEMORY
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::RELAXED_SIMD
        | WasmFeatures::WIDE_ARITHMETIC
        | WasmFeatures::THREADS;
    match engine {
        Engine::Wasmtime => {
            common
                | WasmFeatures::EXCEPTIONS
                | WasmFeatures::LEGACY_EXCEPTIONS
                | WasmFeatures::MEMORY64
                | WasmFeatures::FUNCTION_REFERENCES
                | WasmFeatures::GC
        }
        Engine::Wasmi => common,
    }
}

/// Each feature that came after the first version of WebAssembly, oldest first.
pub const FEATURE_NAMES: [(WasmFeatures, &str); 25] = [
    (WasmFeatures::SIGN_EXTENSION, "sign extension"),
    (WasmFeatures::SATURATING_FLOAT_TO_INT, "saturating conversions"),
    (WasmFeatures::MULTI_VALUE, "multi-value"),
    (WasmFeatures::BULK_MEMORY, "bulk memory"),
    (WasmFeatures::REFERENCE_TYPES, "reference types"),
    (WasmFeatures::SIMD, "SIMD"),
    (WasmFeatures::RELAXED_SIMD, "relaxed SIMD"),
    (WasmFeatures::TAIL_CALL, "tail calls"),
    (WasmFeatures::EXTENDED_CONST, "extended constants"),
    (WasmFeatures::MULTI_MEMORY, "several memories"),
    (WasmFeatures::THREADS, "threads (shared memory or atomics)"),
    (WasmFeatures::LEGACY_EXCEPTIONS, "legacy exception handling"),
    (WasmFeatures::EXCEPTIONS, "exception handling"),
    (WasmFeatures::MEMORY64, "64-bit memories or tables (memory64)"),
    (WasmFeatures::FUNCTION_REFERENCES, "typed function references"),
    (WasmFeatures::GC, "garbage-collected types (WasmGC)"),
    (WasmFeatures::WIDE_ARITHMETIC, "wide arithmetic"),
    (WasmFeatures::STACK_SWITCHING, "stack switching"),
    (WasmFeatures::SHARED_EVERYTHING_THREADS, "shared-everything threads"),
    (WasmFeatures::ACQUIRE_RELEASE_ATOMICS, "acquire-release atomics"),
    (WasmFeatures::MEMORY_CONTROL, "memory control (memory.discard)"),
    (WasmFeatures::CUSTOM_PAGE_SIZES, "custom page sizes"),
    (WasmFeatures::CUSTOM_DESCRIPTORS, "custom descriptors"),
    (WasmFeatures::COMPACT_IMPORTS, "compact imports"),
    (WasmFeatures::MULTIBYTE_ARRAY_ACCESS, "multibyte array access"),
];

/// The module uses a feature that the engine which was asked for cannot run.
#[derive(Debug)]
pub struct MissingFeature {
    pub name: &'static str,
    pub runs_on_wasmtime: bool,
}

impl fmt::Display for MissingFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let which = if self.runs_on_wasmtime { "wasmi lacks; use --engine wasmtime" } else { "is not supported" };
        write!(f, "the module uses {}, which {which}", self.name)
    }
}

impl std::error::Error for MissingFeature {}

pub fn explain_invalid(error: wasmparser::Error) -> Error {
    // The parser blames no feature for a type that refers to itself.
    let needs_gc = error.message().contains("the GC proposal is disabled").then_some(WasmFeatures::GC);
    if let Some(missing) = error.missing_wasm_feature().or(needs_gc) {
        return match FEATURE_NAMES.iter().find(|(feature, _)| missing.contains(*feature)) {
            Some(&(feature, name)) => {
                MissingFeature { name, runs_on_wasmtime: features_of(Engine::Wasmtime).contains(feature) }.into()
            }
            None => anyhow!("the module uses a feature that is not supported: {error}"),
        };
    }
    let ends_early = ["unexpected end", "out of bounds: too", "inconsistent lengths", "section is absent"];
    if ends_early.iter().any(|words| error.message().contains(words)) {
        anyhow!("the module is truncated or damaged: {error}")
    } else {
        anyhow!("the module is not valid: {error}")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[default]
    Wasmtime,
    Wasmi,
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "wasmtime" => Ok(Self::Wasmtime),
            "wasmi" => Ok(Self::Wasmi),
            _ => bail!("there is no engine {name:?}: choose wasmtime or wasmi"),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wasmtime => "wasmtime",
            Self::Wasmi => "wasmi",
        })
    }
}
