//! The text of a harness.

use crate::script_text::{comment, quoted};

/// The input, in each form that a function may want.
pub const BYTES: &str = "data";
pub const TEXT: &str = "data.toString()";
pub const ARRAY_BUFFER: &str = "new Uint8Array(data).buffer";
/// The name under which a harness imports the package.
pub const NAMESPACE: &str = "pkg";

/// What a harness does at its top level.
#[derive(Clone)]
pub struct Setup {
    pub specifier: String,
    /// A build for browsers expects the global `self`.
    pub is_for_browsers: bool,
    /// Each is awaited in turn, and its value gets the name that [`Setup::result_name`] gives.
    pub steps: Vec<String>,
}

impl Setup {
    pub fn then(&self, step: String) -> Self {
        Self { steps: [self.steps.clone(), vec![step]].concat(), ..self.clone() }
    }

    /// Whether both end in a call of the same function, after the same steps.
    pub fn differs_only_in_arguments(&self, other: &Self) -> bool {
        let both = self.steps.split_last().zip(other.steps.split_last());
        both.is_some_and(|((one, before), (last, others))| {
            before == others && one.split('(').next() == last.split('(').next()
        })
    }

    pub fn result_name(step: usize) -> String {
        if step == 0 { "api".to_owned() } else { format!("api{}", step + 1) }
    }

    /// Expressions for the package, and for what each step gave. The latest comes first.
    pub fn roots(&self) -> Vec<String> {
        (0..self.steps.len()).rev().map(Self::result_name).chain([NAMESPACE.to_owned()]).collect()
    }

    /// A whole harness that ends in `rest`. With `keeps_all`, it defines names that `rest` does not use too.
    pub fn harness(&self, rest: &str, keeps_all: bool) -> String {
        let mut body = format!("\n{rest}");
        for (number, step) in self.steps.iter().enumerate().rev() {
            let name = Self::result_name(number);
            let is_used = keeps_all || [".", "("].iter().any(|next| body.contains(&format!("{name}{next}")));
            let binding = if is_used { format!("const {name} = ") } else { String::new() };
            body = format!("{binding}await {step};\n{body}");
        }
        if self.is_for_browsers {
            body.insert_str(0, "globalThis.self ??= globalThis;\n");
        }
        let mut imports =
            String::from(if body.contains("fs.readFileSync(") { "import fs from 'node:fs';\n" } else { "" });
        let (member, default) = (format!(" {NAMESPACE}."), format!(" {NAMESPACE}.default"));
        let is_default = |(at, _)| body[at..].strip_prefix(&default).is_some_and(|rest| rest.starts_with(['.', '(']));
        if !keeps_all && body.match_indices(&member).all(is_default) {
            imports += &format!("import {NAMESPACE} from {};\n", quoted(&self.specifier));
            body = body.replace(&default, &format!(" {NAMESPACE}"));
        } else {
            imports += &format!("import * as {NAMESPACE} from {};\n", quoted(&self.specifier));
        }
        format!("{imports}\n{}", body.trim_start())
    }
}

/// A `fuzz` function with one call, and others in comments.
pub fn fuzz_function(call: &str, is_async: bool, runners_up: &[(String, String)]) -> String {
    let (keyword, wait) = if is_async { ("async ", "await ") } else { ("", "") };
    let mut text = format!("export {keyword}function fuzz(data) {{\n  {wait}{call};\n");
    for (call, remark) in runners_up {
        text += &format!("  {}\n", comment(&format!("{call}; // {remark}")));
    }
    text + "}"
}
