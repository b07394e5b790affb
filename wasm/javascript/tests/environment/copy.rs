//! The copy that an output folder keeps.

use std::fs;
use std::os::unix::fs::symlink;

use wasm_javascript::FileView;

use crate::tree::{Tree, answer, answer_of_node, open};

/// Gives a tree whose project has been copied to `copy`, and the answers from before the project was removed.
fn copied(inputs: &[&str]) -> (Tree, Vec<String>) {
    let library = "const fs = require('fs');
    const uses = {
        path: () => __filename,
        data: () => fs.readFileSync(`${__dirname}/data/late.bin`),
        list: () => fs.readdirSync(__dirname),
        dependency: () => require('declared'),
        stranger: () => require('stranger'),
        missing: () => require('none'),
        notes: () => fs.readFileSync(`${__dirname}/notes.md`),
    };
    module.exports = (name) => { try { return uses[name](); } catch (error) { return error.code; } };";
    let tree = Tree::new(&[
        ("project/fuzz.cjs", "const lib = require('lib'); exports.fuzz = (data) => lib(data);"),
        ("project/unnamed.txt", ""),
        ("project/node_modules/lib", "-> .pnpm/lib@1/node_modules/lib"),
        ("project/node_modules/.pnpm/lib@1/node_modules/lib/package.json", r#"{"dependencies": {"declared": "1"}}"#),
        ("project/node_modules/.pnpm/lib@1/node_modules/lib/index.js", library),
        ("project/node_modules/.pnpm/lib@1/node_modules/lib/notes.md", "notes"),
        ("project/node_modules/.pnpm/lib@1/node_modules/lib/data/late.bin", "late"),
        ("project/node_modules/.pnpm/lib@1/node_modules/declared", "-> ../../declared@1/node_modules/declared"),
        ("project/node_modules/.pnpm/declared@1/node_modules/declared/index.js", "module.exports = 'declared'"),
        ("project/node_modules/stranger/index.js", "module.exports = 'stranger'"),
    ]);
    let mut live = tree.open("project/fuzz.cjs").unwrap();
    live.files().keep(&tree.path("copy")).unwrap();
    let answers = inputs.iter().map(|input| answer(&mut live, input).unwrap()).collect();
    fs::remove_dir_all(tree.path("project")).unwrap();
    (tree, answers)
}

#[test]
fn a_copy_answers_as_the_original_did_even_for_files_that_were_read_later() {
    let inputs = ["data", "dependency", "missing", "path", "list"];
    let (tree, answers) = copied(&inputs);
    assert_eq!(answers[..3], ["late", "declared", "MODULE_NOT_FOUND"]);
    let view = FileView::of_copy(&tree.path("copy")).unwrap();
    view.keep(&tree.path("copy of copy")).unwrap();
    for folder in ["copy", "copy of copy"] {
        let mut target = open(FileView::of_copy(&tree.path(folder)).unwrap()).unwrap();
        assert_eq!(inputs.map(|input| answer(&mut target, input).unwrap())[..], answers, "{folder}");
    }
    assert_eq!(answer_of_node(&view.location(view.harness()), "dependency"), "declared");
    assert!(!view.location(&tree.path("project/unnamed.txt")).exists());
}

#[test]
fn what_a_copy_lacks_is_an_error_that_no_catch_can_hide() {
    let (tree, answers) = copied(&["stranger", "notes"]);
    assert_eq!(answers, ["stranger", "notes"]);
    let mut target = open(FileView::of_copy(&tree.path("copy")).unwrap()).unwrap();
    for input in ["stranger", "stranger", "notes"] {
        let error = answer(&mut target, input).unwrap_err().to_string();
        assert!(error.contains("is not in the output folder's copy"), "{error}");
    }
}

#[test]
fn a_link_in_a_copy_does_not_lead_out_of_it() {
    let (tree, _) = copied(&[]);
    let view = FileView::of_copy(&tree.path("copy")).unwrap();
    let stored = view.location(view.harness());
    fs::rename(&stored, tree.path("outside.cjs")).unwrap();
    symlink(tree.path("outside.cjs"), stored).unwrap();
    assert!(view.read(view.harness()).unwrap_err().to_string().contains("leads out of the stored copy"));
}
