//! How packages lie on the disk.

use std::fs;
use std::path::{Path, PathBuf};

pub const NODE_MODULES: &str = "node_modules";
pub const MANIFEST: &str = "package.json";

pub fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == NODE_MODULES)
}

/// Where Node looks for a package that a file in `folder` asks for, nearest first.
pub fn search_path(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().filter(|folder| !folder.ends_with(NODE_MODULES)).map(|folder| folder.join(NODE_MODULES))
}

/// The folder of the installed package that holds `path`.
pub fn installed_root(path: &Path) -> Option<&Path> {
    let is_scope = |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"));
    let holds_packages = |folder: &Path| {
        folder.ends_with(NODE_MODULES)
            || is_scope(folder) && folder.parent().is_some_and(|up| up.ends_with(NODE_MODULES))
    };
    path.ancestors().find(|folder| !is_scope(folder) && folder.parent().is_some_and(holds_packages))
}

/// The nearest folder around `file` that has a `package.json`.
pub fn nearest_root(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| folder.join(MANIFEST).is_file())
}

/// The real folders of the packages in `node_modules` that are symbolic links.
pub fn linked(node_modules: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(node_modules).into_iter().flatten().flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        if kind.is_symlink() && entry.path().join(MANIFEST).is_file() {
            found.extend(entry.path().canonicalize());
        } else if kind.is_dir() && entry.file_name().as_encoded_bytes().starts_with(b"@") {
            found.extend(linked(&entry.path()));
        }
    }
    found
}

/// The names of the packages that a `package.json` may need when it runs.
pub fn dependencies(manifest: &[u8]) -> Vec<String> {
    let manifest: serde_json::Value = serde_json::from_slice(manifest).unwrap_or_default();
    let tables = ["dependencies", "optionalDependencies", "peerDependencies"].map(|key| manifest[key].as_object());
    tables.into_iter().flatten().flat_map(|table| table.keys().cloned()).collect()
}
