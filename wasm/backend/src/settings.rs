//! A target's settings, once every source has had its say.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use shim_settings::{Setting, Variables};
use shim_target::{InputShape, Scalar, Target};
use wasm_harness::{CheckChoice, Checks, Harness, Options, typed};
use wasm_runtime::WasmTarget;

use crate::flags::{TargetArgs, is_harness_file, parse_import, parse_mebibytes, parse_milliseconds};

#[derive(Clone, Debug)]
pub struct Settings {
    pub harness: Harness,
    pub options: Options,
    /// The same target, as a command line that needs no variables would give it.
    given: TargetArgs,
    type_names: Option<Setting>,
}

/// `SHIM_STEPS`: the repeatable flags, as JSON.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Steps {
    setup: Vec<String>,
    call: Vec<String>,
    import: Vec<String>,
}

impl Settings {
    pub fn resolve(arguments: &TargetArgs, variables: &Variables) -> Result<Self> {
        let mut given = arguments.clone();
        let mut type_names = None;
        // A TARGET on the command line discards the variables that describe another.
        if given.target.is_none() {
            take_target(&mut given, variables)?;
            type_names = variables.get(&["WASM_ARG_TYPES_CSV"]).cloned();
        }
        let file = given
            .target
            .take()
            .context("no target: name a module or a harness on the command line, or set SHIM_TARGET")?;
        let file = locate(file, variables);
        given.function = given.function.filter(|name| !name.is_empty());
        given.seed_csv = given.seed_csv.map(|csv| csv.trim().to_owned());
        let harness = harness(&file, &given)?;
        given.target = Some(file);
        Ok(Self { harness, options: options(arguments, variables)?, given, type_names })
    }

    pub fn of_harness_file(file: &Path, options: Options) -> Result<Self> {
        let given = TargetArgs { target: Some(file.to_owned()), ..TargetArgs::default() };
        Ok(Self { harness: Harness::read(file)?, options, given, type_names: None })
    }

    /// Checks the module against the settings. It is not yet compiled.
    pub fn open(&self) -> Result<WasmTarget> {
        let target = WasmTarget::open(&self.harness, &self.options)?;
        let shape = target.input_shape();
        if let (Some(names), InputShape::Typed { fields, .. }) = (&self.type_names, &shape) {
            names.convert(|names| typed::check_type_names(fields, names))?;
        }
        self.seed(&shape)?;
        Ok(target)
    }

    /// The seed CSV as an input.
    pub fn seed(&self, shape: &InputShape) -> Result<Option<Vec<u8>>> {
        let Some(csv) = self.given.seed_csv.as_ref().filter(|csv| !csv.is_empty()) else {
            return Ok(None);
        };
        let fields: &[Scalar] = match shape {
            InputShape::Typed { fields, .. } => fields,
            InputShape::Bytes => bail!("the seed `{csv}` is of no use: this target takes bytes"),
        };
        typed::encode_csv(fields, csv).map(Some)
    }

    /// The command-line words that name this target, less its seed and its options.
    pub fn target_words(&self) -> Vec<OsString> {
        let given = &self.given;
        let mut words: Vec<OsString> = given.target.iter().map(Into::into).collect();
        words.extend(given.function.iter().map(Into::into));
        let steps = self.steps();
        for (flag, values) in [
            ("--allocator", given.allocator.as_slice()),
            ("--setup", &steps.setup),
            ("--call", &steps.call),
            ("--import", &steps.import),
        ] {
            words.extend(values.iter().flat_map(|value| [flag.into(), value.into()]));
        }
        words
    }

    /// Flags for the options: for every one, or only for those that are needed to say the same again.
    pub fn option_words(&self, every: bool) -> Vec<OsString> {
        let given = &self.given;
        let was_flag = [
            given.engine.is_some(),
            given.timeout.is_some(),
            given.max_memory.is_some(),
            given.exit_is_crash.is_some(),
            given.skip_libc.is_some(),
            given.sanitize.is_some() || given.no_sanitize,
        ];
        let pairs = named(&self.options).into_iter();
        (pairs.zip(named(&Options::default())).zip(was_flag))
            .filter(|((ours, default), was_flag)| every || *was_flag || ours != default)
            .map(|(((name, value), _), _)| format!("--{name}={value}").into())
            .collect()
    }

    /// The variables that say all this, from any folder. An empty one is to be unset.
    pub fn variables(&self) -> Result<Vec<(String, OsString)>> {
        let given = &self.given;
        let file = std::path::absolute(given.target.as_deref().unwrap_or(Path::new(".")))?;
        let steps = Some(self.steps()).filter(|steps| *steps != Steps::default());
        let steps = steps.as_ref().map(serde_json::to_string).transpose()?;
        let mut variables = vec![("SHIM_TARGET".to_owned(), file.into())];
        for (key, value) in [
            ("SHIM_FUNCTION", &given.function),
            ("SHIM_SEED_CSV", &given.seed_csv),
            ("SHIM_ALLOCATOR", &given.allocator),
            ("SHIM_STEPS", &steps),
            ("SHIM_SERVER", &None),
        ] {
            variables.push((key.to_owned(), value.clone().unwrap_or_default().into()));
        }
        for (name, value) in named(&self.options) {
            let key = format!("SHIM_{}", name.to_uppercase().replace('-', "_"));
            variables.push((key, value.into()));
        }
        Ok(variables)
    }

