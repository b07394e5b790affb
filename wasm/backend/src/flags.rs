//! The part of the command line that says what to run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use shim_settings::{Variables, parse_switch};
use wasm_harness::{CheckChoice, Role};
use wasm_module::Engine;

const OPTIONS: &str = "WebAssembly options";

#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct TargetArgs {
    /// A .wasm or .wat module, a harness (.toml), pi:DEVICE or pi:qemu [env: SHIM_TARGET]
    pub target: Option<PathBuf>,
    /// An exported function, whose arguments are the input [env: SHIM_FUNCTION]
    pub function: Option<String>,
    /// Its first arguments, such as 10,-2.5 [env: SHIM_SEED_CSV]
    pub seed_csv: Option<String>,

    /// A step to run once, before the first input (repeatable)
    #[arg(long, value_name = "STEP", help_heading = OPTIONS)]
    pub setup: Vec<String>,
    /// A step to run for each input, such as 'parse(@input, @len)' (repeatable)
    #[arg(long, value_name = "STEP", help_heading = OPTIONS)]
    pub call: Vec<String>,
    /// What an import does, such as env.abort=crash (repeatable)
    #[arg(long, value_name = "NAME=ROLE", value_parser = parse_import, help_heading = OPTIONS)]
    pub import: Vec<(String, Role)>,
    /// The export that allocates, or a call such as '__new(@size, 1)' [env: SHIM_ALLOCATOR]
    #[arg(long, value_name = "NAME", help_heading = OPTIONS)]
    pub allocator: Option<String>,
    /// wasmtime or wasmi [default: wasmtime] [env: SHIM_ENGINE]
    #[arg(long, help_heading = OPTIONS)]
    pub engine: Option<Engine>,
    /// An input that runs longer is a hang [default: 1000] [env: SHIM_TIMEOUT]
    #[arg(long, value_name = "MS", value_parser = parse_milliseconds, help_heading = OPTIONS)]
    pub timeout: Option<u64>,
    /// How far the module's memory may grow [default: 2048] [env: SHIM_MAX_MEMORY]
    #[arg(long, value_name = "MIB", value_parser = parse_mebibytes, help_heading = OPTIONS)]
    pub max_memory: Option<u64>,
    /// Count a non-zero exit status as a crash [env: SHIM_EXIT_IS_CRASH]
    #[arg(long, value_name = "BOOL", value_parser = parse_switch, help_heading = OPTIONS)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub exit_is_crash: Option<bool>,
    /// Leave the C library out of the coverage [env: SHIM_SKIP_LIBC]
    #[arg(long, value_name = "BOOL", value_parser = parse_switch, help_heading = OPTIONS)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub skip_libc: Option<bool>,
    /// Run every input under these memory checks: all, or some of heap,stack,null [env: SHIM_SANITIZE]
    #[arg(long, value_name = "CHECKS", help_heading = OPTIONS)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    pub sanitize: Option<CheckChoice>,
    /// Turn the memory checks off [env: SHIM_NO_SANITIZE]
    #[arg(long, alias = "no-sanitizer-replay", conflicts_with = "sanitize", help_heading = OPTIONS)]
    pub no_sanitize: bool,
}

impl TargetArgs {
    /// The first word of TARGET, from the command line or else from the variables.
    pub fn target_word(&self, variables: &Variables) -> Option<PathBuf> {
        variables.or_text(self.target.clone(), &["SHIM_TARGET", "WASM_OR_WAT_FILE"])
    }
}

/// This process's arguments, for clap, which would take a CSV such as `-1,2` for flags.
pub fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let Some(csv) = word.to_str().filter(|word| starts_with_negative_number(word)) {
            *word = format!(" {csv}").into();
        }
    }
    words
}

fn starts_with_negative_number(word: &str) -> bool {
    let Some(rest) = word.strip_prefix('-') else {
        return false;
    };
    let first = rest.split([',', ':']).next().unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit()) || (!rest.starts_with('-') && first.trim().parse::<f64>().is_ok())
}

pub fn is_harness_file(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn parse_import(text: &str) -> Result<(String, Role)> {
    let (name, role) = (text.rsplit_once('=')).context("expected a form like env.abort=crash")?;
    Ok((name.trim().to_owned(), role.trim().parse()?))
}

pub fn parse_milliseconds(text: &str) -> Result<u64> {
    // afl-fuzz takes no less, and keeps the limit in 32 bits.
    parse_amount(text, "milliseconds", 5, 86_400_000)
}

pub fn parse_mebibytes(text: &str) -> Result<u64> {
    parse_amount(text, "MiB", 1, 1 << 20)
}

fn parse_amount(text: &str, unit: &str, least: u64, most: u64) -> Result<u64> {
    let amount = text.parse().unwrap_or(0);
    ensure!((least..=most).contains(&amount), "expected a whole number of {unit}, from {least} to {most}");
    Ok(amount)
}

#[test]
fn only_numbers_are_shielded_from_clap() {
    for word in ["-1", "-0x10,2", "-.5", "-inf", "-NaN,1", "-nan:0x1"] {
        assert!(starts_with_negative_number(word), "{word}");
    }
    for word in ["-", "--5", "-i", "-inputs", "-j2", "-V30", "5"] {
        assert!(!starts_with_negative_number(word), "{word}");
    }
}
