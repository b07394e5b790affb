//! Settings that are declared once, as a struct that clap fills from flags and envy from variables.
//!
//! The field `max_memory` is the flag `--max-memory` and the variable `SHIM_MAX_MEMORY`. A field with
//! `#[serde(skip)]` is only a flag. A field that is not set is `None`, `false` or empty.

use std::ffi::OsString;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::variables::Variables;

/// A struct of settings. It needs `#[serde(default)]`.
pub trait Declared: Args + Default + Serialize + DeserializeOwned {}

impl<S: Args + Default + Serialize + DeserializeOwned> Declared for S {}

/// What the command line says of the settings `S`. Flatten it into a command's arguments.
#[derive(Clone, Debug)]
pub struct Flags<S> {
    pub given: S,
    /// Only the flags that were typed.
    typed: ArgMatches,
}

impl<S: Declared> Flags<S> {
    pub fn are_given(&self) -> bool {
        arguments_of::<S>().iter().any(|argument| self.typed.contains_id(argument.get_id().as_str()))
    }

    /// The flags over the variables. A variable is not read where its flag is given.
    pub fn resolve(&self, variables: &Variables) -> Result<S> {
        let read = |pairs: Vec<(String, String)>| envy::from_iter::<_, S>(pairs);
        let mut pairs = Vec::new();
        for field in fields_of::<S>().into_iter().filter(|field| !self.typed.contains_id(field)) {
            if let Some(setting) = variables.get(&variable_of(&field)) {
                // Alone first, so that an error names its variable.
                setting.convert(|value| read(vec![(field.clone(), value.to_owned())]))?;
                pairs.push((field, setting.value.clone()));
            }
        }
        let mut settings = read(pairs)?;
        settings.update_from_arg_matches(&self.typed)?;
        Ok(settings)
    }
}

impl<S: Declared> FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut typed = matches.clone();
        for id in matches.ids().map(clap::Id::as_str) {
            if matches.value_source(id) == Some(ValueSource::DefaultValue) {
                _ = typed.try_clear_id(id);
            }
        }
        Ok(Self { given: S::from_arg_matches(matches)?, typed })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl<S: Declared> Args for Flags<S> {
    /// Each flag's help names its variable.
    fn augment_args(command: Command) -> Command {
        let fields = fields_of::<S>();
        S::augment_args(command).mut_args(|argument| match (argument.get_id().to_string(), argument.get_help()) {
            (field, Some(help)) if fields.contains(&field) => {
                let help = format!("{help} [env: {}]", variable_of(&field));
                argument.help(help)
            }
            _ => argument,
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// One setting that is both a field and a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    field: String,
    /// As a flag or a variable would give it.
    pub value: Option<String>,
}

impl Named {
    /// Every such setting of `settings`, in the order of their declaration.
    pub fn all_of<S: Declared>(settings: &S) -> Result<Vec<Self>> {
        let values = serde_json::to_value(settings)?;
        let named = |argument: &Arg| {
            let value = match values.get(argument.get_id().as_str())? {
                Value::Null => None,
                Value::String(text) => Some(text.clone()),
                other => Some(other.to_string()),
            };
            Some(Self { field: argument.get_id().to_string(), value })
        };
        Ok(arguments_of::<S>().iter().filter_map(named).collect())
    }

    /// As in `--max-memory=64`, if it is set.
    pub fn flag(&self) -> Option<OsString> {
        Some(format!("--{}={}", self.field.replace('_', "-"), self.value.as_ref()?).into())
    }

    /// The variable and its value, which is empty if it is not set.
    pub fn variable(&self) -> (String, OsString) {
        (variable_of(&self.field), self.value.clone().unwrap_or_default().into())
    }
}

/// A variable, and what stands for it on the command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Declaration {
    pub variable: String,
    /// As in `--max-memory` or `TARGET`.
    pub flag: Option<String>,
}

impl Declaration {
    pub fn all_of<S: Declared>() -> Vec<Self> {
        let fields = fields_of::<S>();
        let declare = |argument: &Arg| {
            let field = fields.iter().find(|field| argument.get_id() == *field)?;
            let flag = argument.get_long().map_or_else(|| field.to_uppercase(), |long| format!("--{long}"));
            Some(Self { variable: variable_of(field), flag: Some(flag) })
        };
        arguments_of::<S>().iter().filter_map(declare).collect()
    }

    /// Of variables that have no flag, and are read with [`Variables::get`].
    pub fn without_flags(variables: &[&str]) -> Vec<Self> {
        variables.iter().map(|&variable| Self { variable: variable.to_owned(), flag: None }).collect()
    }
}

fn variable_of(field: &str) -> String {
    format!("SHIM_{}", field.to_uppercase())
}

fn arguments_of<S: Args>() -> Vec<Arg> {
    S::augment_args(Command::new("settings")).get_arguments().cloned().collect()
}

/// The fields that are variables too.
fn fields_of<S: Declared>() -> Vec<String> {
    match serde_json::to_value(S::default()) {
        Ok(Value::Object(fields)) => fields.into_iter().map(|(field, _)| field).collect(),
        _ => panic!("settings must be a struct with named fields"),
    }
}
