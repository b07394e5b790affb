//! What an import does, as the user writes it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use shim_target::Scalar;

use crate::near_names::suggest;
use crate::{typed, wasi};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Returns this number, or is a global that holds it.
    Number(i64),
    Float(f64),
    Reject,
    Crash,
    Exit,
    ResizeHeap,
    Memcpy,
    Wasi(wasi::Function),
    Ubsan(super::ubsan::Handler),
}

const NAMED: [(&str, Role); 5] = [
    ("reject", Role::Reject),
    ("crash", Role::Crash),
    ("exit", Role::Exit),
    ("resize_heap", Role::ResizeHeap),
    ("memcpy", Role::Memcpy),
];

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Some(name) = text.strip_prefix("ubsan:") {
            return Ok(Self::Ubsan(super::ubsan::Handler::named(name)));
        }
        if let Some(name) = text.strip_prefix("wasi:") {
            let unknown = || anyhow!("WASI has no function {name:?}: {}", suggest(name, wasi::Function::names()));
            return wasi::Function::named(name).map(Self::Wasi).ok_or_else(unknown);
        }
        (NAMED.iter().find(|(name, _)| *name == text).map(|&(_, role)| role))
            .or_else(|| typed::parse(Scalar::I64, &text).map(|bits| Self::Number(bits as i64)))
            .or_else(|| typed::parse(Scalar::F64, &text).map(|bits| Self::Float(f64::from_bits(bits))))
            .ok_or_else(|| {
                let names = NAMED.iter().map(|(name, _)| *name).chain(["wasi:NAME"]);
                anyhow!("{text:?} is neither a number nor a role: {}", suggest(&text, names))
            })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Float(number) => f.write_str(&typed::show(Scalar::F64, number.to_bits())),
            Self::Ubsan(handler) => write!(f, "ubsan:{}", handler.name()),
            Self::Wasi(function) => write!(f, "wasi:{}", function.name()),
            _ => f.write_str(NAMED.iter().find(|(_, role)| role == self).map_or("", |(name, _)| name)),
        }
    }
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RoleVisitor)
    }
}

struct RoleVisitor;

impl Visitor<'_> for RoleVisitor {
    type Value = Role;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or the name of a role")
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Role, E> {
        Ok(Role::Number(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Role, E> {
        Ok(Role::Number(number as i64))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Role, E> {
        Ok(Role::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Role, E> {
        text.parse().map_err(E::custom)
    }
}
