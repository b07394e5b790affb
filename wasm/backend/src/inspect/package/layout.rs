//! What a package has on the disk: its entry points, its modules and its type declarations.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use findings::files;
use serde_json::Value;

const MANIFEST: &str = "package.json";
const NODE_MODULES: &str = "node_modules";
const MOST_FILES: usize = 20_000;
const MOST_ENTRIES: usize = 8;
const MOST_DECLARATION_BYTES: usize = 8 << 20;
/// Those that Node goes by for an `import`.
const CONDITIONS: [&str; 3] = ["node", "import", "default"];

pub struct Package {
    pub name: String,
    /// The main one comes first.
    pub entries: Vec<Entry>,
    /// Its `.wasm` files, from the current folder.
    pub modules: Vec<String>,
    /// The text of all its `.d.ts` files.
    pub declarations: String,
}

/// Something that a harness in the current folder can import.
pub struct Entry {
    pub specifier: String,
    pub is_for_browsers: bool,
}

impl Package {
    /// The folder that `word` names, or that of the installed package with this name.
    pub fn find(word: &Path) -> Option<PathBuf> {
        let here = std::env::current_dir().ok()?;
        let installed = here.ancestors().map(|folder| folder.join(NODE_MODULES).join(word));
        [here.join(word)].into_iter().chain(installed).find(|folder| folder.join(MANIFEST).is_file())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let manifest: Value = serde_json::from_slice(&files::read_input(&path)?)
            .with_context(|| format!("{} is not valid JSON", path.display()))?;
        let name = manifest["name"].as_str().map_or_else(|| files::name_of(folder).into_owned(), str::to_owned);
        let real = |folder: &Path| folder.canonicalize().ok();
        let installed = Self::find(Path::new(&name))
            .filter(|found| found.ends_with(Path::new(NODE_MODULES).join(&name)) && real(found) == real(folder));
        let place = from_here(installed.as_deref().unwrap_or(&folder.canonicalize()?))?;
        let paths = files_in(folder);

        let is_declaration = |path: &&String| [".d.ts", ".d.mts", ".d.cts"].iter().any(|end| path.ends_with(end));
        let mut declarations = String::new();
        for text in paths.iter().filter(is_declaration).filter_map(|path| fs::read_to_string(folder.join(path)).ok()) {
            if declarations.len() + text.len() < MOST_DECLARATION_BYTES {
                declarations.extend([&text, "\n"]);
            }
        }
        let modules = paths.iter().filter(|path| path.ends_with(".wasm")).map(|path| format!("{place}/{path}"));
        let entries = entry_points(&manifest, &paths).into_iter().take(MOST_ENTRIES).map(|point| Entry {
            specifier: match installed {
                Some(_) => format!("{name}/{}", point.subpath).trim_end_matches('/').to_owned(),
                None => format!("{place}/{}", point.file),
            },
            is_for_browsers: point.is_for_browsers,
        });
        Ok(Self { entries: entries.collect(), modules: modules.collect(), declarations, name })
    }
}

/// Both paths are within the package, with no `./`.
struct EntryPoint {
    subpath: String,
    file: String,
    is_for_browsers: bool,
}

fn entry_points(manifest: &Value, paths: &[String]) -> Vec<EntryPoint> {
    let plain = |path: &str| path.trim_start_matches('.').trim_start_matches('/').to_owned();
    let point =
        |subpath: &str, file: &str| EntryPoint { subpath: plain(subpath), file: plain(file), is_for_browsers: false };
    let is_script = |path: &str| [".js", ".mjs", ".cjs"].iter().any(|end| path.ends_with(end));
    match &manifest["exports"] {
        Value::Null => {
            let main = plain(manifest["main"].as_str().unwrap_or("index.js"));
            let main = [format!("{main}.js"), format!("{main}/index.js")]
                .into_iter()
                .find(|path| paths.contains(path))
                .unwrap_or(main);
            let browser =
                manifest["browser"].as_str().map(|file| EntryPoint { is_for_browsers: true, ..point(file, file) });
            let others = paths.iter().filter(|path| is_script(path) && !path.contains('/') && **path != main);
            [point("", &main)].into_iter().chain(browser).chain(others.map(|path| point(path, path))).collect()
        }
        Value::Object(subpaths) if subpaths.keys().all(|key| key.starts_with('.')) => {
            let points = subpaths.iter().filter_map(|(subpath, target)| Some(point(subpath, exported_file(target)?)));
            let mut points: Vec<_> =
                points.filter(|point| is_script(&point.file) && !point.subpath.contains('*')).collect();
            points.sort_by_key(|point| !point.subpath.is_empty());
            points
        }
        target => Vec::from_iter(exported_file(target).map(|file| point("", file))),
    }
}

fn exported_file(target: &Value) -> Option<&str> {
    match target {
        Value::Array(choices) => choices.iter().find_map(exported_file),
        Value::Object(choices) => CONDITIONS.iter().find_map(|condition| exported_file(choices.get(*condition)?)),
        file => file.as_str(),
    }
}

/// From `folder`, the nearest first, and without those of other packages.
fn files_in(folder: &Path) -> Vec<String> {
    let (mut found, mut waiting) = (Vec::new(), std::collections::VecDeque::from([folder.to_owned()]));
    while let Some(next) = waiting.pop_front().filter(|_| found.len() < MOST_FILES) {
        for path in files::entries(&next).unwrap_or_default() {
            if path.is_file() {
                found.extend(path.strip_prefix(folder).ok().and_then(Path::to_str).map(str::to_owned));
            } else if !path.is_symlink() && !path.ends_with(NODE_MODULES) {
                waiting.push_back(path);
            }
        }
    }
    found
}

/// An absolute path as a relative specifier, such as `./pkg` or `../pkg`.
fn from_here(path: &Path) -> Result<String> {
    let here = std::env::current_dir()?;
    let shared = here.ancestors().enumerate().find_map(|(ups, base)| Some((ups, path.strip_prefix(base).ok()?)));
    let (ups, rest) = shared.context("the package's path is not absolute")?;
    let rest =
        rest.to_str().with_context(|| format!("JavaScript cannot name {}, which is not UTF-8", path.display()))?;
    let start = if ups == 0 { "./".to_owned() } else { "../".repeat(ups) };
    Ok(format!("{start}{rest}").trim_end_matches('/').to_owned())
}
