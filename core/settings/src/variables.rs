//! The environment, over the `.env` of the current folder.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::env_file;
use crate::keys::Keys;
use crate::setting::Setting;

const ENV_FILE: &str = ".env";

#[derive(Clone, Debug)]
pub struct Variables {
    keys: Keys,
    /// The strongest first.
    layers: [HashMap<&'static str, Setting>; 2],
}

impl Variables {
    /// Reads the variables that `example`, the text of `env.example`, lists.
    pub fn load(example: &'static str) -> Result<Self> {
        let keys = Keys::listed_in(example);
        let mut environment = HashMap::new();
        for key in keys.all() {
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
            file = env_file::parse(&String::from_utf8_lossy(&bytes), ENV_FILE, &keys)?;
        }
        Ok(Self { keys, layers: [environment, file] })
    }

    /// From the environment, or else from `.env`. Within each, `key` beats its second name.
    pub fn get(&self, key: &str) -> Option<&Setting> {
        let names = self.keys.names_of(key);
        assert!(!names.is_empty(), "env.example does not list {key}");
        self.layers.iter().find_map(|layer| names.iter().find_map(|name| layer.get(name)))
    }
}
