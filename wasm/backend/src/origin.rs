//! The user's own target, which a replay command runs so that it follows a rebuild.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::Settings;

#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// The module or the harness file, by its absolute path.
    file: PathBuf,
    /// The words after it: a function, steps and roles.
    words: Vec<String>,
}

impl Origin {
    /// As an output folder keeps it.
    pub fn stored_form(settings: &Settings) -> Value {
        let origin = || {
            let mut words = settings.target_words().into_iter();
            let file = std::path::absolute(words.next()?).ok()?;
            Some(Self { file, words: words.map(|word| word.into_string().ok()).collect::<Option<_>>()? })
        };
        serde_json::to_value(origin()).unwrap_or_default()
    }

    /// `None` if its file has gone.
    pub fn of_stored(origin: &Value) -> Option<Self> {
        Self::deserialize(origin).ok().filter(|origin| origin.file.exists())
    }

    /// The words that name a target in a command: those of `origin` if there is one.
    pub fn words(origin: Option<&Self>, settings: &Settings) -> Vec<OsString> {
        let target = match origin {
            Some(Self { file, words }) => {
                let here = std::env::current_dir().unwrap_or_default();
                let near = file.strip_prefix(here).ok().filter(|file| !file.to_string_lossy().starts_with('-'));
                [near.unwrap_or(file).into()].into_iter().chain(words.iter().map(Into::into)).collect()
            }
            None => settings.target_words(),
        };
        [target, settings.option_words(false)].concat()
    }
}
