//! Temporary folders of scripts, and running a harness here and under Node.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use shim_target::Target;
use tempfile::TempDir;
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

pub struct Tree(TempDir);

impl Tree {
    /// A text such as `-> a/b` makes a symbolic link.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = tree.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            text.strip_prefix("-> ").map_or_else(|| fs::write(&path, text), |target| symlink(target, &path)).unwrap();
        }
        tree
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn open(&self, harness: &str) -> Result<JavaScriptTarget> {
        open(FileView::of_harness(&self.path(harness))?)
    }
}

pub fn open(view: FileView) -> Result<JavaScriptTarget> {
    let mut target = JavaScriptTarget::open(view, &Options { timeout_ms: 60_000, ..Options::default() })?;
    target.prepare()?;
    Ok(target)
}

/// What `fuzz` returns, or else the outcome's name and message.
pub fn answer(target: &mut JavaScriptTarget, input: &str) -> Result<String> {
    let outcome = target.run(input.as_bytes(), &mut vec![0; target.map_size()])?;
    Ok(target
        .results()
        .pop()
        .unwrap_or_else(|| format!("{}: {}", outcome.name(), outcome.message().unwrap_or_default())))
}

pub fn answer_of_node(harness: &Path, input: &str) -> String {
    let script = "const [, file, input] = process.argv;
        import(file).then(async (all) => process.stdout.write(`${await (all.fuzz ?? all.default.fuzz)(Buffer.from(input))}`))";
    let mut node = Command::new("node");
    node.args(["--no-warnings", "--eval", script]).arg(harness).arg(input).current_dir(harness.parent().unwrap());
    let output = node.output().expect("node is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_like_node(harness: &Path) {
    let ours = answer(&mut open(FileView::of_harness(harness).unwrap()).unwrap(), "").unwrap();
    let theirs = answer_of_node(harness, "");
    let differences = ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs);
    let differences: Vec<_> = differences.map(|(ours, theirs)| format!("ours: {ours}\nNode: {theirs}")).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(!ours.is_empty() && ours.lines().count() == theirs.lines().count(), "{ours}");
}
