//! A package reads only what is its own or was named, and writes only to memory.

use std::fs;

use crate::tree::{Tree, answer};

/// The input is the name of one of the package's functions, and a path.
const HARNESS: &str = "import lib from 'lib';
import './build/glue.js';
const named = ['named.txt', '../beside.txt', `tables/${1}.txt`, '..', '.'];
export async function fuzz(data) {
    const [name, path] = data.toString().split(' ');
    try { return await lib[name](path); } catch (error) { return error.code ?? error.name; }
}";

const LIBRARY: &str = "const fs = require('fs');
const whole = (path) => require('path').resolve(path);
exports.read = (path) => fs.readFileSync(path, 'utf8');
exports.require = (path) => require(whole(path));
exports.fetch = async (path) => (await fetch(`file://${whole(path)}`)).text();
exports.list = (path) => fs.readdirSync(path);
exports.write = (path) => fs.writeFileSync(path, 'changed') ?? exports.read(path);
exports.remove = (path) => fs.rmSync(path, { recursive: true }) ?? fs.existsSync(path);
exports.package = (name) => require(name);
exports.environment = () => Object.keys(process.env).length;";

fn tree() -> Tree {
    Tree::new(&[
        ("secret.json", "1"),
        ("beside.txt", "granted"),
        ("private/a.json", "1"),
        ("worked-on/package.json", "{}"),
        ("worked-on/a.txt", "granted"),
        ("worked-on/.env", "1"),
        ("project/package.json", "{}"),
        ("project/fuzz.mjs", HARNESS),
        ("project/named.txt", "granted"),
        ("project/tables/a.txt", "granted"),
        ("project/other.json", "1"),
        ("project/.env", "1"),
        ("project/build/glue.js", "[__dirname + '/a.data', '../../secret.json', '../.env', 'link.json']"),
        ("project/build/a.data", "granted"),
        ("project/build/a.wasm", "granted"),
        ("project/build/link.json", "-> ../../secret.json"),
        ("project/node_modules/lib/index.js", LIBRARY),
        ("project/node_modules/lib/a.txt", "granted"),
        ("project/node_modules/lib/inside", "-> a.txt"),
        ("project/node_modules/lib/file.json", "-> ../../../secret.json"),
        ("project/node_modules/lib/folder", "-> ../../../private"),
        ("project/node_modules/lib/loop", "-> loop"),
        ("project/node_modules/worked-on", "-> ../../worked-on"),
        ("project/node_modules/no-package", "-> ../../private"),
        ("project/node_modules/itself", "-> .."),
        ("project/node_modules/pointing/package.json", r#"{"main": "../../../secret.json"}"#),
    ])
}

#[test]
fn packages_and_named_files_can_be_read() {
    let tree = tree();
    let mut target = tree.open("project/fuzz.mjs").unwrap();
    let paths = "named.txt ../beside.txt tables/a.txt build/a.data build/a.wasm \
        node_modules/lib/a.txt node_modules/lib/inside node_modules/worked-on/a.txt";
    for path in paths.split(' ') {
        for way in ["read", "fetch"] {
            assert_eq!(answer(&mut target, &format!("{way} {path}")).unwrap(), "granted", "{way} {path}");
        }
    }
}

#[test]
fn no_other_file_can_be_read_or_listed() {
    let tree = tree();
    let mut target = tree.open("project/fuzz.mjs").unwrap();
    let absolute = tree.path("secret.json").display().to_string();
    let paths = "other.json .env ../secret.json build/link.json node_modules/lib/../../other.json \
        node_modules/lib/file.json node_modules/lib/folder/a.json node_modules/no-package/a.json \
        node_modules/itself/other.json node_modules/worked-on/.env";
    for path in paths.split(' ').chain([absolute.as_str()]) {
        assert!(tree.path("project").join(path).is_file(), "{path}");
        for (way, refusal) in [("read", "ENOENT"), ("require", "MODULE_NOT_FOUND"), ("fetch", "TypeError")] {
            assert_eq!(answer(&mut target, &format!("{way} {path}")).unwrap(), refusal, "{way} {path}");
        }
    }
    for (input, expected) in [
        ("package pointing", "MODULE_NOT_FOUND"),
        ("read node_modules/lib/loop", "ELOOP"),
        ("list ..", "beside.txt,project,worked-on"),
        ("list .", "build,fuzz.mjs,named.txt,node_modules,package.json,tables"),
        ("environment", "0"),
    ] {
        assert_eq!(answer(&mut target, input).unwrap(), expected, "{input}");
    }
}

#[test]
fn writes_reach_neither_the_disk_nor_the_next_run() {
    let tree = tree();
    let mut target = tree.open("project/fuzz.mjs").unwrap();
    for (input, expected) in [
        ("write named.txt", "changed"),
        ("read named.txt", "granted"),
        ("write new.txt", "changed"),
        ("read new.txt", "ENOENT"),
        ("remove tables", "false"),
        ("read tables/a.txt", "granted"),
    ] {
        assert_eq!(answer(&mut target, input).unwrap(), expected, "{input}");
    }
    assert_eq!(fs::read_to_string(tree.path("project/named.txt")).unwrap(), "granted");
    assert!(tree.path("project/tables/a.txt").exists() && !tree.path("project/new.txt").exists());
}
