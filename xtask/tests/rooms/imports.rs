//! Finds the modules of a crate that import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

type ModulePath = Vec<String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Lists each set of files, and of folders that lie side by side, in which every one reaches all the others.
pub fn cycles(modules: &BTreeMap<ModulePath, &str>) -> BTreeSet<String> {
    let (mut files, mut siblings) = (Graph::new(), Graph::new());
    let name = |path: &[String]| [&["crate".to_owned()], path].concat().join("::");
    for (user, code) in modules {
        let used = paths(code).into_iter().filter(|path| !path.is_export);
        for used in used.filter_map(|path| home(modules, user, &path.names)).filter(|used| used != user) {
            files.entry(name(user)).or_default().insert(name(&used));
            if let Some(fork) = user.iter().zip(&used).position(|(one, other)| one != other) {
                siblings.entry(name(&user[..=fork])).or_default().insert(name(&used[..=fork]));
            }
        }
    }
    [files, siblings].iter().flat_map(strongly_connected).collect()
}

fn strongly_connected(graph: &Graph) -> Vec<String> {
    let reach = |start| {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![start]);
        while let Some(next) = waiting.pop() {
            waiting.extend(graph.get(next).into_iter().flatten().filter(|&used| reached.insert(used)));
        }
        reached
    };
    let with = |start| Vec::from_iter(reach(start).into_iter().filter(|&other| reach(other).contains(start)).cloned());
    graph.keys().map(with).filter(|set| !set.is_empty()).map(|set| set.join(", ")).collect()
}

/// The module that defines what `names` stands for in `user`, through any `use` on the way. `None` outside the crate.
fn home(modules: &BTreeMap<ModulePath, &str>, user: &[String], names: &[String]) -> Option<ModulePath> {
    let mut module = user.to_vec();
    for (position, name) in names.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()?),
            "self" => {}
            _ if modules.contains_key(&child) => module = child,
            _ if position == 0 => return None,
            _ => {
                let mut imports = paths(modules.get(&module)?).into_iter().filter(|path| path.is_import);
                return match imports.find(|path| path.names.last() == Some(name) && module != user) {
                    Some(import) => home(modules, &module, &import.names),
                    None => Some(module),
                };
            }
        }
    }
    Some(module)
}

struct Path {
    names: Vec<String>,
    is_import: bool,
    /// In a `pub use`, which only passes a name on.
    is_export: bool,
}

fn paths(code: &str) -> Vec<Path> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)(^| )//.*").unwrap());
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^ *(?<export>pub(?:\(\w+\))? )?use (?<tree>[^;]+);|(?<plain>\w+(?:::\w+)+)").unwrap()
    });
    let mut paths = Vec::new();
    for found in PATH.captures_iter(&COMMENT.replace_all(code, "")) {
        let (is_import, is_export) = (found.name("tree").is_some(), found.name("export").is_some());
        let tree = found.name("tree").or(found.name("plain")).unwrap().as_str();
        paths.extend(leaves(tree).into_iter().map(|names| Path { names, is_import, is_export }));
    }
    paths
}

/// `a::{b, c::d}` has the leaves `a::b` and `a::c::d`.
fn leaves(tree: &str) -> Vec<Vec<String>> {
    let (mut leaves, mut prefixes) = (Vec::new(), vec![Vec::new()]);
    for piece in tree.split_inclusive(['{', ',', '}']) {
        let text = piece.trim_end_matches(['{', ',', '}']).split_whitespace().next().unwrap_or_default();
        let mut names = prefixes.last().cloned().unwrap_or_default();
        names.extend(text.split("::").filter(|name| !name.is_empty()).map(str::to_owned));
        if piece.ends_with('{') {
            prefixes.push(names);
        } else if !text.is_empty() {
            leaves.push(names);
        }
        prefixes.pop_if(|_| piece.ends_with('}'));
    }
    leaves
}

#[test]
fn cycles_are_found_through_exports_and_between_folders() {
    let cycles_of = |files: &[(&str, &'static str)]| {
        let path = |name: &str| name.split_terminator('/').map(str::to_owned).collect();
        Vec::from_iter(cycles(&files.iter().map(|&(name, code)| (path(name), code)).collect()))
    };
    let root = ("", "pub use a::A;\npub use b::B;");
    assert!(cycles_of(&[root, ("a", "use crate::B;"), ("b", "// crate::A")]).is_empty());
    assert_eq!(cycles_of(&[root, ("a", "use crate::{B, a};"), ("b", "fn f(_: super::A) {}")]), ["crate::a, crate::b"]);
    assert_eq!(cycles_of(&[("", "fn f() { a::g() }"), ("a", "use super::f;")]), ["crate, crate::a"]);
    let folders = [("", ""), ("a", ""), ("a/x", "use crate::b::B;"), ("a/y", ""), ("b", "use crate::a::{y::Y};")];
    assert_eq!(cycles_of(&folders), ["crate::a, crate::b"]);
}
