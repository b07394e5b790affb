//! Decides once what each import does.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use wasmparser::{FuncType, TypeRef, ValType};

use super::{Role, known};
use crate::harness::{Harness, Value};
use crate::module::{Import, Module, scalar_of};
use crate::near_names::suggest;
use crate::wasi;

pub struct Bindings {
    /// By function index.
    pub functions: Vec<Binding>,
    pub wasi: wasi::Wasi,
    /// Whether the module can read the input as a file.
    pub reads_files: bool,
    chosen: BTreeMap<String, Role>,
}

pub struct Binding {
    pub key: String,
    /// `None` for a stub, which returns 0 because we know no better.
    pub role: Option<Role>,
    /// What it returns if its role is a number.
    pub constant_results: Vec<u64>,
}

impl Bindings {
    pub fn new(module: &Module, harness: &Harness) -> Result<Self> {
        let keys: Vec<String> = module.imports.iter().map(Import::key).collect();
        for (key, role) in &harness.imports {
            let Some(position) = keys.iter().position(|known| known == key) else {
                bail!("the module has no import `{key}`: {}", suggest(key, keys.iter().map(String::as_str)));
            };
            let fits = match module.imports[position].ty {
                TypeRef::Func(_) => true,
                TypeRef::Global(_) => matches!(role, Role::Number(_)),
                _ => false,
            };
            ensure!(fits, "the import `{key}` is not a function, so its role cannot be {role}");
        }
        let functions = (module.imported_functions())
            .map(|(import, signature)| bind(import, signature, harness.imports.get(&import.key()).copied()))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            reads_files: functions.iter().any(|binding| matches!(binding.role, Some(Role::Wasi(_)))),
            functions,
            wasi: wasi::Wasi::new(&harness.wasi, &harness.module)?,
            chosen: harness.imports.clone(),
        })
    }

    pub fn global_value(&self, import: &Import) -> i64 {
        match self.chosen.get(&import.key()) {
            Some(&Role::Number(value)) => value,
            _ => 0,
        }
    }
}

fn bind(import: &Import, signature: &FuncType, chosen: Option<Role>) -> Result<Binding> {
    let key = import.key();
    let role = chosen.or_else(|| known::role_of(import).filter(|&role| can_play(role, signature)));
    if let Some(role) = chosen {
        ensure!(
            can_play(role, signature),
            "the import `{key}` has the type {signature}, which does not fit the role {role}"
        );
    }
    let constant = match role {
        Some(Role::Number(number)) => Value::Integer(number),
        Some(Role::Float(number)) => Value::F64(number.to_bits()),
        _ => Value::Integer(0),
    };
    let results = signature.results().iter();
    let constant_results = results.map(|&ty| scalar_of(ty).map_or(0, |scalar| constant.to_bits(scalar))).collect();
    Ok(Binding { key, role, constant_results })
}

fn can_play(role: Role, signature: &FuncType) -> bool {
    let (params, results) = (signature.params(), signature.results());
    match role {
        Role::Number(_) | Role::Float(_) | Role::Reject | Role::Crash | Role::Exit => true,
        Role::ResizeHeap => params == [ValType::I32] && results == [ValType::I32],
        Role::Memcpy => params == [ValType::I32; 3] && results.len() <= 1,
        Role::Ubsan(handler) => handler.has_type(signature),
        Role::Wasi(function) => function.has_type(signature),
    }
}
