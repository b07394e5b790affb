//! The environment, over the `.env` of the current folder.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};

use crate::env_file;

const ENV_FILE: &str = ".env";

/// Every variable that is read. `env.example` describes each.
pub const KEYS: &[&str] = &[
    "SHIM_TARGET",
    "SHIM_FUNCTION",
    "SHIM_SEED_CSV",
    "SHIM_ALLOCATOR",
    "SHIM_STEPS",
    "SHIM_ENGINE",
    "SHIM_TIMEOUT",
    "SHIM_MAX_MEMORY",
    "SHIM_EXIT_IS_CRASH",
    "SHIM_SKIP_LIBC",
    "SHIM_SANITIZE",
    "SHIM_NO_SANITIZE",
    "SHIM_AFL_DIR",
    "SHIM_SEEDS",
    "SHIM_OUT",
    "SHIM_JOBS",
    "SHIM_SECONDS",
    "SHIM_NO_CMPLOG",
    "SHIM_NO_SCREENING",
    "SHIM_UNTIL_FINDING",
    "SHIM_STOP_AT_GOAL",
    "SHIM_NO_SANITIZER_REPLAY",
    "SHIM_ROLE",
    "SHIM_INSTANCE",
    "SHIM_SERVER",
    "SHIM_MAX_CLIENTS",
    "SHIM_IDLE_TIMEOUT",
    "SHIM_LOG_LEVEL",
    "SHIM_OBSERVER",
    "SHIM_FEEDBACK",
    "SHIM_SEED",
    "SHIM_INPUT_LENGTH",
    "SHIM_START",
    "SHIM_ON_FAULT",
    "SHIM_CORE",
    "SHIM_KERNEL",
    "SHIM_SD_LOG",
    "SHIM_CARD",
    "SHIM_REBOOTER",
    "SHIM_BAUD",
    "SHIM_RESTART_WAIT",
    // KTH WAFL's names.
    "WASM_OR_WAT_FILE",
    "TARGET_FUNCTION",
    "WASM_ARG_CSV",
    "WASM_ARG_TYPES_CSV",
    "LOCAL_WASM_DIR",
    "LOG_LEVEL",
    "WASI_FILTER",
    "MASTER_AFL_NODE",
    "WAFL_INSTANCE_ID",
    "SWAM_SOCKET_HOST",
    "SWAM_SOCKET_PORT",
];

/// A variable's value, and where it was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: &'static str,
    pub value: String,
    place: String,
}

impl Setting {
    /// `None` for an empty value, which counts as unset.
    pub(super) fn new(key: &'static str, value: &str, place: &str) -> Option<Self> {
        // A shell keeps the `\r` of a Windows file, and `docker run --env-file` keeps quotes.
        let value = value.trim();
        let unquote = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = unquote('"').or(unquote('\'')).unwrap_or(value).trim();
        (!value.is_empty()).then(|| Self { key, value: value.to_owned(), place: place.to_owned() })
    }

    /// Converts the value. An error names the variable and its place.
    pub fn convert<T, E: Display>(&self, convert: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
        convert(&self.value).map_err(|error| anyhow!("{self}: {error:#}"))
    }
}

impl Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}={} ({})", self.key, self.value, self.place)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// The strongest first.
    layers: [HashMap<&'static str, Setting>; 2],
}

impl Variables {
    pub fn load() -> Result<Self> {
        let mut environment = HashMap::new();
        for &key in KEYS {
            let value = match env::var(key) {
                Err(env::VarError::NotUnicode(_)) => bail!("{key} is not UTF-8 text"),
                value => value.unwrap_or_default(),
            };
            let setting = Setting::new(key, &value, "in the environment");
            environment.extend(setting.map(|setting| (key, setting)));
        }
        let mut file = HashMap::new();
        // A folder of that name is a Python environment.
        if Path::new(ENV_FILE).is_file() {
            let bytes = fs::read(ENV_FILE).with_context(|| format!("cannot read {ENV_FILE}"))?;
            file = env_file::parse(&String::from_utf8_lossy(&bytes), ENV_FILE)?;
        }
        Ok(Self { layers: [environment, file] })
    }

    /// The first of `keys` that the environment sets, or else the first that `.env` does.
    pub fn get(&self, keys: &[&str]) -> Option<&Setting> {
        debug_assert!(keys.iter().all(|key| KEYS.contains(key)));
        let mut layers = self.layers.iter();
        layers.find_map(|layer| keys.iter().find_map(|key| layer.get(*key)))
    }

    /// `flag` if it was given, or else the variable.
    pub fn or_text<T: From<String>>(&self, flag: Option<T>, keys: &[&str]) -> Option<T> {
        flag.or_else(|| Some(self.get(keys)?.value.clone().into()))
    }

    /// As [`Self::or_text`], for a number or a word in either letter case.
    pub fn or_parsed<T: FromStr<Err: Display>>(&self, flag: Option<T>, keys: &[&str]) -> Result<Option<T>> {
        self.or_converted(flag, keys, |value| value.to_lowercase().parse())
    }

    /// As [`Self::or_text`], for something that is off unless it is set.
    pub fn or_switch(&self, flag: Option<bool>, keys: &[&str]) -> Result<bool> {
        Ok(self.or_converted(flag, keys, parse_switch)? == Some(true))
    }

    pub fn or_converted<T, E: Display>(
        &self,
        flag: Option<T>,
        keys: &[&str],
        convert: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        match (flag, self.get(keys)) {
            (None, Some(setting)) => setting.convert(convert).map(Some),
            (flag, _) => Ok(flag),
        }
    }
}

pub fn parse_switch(value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("expected true or false"),
    }
}