    fn steps(&self) -> Steps {
        let imports = self.given.import.iter();
        Steps {
            setup: self.given.setup.clone(),
            call: self.given.call.clone(),
            import: imports.map(|(name, role)| format!("{name}={role}")).collect(),
        }
    }
}

/// Each option by the name of its flag.
fn named(options: &Options) -> [(&'static str, String); 6] {
    [
        ("engine", options.engine.to_string()),
        ("timeout", options.timeout_ms.to_string()),
        ("max-memory", options.max_memory_mib.to_string()),
        ("exit-is-crash", options.exit_is_crash.to_string()),
        ("skip-libc", options.skip_libc.to_string()),
        ("sanitize", options.check_choice().to_string()),
    ]
}

fn options(flags: &TargetArgs, variables: &Variables) -> Result<Options> {
    let default = Options::default();
    let engine = variables.or_parsed(flags.engine, &["SHIM_ENGINE"])?;
    let timeout = variables.or_converted(flags.timeout, &["SHIM_TIMEOUT"], parse_milliseconds)?;
    let memory = variables.or_converted(flags.max_memory, &["SHIM_MAX_MEMORY"], parse_mebibytes)?;
    let is_off =
        variables.or_switch(flags.no_sanitize.then_some(true), &["SHIM_NO_SANITIZE", "SHIM_NO_SANITIZER_REPLAY"])?;
    let named = variables.or_parsed(flags.sanitize, &["SHIM_SANITIZE"])?.filter(|_| !flags.no_sanitize);
    let checks = named.unwrap_or(if is_off { CheckChoice::Exactly(Checks::default()) } else { CheckChoice::Default });
    Ok(Options {
        engine: engine.unwrap_or(default.engine),
        timeout_ms: timeout.unwrap_or(default.timeout_ms),
        max_memory_mib: memory.unwrap_or(default.max_memory_mib),
        exit_is_crash: variables.or_switch(flags.exit_is_crash, &["SHIM_EXIT_IS_CRASH"])?,
        skip_libc: variables.or_switch(flags.skip_libc, &["SHIM_SKIP_LIBC", "WASI_FILTER"])?,
        ..default.with_checks(checks)
    })
}

/// Fills in the target from the variables.
fn take_target(given: &mut TargetArgs, variables: &Variables) -> Result<()> {
    let Some(mut file) = given.target_word(variables) else {
        return Ok(());
    };
    // The variable may hold all three words, unless it is one path with spaces in it.
    let text = file.to_string_lossy().into_owned();
    if let Some((first, rest)) = text.split_once(' ')
        && !locate(file.clone(), variables).exists()
        && locate(first.into(), variables).is_file()
    {
        let (function, csv) = rest.trim().split_once(' ').unzip();
        file = first.into();
        given.function = Some(function.unwrap_or(rest.trim()).to_owned());
        given.seed_csv = csv.map(str::to_owned);
    }
    if !is_harness_file(&file) {
        let keys = ["SHIM_FUNCTION", "TARGET_FUNCTION"];
        given.function = variables.or_text(given.function.take(), &keys);
    }
    given.seed_csv = variables.or_text(given.seed_csv.take(), &["SHIM_SEED_CSV", "WASM_ARG_CSV"]);
    given.allocator = variables.or_text(given.allocator.take(), &["SHIM_ALLOCATOR"]);
    given.target = Some(file);

    let Some(setting) = variables.get(&["SHIM_STEPS"]) else {
        return Ok(());
    };
    let steps: Steps = setting.convert(|json| serde_json::from_str(json))?;
    for (flags, steps) in [(&mut given.setup, steps.setup), (&mut given.call, steps.call)] {
        if flags.is_empty() {
            *flags = steps;
        }
    }
    let imports = steps.import.iter().map(|text| parse_import(text));
    let imports: Vec<_> = setting.convert(|_| imports.collect::<Result<_>>())?;
    given.import.splice(..0, imports);
    Ok(())
}

/// A file that is not here may be in `LOCAL_WASM_DIR`.
fn locate(file: PathBuf, variables: &Variables) -> PathBuf {
    match variables.get(&["LOCAL_WASM_DIR"]) {
        Some(folder) if !file.exists() && Path::new(&folder.value).is_dir() => Path::new(&folder.value).join(file),
        _ => file,
    }
}

fn harness(file: &Path, given: &TargetArgs) -> Result<Harness> {
    let mut harness = if is_harness_file(file) {
        ensure!(given.function.is_none(), "{} says what to call, so it takes no FUNCTION", file.display());
        Harness::read(file)?
    } else {
        Harness::of_module(file)
    };
    harness.function = given.function.clone().or(harness.function);
    harness.allocator = given.allocator.clone().or(harness.allocator);
    for (steps, flags) in [(&mut harness.setup, &given.setup), (&mut harness.call, &given.call)] {
        if !flags.is_empty() {
            *steps = flags.iter().map(|step| step.as_str().into()).collect();
        }
    }
    harness.imports.extend(given.import.iter().cloned());
    Ok(harness)
}
