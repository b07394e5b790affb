//! One variable's value.

use std::fmt::Display;

use anyhow::{Result, anyhow};

/// A variable's value, and where it was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: &'static str,
    pub value: String,
    place: String,
}

impl Setting {
    /// `None` for an empty value, which counts as unset.
    pub(crate) fn new(key: &'static str, value: &str, place: &str) -> Option<Self> {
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
