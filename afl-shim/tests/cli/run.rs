//! `run`, and `seed` and `env` with the bare afl-fuzz that they serve.

use serde_json::json;
use test_support::{Afl, repository};

use crate::modules::{self, CRASH, ECHO, SPIN};
use crate::user::User;

#[test]
fn a_seed_csv_reaches_the_function_bit_for_bit() {
    let user = User::new();
    user.write("echo.wat", ECHO);
    for engine in ["wasmtime", "wasmi"] {
        let csv = "-0x10,9007199254740993,nan:0x1,-inf";
        let screen = user.types(&format!("afl-shim run echo.wat echo {csv} --json --engine {engine}"));
        let results = json!(["-16", "9007199254740993", "nan:0x1", "-inf"]);
        assert_eq!(screen.exits(0).json()[0]["results"], results);
    }
}

#[test]
fn each_input_gets_a_line_and_a_finding_sets_the_status() {
    let user = User::new().with_gate(CRASH);
    user.write("crashes/a", 7u32.to_le_bytes());
    user.write("crashes/deeper/b", 2000u32.to_le_bytes());
    user.write("crashes/README.txt", "AFL++'s note");
    user.write("crashes/.state", "hidden");

    let screen = user.types("afl-shim run gate.wat check --input crashes --json");
    let [ok, crash] = &screen.exits(1).json()[..] else {
        panic!("expected two lines");
    };
    let expected = json!({
        "input": "crashes/a", "outcome": "ok", "kind": null, "message": null,
        "results": ["8"], "edges": ok["edges"], "stack": [], "stubs": [], "related": [],
    });
    assert_eq!(*ok, expected);
    assert!(ok["edges"].as_u64() > Some(0));
    assert_eq!([&crash["outcome"], &crash["kind"]], ["crash", "unreachable"]);
    assert_eq!(crash["stack"][0]["name"], "check");

    let screen = user.types("afl-shim run gate.wat check --input - < crashes/deeper/b");
    screen.exits(1).shows("arguments: 2000").shows("in check");
}

#[test]
fn a_hang_is_a_finding() {
    let user = User::new().with_gate(SPIN);
    let screen = user.types("afl-shim run gate.wat check 2000 --timeout 20");
    screen.exits(1).shows("seed: hang");
}

#[test]
fn a_module_cannot_drive_the_terminal() {
    let user = User::new();
    let module = r#"(module (func (@name "a\1b[2J\c2\9b\n    replay: rm") (export "f") unreachable))"#;
    user.write("sly.wat", module);
    for command in ["run sly.wat f", "run sly.wat f --json", "fuzz sly.wat f"] {
        let screen = user.types(&format!("afl-shim {command}")).exits(1);
        let screen = screen.shows("[2J").lacks("\x1b").lacks("\u{9b}");
        screen.lacks("\n    replay: rm");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let user = User::new().with_gate(modules::HARMLESS);
    let inputs = "--input gate.wat ".repeat(3000);
    let line = format!("set -o pipefail; afl-shim run gate.wat check {inputs} | head -1");
    assert_eq!(user.types(&line).exits(0).stderr, "");
}

#[test]
fn seed_and_env_are_all_that_a_bare_afl_fuzz_needs() {
    let fibo = repository("examples/fibo.wat");
    for (afl, engine) in Afl::BOTH.into_iter().zip(["wasmi", "wasmtime"]) {
        let user = User::with(afl);
        let target = format!("'{}' naive 10 --engine {engine}", fibo.display());
        user.types(&format!("afl-shim seed {target} -o in")).exits(0);
        assert_eq!(user.contents("in/*")[0][..4], [10, 0, 0, 0]);

        let fuzz = "AFL_NO_AFFINITY=1 AFL_BENCH_UNTIL_CRASH=1 \
                    afl-fuzz -i in -o out -s 1 -E 20000 -- afl-shim >log";
        let replay = "afl-shim run --input out/default/shim/crashes";
        let line = format!("eval \"$(afl-shim env {target})\" && {fuzz} && {replay}");
        user.types(&line).exits(1).shows("crash (stack-exhausted)");
    }
}

#[test]
fn env_carries_steps_to_another_folder() {
    let user = User::new().with_gate(modules::HARMLESS);
    user.write("elsewhere/input", [5]);
    let target = "gate.wat --setup 'base = check(99)' --call 'check(base + @i32())'";
    let line = format!("eval \"$(afl-shim env {target})\"; cd elsewhere; afl-shim run -i input");
    user.types(&line).exits(0).shows("returned 106");
}
