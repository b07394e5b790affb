//! A package after one set-up, on which any expression can be tried. The reset undoes each try.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use shim_target::{Outcome, Runner, Target, Trial};
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

use crate::inspect::package::draft::Setup;
use crate::inspect::score::{Attempt, Flaw, Score};
use crate::runner::ModuleRunner;

/// Where a draft is taken to be. No such file is written.
const HARNESS_NAME: &str = "fuzz.mjs";
const LIST_MEMBERS: &str = include_str!("../../../js/members.js");
/// Our `fetch` reads a package's own files, but Node's does not, so a harness that needs it has no reproducer.
const WATCH_FETCH: &str = "let hasFetched = false;
const { fetch } = globalThis;
globalThis.fetch = (url, ...rest) => ((hasFetched ||= !String(url).startsWith('data:')), fetch(url, ...rest));";
/// An input is an expression, a zero byte, and then the data.
const EVALUATE: &str = "export function fuzz(input) {
  const end = input.indexOf(0);
  if (end < 0) return;
  const data = Buffer.alloc(input.length - end - 1);
  data.set(input.subarray(end + 1));
  return eval(`(async () => ${input.toString('utf8', 0, end)})()`);
}";

/// Something in a package that can be called or awaited.
#[derive(Clone, Deserialize)]
pub struct Member {
    /// An expression for it.
    pub path: String,
    pub name: String,
    pub kind: MemberKind,
    pub arity: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemberKind {
    Function,
    Class,
    Promise,
}

pub struct Workbench {
    runner: ModuleRunner<JavaScriptTarget>,
    /// Whether the set-up by itself loads a module, in a way that Node can too.
    pub starts_with_module: bool,
}

/// Loads a harness as if it were a file in the current folder.
pub fn start_harness(text: &str) -> Result<ModuleRunner<JavaScriptTarget>> {
    let files = FileView::of_text(Path::new(HARNESS_NAME), text)?;
    let mut target = JavaScriptTarget::open(files, &Options::default())?;
    target.prepare()?;
    Ok(ModuleRunner::new(target))
}

impl Workbench {
    pub fn start(setup: &Setup) -> Result<Self> {
        let runner =
            start_harness(&format!("{WATCH_FETCH}\n{}", setup.harness(&format!("{EVALUATE}\n{LIST_MEMBERS}"), true)))?;
        let mut bench = Self { starts_with_module: !runner.target.modules().loaded().is_empty(), runner };
        bench.starts_with_module &= bench.evaluate("hasFetched", &[]).is_some_and(|answer| answer == "false");
        Ok(bench)
    }

    /// Of the value of `root`, down to `depth`. Empty if `root` fails.
    pub fn members(&mut self, root: &str, depth: usize, data: &[u8]) -> Vec<Member> {
        let json = self.evaluate(&format!("listMembers({root}, {depth})"), data).unwrap_or_default();
        let members: Vec<Member> = serde_json::from_str(&json).unwrap_or_default();
        let is_path = |path: &str| path.chars().all(|letter| letter.is_ascii_alphanumeric() || "._$".contains(letter));
        let members = members.into_iter().filter(|member| is_path(&member.path));
        members.map(|member| Member { path: format!("{root}{}", member.path), ..member }).collect()
    }

    pub fn gives_promise(&mut self, call: &str, data: &[u8]) -> bool {
        let test = format!("(async (value) => (await value, typeof value?.then))({call})");
        self.evaluate(&test, data).is_none_or(|kind| kind == "function")
    }

    pub fn score(&mut self, call: &str, seeds: &[Vec<u8>]) -> Result<Score, Flaw> {
        let score = Attempt { runner: &mut self.runner, prefix: &prefix(call) }.score(seeds);
        tracing::debug!("{call}: {score:?}");
        score
    }

    pub fn vet(&mut self, call: &str, seeds: &[Vec<u8>]) -> Result<(), Flaw> {
        Attempt { runner: &mut self.runner, prefix: &prefix(call) }.vet(seeds)
    }

    fn evaluate(&mut self, expression: &str, data: &[u8]) -> Option<String> {
        let input = [expression.as_bytes(), &[0], data].concat();
        let trial = Trial::run(self.runner.target(), &input, &mut Vec::new()).ok()?;
        self.runner.target.results().pop().filter(|_| trial.outcome == Outcome::Ok)
    }
}

/// Turning the call's value into text could run more of the package, so the value is dropped.
fn prefix(call: &str) -> Vec<u8> {
    format!("void await {call}\0").into_bytes()
}
