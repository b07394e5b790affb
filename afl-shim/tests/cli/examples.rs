//! The harnesses under examples/, on the published modules.

use std::fs;

use serde_json::Value;
use test_support::{Afl, module, repository};

use crate::user::User;

/// Each with junk that its module turns down.
const EXAMPLES: [(&str, &[u8]); 8] = [
    ("llhttp", b"pears\r\n"),
    ("sqljs", b"pears"),
    ("brotli", b"pears"),
    ("eslexer", b"import {'"),
    ("usvg", b"pears"),
    ("gofmt", b"pears {"),
    ("ananas", b"pears"),
    ("lua", b"pears {"),
];

fn example(name: &str) -> String {
    format!("'{}'", repository(&format!("examples/{name}.toml")).display())
}

fn seeds(name: &str) -> String {
    format!("'{}'", repository(&format!("examples/seeds/{name}")).display())
}

/// Writes an example's harness again, as `other.toml`, for another version of its module.
fn with_version(user: &User, name: &str, version: &str) {
    let harness = fs::read_to_string(repository(&format!("examples/{name}.toml"))).unwrap();
    let steps: Vec<_> = harness.lines().filter(|line| !line.starts_with("module =")).collect();
    user.write("other.toml", format!("module = {:?}\n{}", module(version), steps.join("\n")));
}

fn outcomes(user: &User, name: &str, inputs: &str, engine: &str) -> Vec<Value> {
    user.types(&format!("afl-shim run {} {inputs} --engine {engine} --timeout 20000 --json", example(name))).json()
}

fn accepts_and_rejects(engines: impl Fn(&str) -> &'static [&'static str]) {
    for (name, junk) in EXAMPLES {
        let user = User::new();
        user.write("junk", junk);
        let inputs = format!("-i {0} -i junk -i {0}", seeds(name));
        let runs: Vec<_> = engines(name).iter().map(|engine| outcomes(&user, name, &inputs, engine)).collect();
        let [seed, junk, again] = &runs[0][..] else { panic!("{name}: {runs:?}") };
        assert_eq!([&seed["outcome"], &junk["outcome"]], ["ok", "rejected"], "{name}: {seed} {junk}");
        assert!(["require", "exit", "import", "throw"].contains(&junk["kind"].as_str().unwrap()), "{name}: {junk}");
        assert_eq!(seed, again, "{name}");
        assert!(runs.iter().all(|run| *run == runs[0]), "{name}: {runs:?}");
    }
}

#[test]
fn seeds_are_accepted_and_junk_is_rejected() {
    let is_quick_to_compile = |name: &str| ["llhttp", "eslexer", "ananas"].contains(&name);
    accepts_and_rejects(|name| if is_quick_to_compile(name) { &["wasmi", "wasmtime"] } else { &["wasmi"] });
}

#[test]
#[ignore = "accept"]
fn both_engines_agree_on_seeds_and_junk() {
    accepts_and_rejects(|_| &["wasmi", "wasmtime"]);
}

/// Gives the user, whose folder `out` holds the campaign.
fn grows_at_full_stability(name: &str, options: &str) -> User {
    let user = User::new();
    let start = outcomes(&user, name, &format!("-i {}", seeds(name)), "wasmi")[0]["edges"].as_u64().unwrap();
    user.types(&format!("afl-shim fuzz {} -i {} {options}", example(name), seeds(name))).lacks("error: ");
    let status = user.status("out");
    println!("{name}: from {start} edges to {status}");
    assert!(status["edges"].as_u64().unwrap() > start + 10, "{name}: from {start} edges to {status}");
    assert_eq!(status["stability"], 100.0, "{name}");
    user
}

#[test]
fn coverage_grows_at_full_stability() {
    for (name, _) in EXAMPLES {
        grows_at_full_stability(name, "--engine wasmi --no-cmplog --timeout 5000 -- -s 1 -E 400");
    }
}

#[test]
#[ignore = "accept"]
fn a_minute_on_each_finds_only_what_the_other_engine_confirms() {
    for (name, _) in EXAMPLES {
        let user = grows_at_full_stability(name, "-V 60");
        let inputs = "-i out/default/crashes -i out/default/queue";
        let [compiled, interpreted] = ["wasmtime", "wasmi"].map(|engine| outcomes(&user, name, inputs, engine));
        for (compiled, interpreted) in compiled.iter().zip(&interpreted) {
            // Engines differ in speed, and in the depth at which they run out of stack.
            if ![compiled, interpreted].iter().any(|run| run["outcome"] == "hang" || run["kind"] == "stack-exhausted") {
                assert_eq!(compiled, interpreted, "{name}");
            }
        }
    }
}

#[test]
fn the_trap_in_an_old_lexer_is_found_and_the_next_version_rejects_it() {
    for afl in Afl::BOTH {
        let user = User::with(afl);
        with_version(&user, "eslexer-trap", "eslexer-0.3.24");
        let fuzz = format!("afl-shim fuzz other.toml -i {} --until-finding -- -s 1 -E 50000", seeds("eslexer"));
        user.types(&fuzz).exits(1).shows("out-of-bounds");
        with_version(&user, "eslexer-trap", "eslexer-0.3.25");
        let replays = user.types("afl-shim run other.toml -i out/default/crashes --json").json();
        assert!(replays.iter().any(|replay| replay["outcome"] == "rejected"), "{replays:?}");
    }
}

#[test]
fn the_leak_in_an_old_encoder_shows_and_the_next_version_has_none() {
    let user = User::new();
    user.write("text", "pears and figs");
    let repeat = "afl-shim run other.toml -i text --engine wasmi --timeout 60000 --repeat 6 --no-reset";
    with_version(&user, "brotli-leak", "brotli-1.3.0");
    user.types(repeat).exits(0).shows("a leak of about 32");
    with_version(&user, "brotli-leak", "brotli-1.3.1");
    user.types(repeat).exits(0).shows("6 runs without reset").lacks("leak");
}
