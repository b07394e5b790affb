//! The C and C++ programs in `programs/`, and campaigns made to order.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use test_support::{WasmKind, repository, succeed, wasm_clang};

use crate::user::User;

pub fn source(name: &str) -> PathBuf {
    repository("afl-shim/tests/cli/programs").join(name)
}

/// The number of the line that holds `marker`.
pub fn line_of(name: &str, marker: &str) -> usize {
    fs::read_to_string(source(name)).unwrap().lines().position(|line| line.contains(marker)).unwrap() + 1
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// Whether `text` is `pattern`, in which `*` stands for anything.
pub fn fits(text: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => text == pattern,
    }
}

/// As in "integer: division by zero", or "ok".
pub fn report(line: &Value) -> String {
    match line["kind"].as_str() {
        Some(kind) => format!("{kind}: {}", text(&line["message"])),
        None => text(&line["outcome"]).to_owned(),
    }
}

impl User {
    /// Makes a libFuzzer target. Warnings are off, since the programs are wrong on purpose.
    pub fn compiles(&self, source: &Path, module: &str, flags: &[&str]) {
        succeed(wasm_clang(WasmKind::LibFuzzer).arg("-w").arg(source).args(flags).arg("-o").arg(self.join(module)));
    }

    /// The lines of `run --json` for these inputs, in order.
    pub fn runs(&self, target: &str, inputs: &[impl AsRef<[u8]>]) -> Vec<Value> {
        _ = fs::remove_dir_all(self.join("inputs"));
        for (number, input) in inputs.iter().enumerate() {
            self.write(&format!("inputs/{number:04}"), input);
        }
        let screen = self.types(&format!("afl-shim run {target} --input inputs --json"));
        let lines = screen.json();
        assert_eq!(lines.len(), inputs.len(), "{target}: {}", screen.stderr);
        lines
    }

    /// Makes the folder `out`, as if a campaign had queued just `queue` and filed `crashes`.
    pub fn has_campaign(&self, target: &str, queue: &[&[u8]], crashes: &[&[u8]]) {
        for (number, input) in queue.iter().enumerate() {
            self.write(&format!("seeds/{number}"), input);
        }
        self.types(&format!("afl-shim fuzz {target} -i seeds -V 0")).shows("in out");
        self.types("rm -rf out/seed-findings").exits(0);
        for (number, input) in queue.iter().enumerate() {
            self.write(&format!("out/default/queue/id:{number:06},time:{}", number * 1000), input);
        }
        for (number, input) in crashes.iter().enumerate() {
            self.write(&format!("out/default/crashes/id:{number:06}"), input);
        }
    }
}
