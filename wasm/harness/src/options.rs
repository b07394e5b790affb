//! The settings of a run that are no part of the harness.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};
use wasm_module::Engine;

use crate::checks::Checks;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub engine: Engine,
    pub timeout_ms: u64,
    pub max_memory_mib: u64,
    pub exit_is_crash: bool,
    /// For a JavaScript harness: an error that a package throws is a finding.
    #[serde(skip_serializing_if = "is_false")]
    pub throw_is_crash: bool,
    /// Leave the C library's functions out of coverage.
    pub skip_libc: bool,
    /// The memory checks that every run has.
    pub sanitize: Checks,
    /// Whether a second build has the checks that suit the module. Of no effect if `sanitize` has any.
    #[serde(skip_serializing_if = "is_true")]
    pub default_checks: bool,
    /// Run the module's own code as it is, with no coverage, to confirm a finding. Only on Wasmtime.
    #[serde(skip)]
    pub untouched: bool,
    /// Count no edges, in a build whose coverage nobody reads.
    #[serde(skip)]
    pub without_coverage: bool,
    /// A module with more code than this is compiled in parts, each when a run first reaches it.
    #[serde(skip)]
    pub most_code_at_once: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: Engine::default(),
            timeout_ms: 1000,
            max_memory_mib: 2048,
            exit_is_crash: false,
            throw_is_crash: false,
            skip_libc: false,
            sanitize: Checks::default(),
            default_checks: true,
            untouched: false,
            without_coverage: false,
            most_code_at_once: 3 << 19,
        }
    }
}

/// A campaign's version is a hash of its options, which a new key at its default must not change.
fn is_true(value: &bool) -> bool {
    *value
}

fn is_false(value: &bool) -> bool {
    !value
}

/// The value of `--sanitize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckChoice {
    /// Those that suit the module, in a build of their own.
    Default,
    /// These in every run, and no others.
    Exactly(Checks),
}

impl Options {
    pub fn check_choice(&self) -> CheckChoice {
        if self.default_checks && !self.sanitize.any() {
            CheckChoice::Default
        } else {
            CheckChoice::Exactly(self.sanitize)
        }
    }

    pub fn with_checks(self, choice: CheckChoice) -> Self {
        match choice {
            CheckChoice::Default => Self { sanitize: Checks::default(), default_checks: true, ..self },
            CheckChoice::Exactly(sanitize) => Self { sanitize, default_checks: sanitize.any(), ..self },
        }
    }
}

impl FromStr for CheckChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("default") { Ok(Self::Default) } else { text.parse().map(Self::Exactly) }
    }
}

impl fmt::Display for CheckChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Exactly(checks) => checks.fmt(f),
        }
    }
}

#[test]
fn the_stored_form_of_the_defaults_has_no_new_keys() {
    let stored = toml::Table::try_from(Options::default()).unwrap();
    let keys = ["engine", "exit_is_crash", "max_memory_mib", "sanitize", "skip_libc", "timeout_ms"];
    assert_eq!(std::collections::BTreeSet::from_iter(stored.keys().map(String::as_str)), keys.into());
}
