//! What each engine runs, and the words for a module that asks for more.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use wasmparser::WasmFeatures;

pub fn features_of(engine: Engine) -> WasmFeatures {
    let common = WasmFeatures::WASM2
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::MULTI_MEMORY
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::RELAXED_SIMD
        | WasmFeatures::WIDE_ARITHMETIC;
    match engine {
        Engine::Wasmtime => common | WasmFeatures::EXCEPTIONS,
        Engine::Wasmi => common,
    }
}

const REFUSALS: [(WasmFeatures, &str); 6] = [
    (
        WasmFeatures::LEGACY_EXCEPTIONS,
        "legacy exception handling, which neither engine runs; `wasm-opt --translate-to-exnref` converts it",
    ),
    (WasmFeatures::EXCEPTIONS, "exception handling, which wasmi lacks; use --engine wasmtime"),
    (
        WasmFeatures::THREADS,
        "threads (shared memory or atomics), which cannot be reset exactly; use a single-threaded build",
    ),
    (WasmFeatures::MEMORY64, "64-bit memory (memory64), which is not supported; use a wasm32 build"),
    (WasmFeatures::GC, "garbage-collected types (WasmGC), which cannot be reset exactly"),
    (WasmFeatures::FUNCTION_REFERENCES, "typed function references, which are not supported"),
];

fn refusal(missing: WasmFeatures) -> Option<Error> {
    let (_, refusal) = REFUSALS.iter().find(|(feature, _)| missing.intersects(*feature))?;
    Some(anyhow!("the module uses {refusal}"))
}

pub fn explain_invalid(error: wasmparser::Error) -> Error {
    if let Some(missing) = error.missing_wasm_feature() {
        return refusal(missing).unwrap_or_else(|| anyhow!("the module uses a feature that the engine lacks: {error}"));
    }
    // The parser blames no feature for a type that refers to itself.
    if error.message().contains("the GC proposal is disabled") {
        return refusal(WasmFeatures::GC).unwrap_or_else(|| error.into());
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
