//! Values that read the same from a flag and from a variable.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Deserializer};

/// Declares a wrapper that is parsed, in any letter case, by the first function. It is shown by the
/// second, or else by `Display`.
#[macro_export]
macro_rules! value_type {
    ($(#[$doc:meta])* $name:ident($inner:ty), $parse:expr) => {
        $crate::value_type!($(#[$doc])* $name($inner), $parse, |value: $inner| value);
    };
    ($(#[$doc:meta])* $name:ident($inner:ty), $parse:expr, $show:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name(pub $inner);

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                let parse: fn(&str) -> anyhow::Result<$inner> = $parse;
                parse(&text.to_lowercase()).map(Self)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(&($show)(self.0))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

value_type!(
    /// For a flag that can also turn its variable off, as in `--flag=false`.
    Switch(bool),
    parse_switch
);

impl Switch {
    pub fn is_on(switch: Option<Self>) -> bool {
        switch == Some(Self(true))
    }
}

/// For `#[serde(deserialize_with)]` on a `bool`, so that it takes every word that a [`Switch`] does.
pub fn switch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Switch::deserialize(deserializer)?.0)
}

pub fn parse_switch(value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("expected true or false"),
    }
}

/// `what` is as in "a whole number of seconds".
pub fn parse_within<T: FromStr + PartialOrd + Display>(text: &str, what: &str, range: RangeInclusive<T>) -> Result<T> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("expected {what}, from {} to {}", range.start(), range.end()))
}
