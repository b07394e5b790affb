//! A folder with a harness and one package.

use std::fs;

use anyhow::Result;
use shim_target::{Outcome, Target};
use tempfile::TempDir;
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

const MODULE: &str = r#"(module
  (import "env" "back" (func $back (param i32) (result i32)))
  (memory (export "memory") 1)
  (table (export "table") 1 funcref)
  (global $total (mut i32) (i32.const 0))
  (func $trap (export "trap") unreachable)
  (func $spin (export "spin") (loop (br 0)))
  (func (export "through") (param i32) (result i32) (i32.add (call $back (local.get 0)) (i32.const 1)))
  (func (export "grow") (result i32) (memory.grow (i32.const 1)))
  (func (export "add") (param $at i32) (result i32)
    (if (i32.load8_u (local.get $at)) (then (global.set $total (i32.add (global.get $total) (i32.load8_u (local.get $at))))))
    (i32.store8 (i32.add (local.get $at) (i32.const 1)) (global.get $total))
    (global.get $total)))"#;

const GLUE: &str = "const module_ = new WebAssembly.Module(require('fs').readFileSync(`${__dirname}/lib.wasm`));
exports.instantiate = (back) => new WebAssembly.Instance(module_, { env: { back } }).exports;
exports.wasm = exports.instantiate((value) => exports.back(value));
exports.fail = (error = new Error('refused')) => { throw error; };
exports.failUnseen = function self() { const error = new Error('unseen'); Error.captureStackTrace(error, self); throw error; };
exports.failLater = () => new Promise((_, reject) => setTimeout(() => reject(new Error('later')), 60000));
";

pub struct Project(TempDir);

impl Project {
    pub fn new(harness: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let package = folder.path().join("node_modules/lib");
        fs::create_dir_all(&package).unwrap();
        fs::write(package.join("package.json"), "{}").unwrap();
        fs::write(package.join("index.js"), GLUE).unwrap();
        fs::write(package.join("lib.wasm"), wat::parse_str(MODULE).unwrap()).unwrap();
        fs::write(folder.path().join("fuzz.mjs"), harness).unwrap();
        Self(folder)
    }

    /// The input is the index of the function body to run. The one at index N is on line N + 4.
    pub fn of_cases<'a>(bodies: impl IntoIterator<Item = &'a str>) -> Self {
        let cases: String = bodies.into_iter().map(|body| format!("  {body},\n")).collect();
        Self::new(&format!(
            "import lib from 'lib';\nimport assert from 'node:assert';\nconst cases = [\n{cases}];
            export const fuzz = (data) => cases[data[0]]?.();"
        ))
    }

    pub fn open(&self, options: &Options) -> Result<JavaScriptTarget> {
        let mut target = JavaScriptTarget::open(FileView::of_harness(&self.0.path().join("fuzz.mjs"))?, options)?;
        target.prepare()?;
        Ok(target)
    }
}

pub fn run(target: &mut JavaScriptTarget, input: &[u8]) -> Result<(Outcome, Vec<u8>)> {
    let mut map = vec![0; target.map_size()];
    Ok((target.run(input, &mut map)?, map))
}

/// As in "ok 7" or "crash assertion: wrong".
pub fn describe(target: &mut JavaScriptTarget, outcome: &Outcome) -> String {
    let fault = outcome.kind().zip(outcome.message()).map(|(kind, message)| format!("{kind}: {message}"));
    [outcome.name().to_owned()].into_iter().chain(fault).chain(target.results()).collect::<Vec<_>>().join(" ")
}
