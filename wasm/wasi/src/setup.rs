//! The arguments, variables and files that a harness gives to a module.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WasiSetup {
    /// After the program's name. `@@` stands for the path of the input.
    pub args: Vec<String>,
    pub input_name: Option<String>,
    pub env: BTreeMap<String, String>,
    /// From the path that the module sees to the file that is read at the start.
    pub files: BTreeMap<String, PathBuf>,
}

impl WasiSetup {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

pub fn input_path(setup: &WasiSetup) -> String {
    format!("/{}", setup.input_name.as_deref().unwrap_or("input").trim_start_matches('/'))
}

/// The program's name, and then its arguments.
pub fn arguments(setup: &WasiSetup, module: &Path) -> Vec<String> {
    let program = module.file_stem().map_or("module".into(), |stem| stem.to_string_lossy().into_owned());
    let arguments = setup.args.iter().map(|argument| argument.replace("@@", &input_path(setup)));
    [program].into_iter().chain(arguments).collect()
}
