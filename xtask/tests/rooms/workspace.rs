//! The crates of the workspace, with their dependencies and their code.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use test_support::{repository, succeed};

pub struct Crate {
    /// From the top of the checkout.
    pub folder: String,
    pub dependencies: Vec<Dependency>,
    /// Each Rust file, by its path in the folder.
    pub files: BTreeMap<PathBuf, String>,
}

pub struct Dependency {
    pub name: String,
    /// That of one of our own crates.
    pub folder: Option<String>,
    pub is_for_tests: bool,
}

pub fn crates() -> &'static [Crate] {
    static CRATES: LazyLock<Vec<Crate>> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository("")).args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
        let metadata: Value = serde_json::from_str(&succeed(&mut cargo)).unwrap();
        let top = Path::new(metadata["workspace_root"].as_str().unwrap());
        metadata["packages"].as_array().unwrap().iter().map(|package| Crate::read(package, top)).collect()
    });
    &CRATES
}

impl Crate {
    fn read(package: &Value, top: &Path) -> Self {
        let relative = |path: &Path| path.strip_prefix(top).unwrap().display().to_string();
        let path = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        // A build dependency may be there for its features alone.
        let listed = package["dependencies"].as_array().unwrap().iter().filter(|one| one["kind"] != "build");
        let dependencies = listed.map(|one| Dependency {
            name: one["rename"].as_str().or(one["name"].as_str()).unwrap().to_owned(),
            folder: one["path"].as_str().map(|path| relative(Path::new(path))),
            is_for_tests: one["kind"] == "dev",
        });
        let (mut files, mut waiting) = (BTreeMap::new(), vec![path.to_owned()]);
        while let Some(next) = waiting.pop() {
            if next.is_dir() && !next.ends_with("node_modules") && !next.join("CACHEDIR.TAG").exists() {
                waiting.extend(fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()));
            } else if next.extension().is_some_and(|extension| extension == "rs") {
                files.insert(next.strip_prefix(path).unwrap().to_owned(), fs::read_to_string(&next).unwrap());
            }
        }
        Self { folder: relative(path), dependencies: dependencies.collect(), files }
    }

    /// The code under `src` that is no test, by the path of its module.
    pub fn modules(&self) -> BTreeMap<Vec<String>, &str> {
        let mut modules = BTreeMap::new();
        for (file, code) in &self.files {
            let Ok(file) = file.strip_prefix("src") else { continue };
            let mut path = Vec::from_iter(file.with_extension("").iter().map(|name| name.display().to_string()));
            path.pop_if(|name| ["lib", "main", "mod"].contains(&name.as_str()));
            if !path.iter().any(|name| name == "tests") {
                modules.insert(path, without_tests(code));
            }
        }
        modules
    }

    pub fn has_comment_on(&self, dependency: &Dependency) -> bool {
        let manifest = fs::read_to_string(repository(&self.folder).join("Cargo.toml")).unwrap();
        let is_its_line = |line: &str| line.split([' ', '.']).next() == Some(&dependency.name);
        manifest.lines().zip(manifest.lines().skip(1)).any(|(above, line)| above.starts_with('#') && is_its_line(line))
    }
}

/// A file's tests come last in it.
pub fn without_tests(code: &str) -> &str {
    let start = ["\n#[cfg(test)]\nmod tests {", "\n#[test]"].iter().filter_map(|mark| code.find(mark)).min();
    &code[..start.unwrap_or(code.len())]
}
