//! Each mistake gets one message that names its cause, and exit status 2.

use std::fs::File;

use crate::modules::{self, HARMLESS};
use crate::user::User;

#[test]
fn a_bad_module_is_refused_by_every_command_before_anything_is_written() {
    let user = User::new();
    let binary = wat::parse_str(modules::gate(HARMLESS)).unwrap();
    user.write("empty.wasm", "");
    user.write("cut.wasm", &binary[..binary.len() / 2]);
    user.write("page.wasm", "<!DOCTYPE html>");
    user.write("typo.wat", "(module\n  (func i32.nonsense))");
    user.write("component.wasm", b"\0asm\x0d\0\x01\0");
    user.write("pages.wat", "(module (memory 1 (pagesize 1)))");
    let huge = File::create(user.join("huge.wasm")).unwrap();
    huge.set_len(1 << 32).unwrap();

    for (file, cause) in [
        ("missing.wasm", "No such file"),
        ("empty.wasm", "is empty"),
        ("cut.wasm", "truncated"),
        ("page.wasm", "not WebAssembly"),
        ("typo.wat", "typo.wat:2:9"),
        ("component.wasm", "exports no function"),
        ("pages.wat", "custom page sizes"),
        ("huge.wasm", "MiB, the limit"),
    ] {
        for command in ["run", "fuzz", "seed -o out", "env", ""] {
            let screen = user.types(&format!("afl-shim {command} {file} check 1"));
            screen.refuses(&[file, cause]);
        }
    }
    assert!(!user.join("out").exists());
}

#[test]
fn a_feature_that_the_engine_lacks_is_named() {
    let user = User::new();
    user.write("throws.wat", r#"(module (tag $t) (func (export "f") throw $t))"#);
    let screen = user.types("afl-shim fuzz throws.wat f --engine wasmi");
    screen.refuses(&["exception", "wasmtime"]);
}

#[test]
fn a_bad_function_or_seed_is_refused() {
    let user = User::new().with_gate(HARMLESS);
    user.write("two.wat", r#"(module (func (export "check") (param i32)) (func (export "other") (param i32)))"#);
    for (target, causes) in [
        ("gate.wat chek 1", &["chek", "check"][..]),
        ("two.wat", &["check", "other"]),
        ("gate.wat check 1,2", &["2 values", "1 value"]),
        ("gate.wat check 1.5", &["1.5", "i32"]),
        ("gate.wat check -99999999999", &["\"-99999999999\"", "i32"]),
        ("gate.wat --call 'check(@i32('", &["check(@i32("]),
    ] {
        for command in ["run", "fuzz"] {
            let screen = user.types(&format!("afl-shim {command} {target}"));
            screen.refuses(causes);
        }
    }
    assert!(!user.join("out").exists());
}

#[test]
fn a_trap_in_set_up_is_no_finding() {
    let user = User::new().with_gate(modules::CRASH);
    let target = "gate.wat --setup 'check(2000)' --call 'check(@i32())'";
    for command in ["run --input gate.wat", "fuzz"] {
        let screen = user.types(&format!("afl-shim {command} {target}"));
        screen.refuses(&["check(2000)", "unreachable"]);
    }
    assert!(!user.join("out").exists());
}

#[test]
fn a_bad_option_is_refused() {
    let user = User::new().with_gate(HARMLESS);
    user.write("empty/.keep", "");
    for (options, cause) in [
        ("--engine v8", "wasmtime or wasmi"),
        ("--timeout 0", "milliseconds"),
        ("--max-memory 2G", "MiB"),
        ("--import abort", "env.abort=crash"),
        ("--import env.abort=explode", "explode"),
        ("-j 0", "instances"),
        ("-V 10m", "seconds"),
        ("-i nowhere", "nowhere"),
        ("-i empty", "empty holds no seeds"),
        ("-o gate.wat", "gate.wat is a file"),
        ("--instance ../x", "cannot name an instance"),
        ("--instance seeds", "cannot name an instance"),
        ("-- -o elsewhere", "before the `--`"),
        ("--jbos 2", "--jbos"),
    ] {
        let screen = user.types(&format!("afl-shim fuzz gate.wat check {options}"));
        screen.refuses(&[cause]);
    }
    assert!(!user.join("out").exists());
}

#[test]
fn a_missing_or_unwilling_afl_is_explained() {
    let user = User::new().with_gate(HARMLESS);
    let screen = user.types("PATH=/nowhere $(command -v afl-shim) fuzz gate.wat check");
    screen.refuses(&["afl-fuzz is not on PATH", "cargo xtask afl"]);
    let screen = user.types("SHIM_AFL_DIR=. afl-shim fuzz gate.wat check");
    screen.refuses(&["SHIM_AFL_DIR", "holds no afl-fuzz"]);
    let screen = user.types("afl-shim fuzz gate.wat check -- -p nonsense");
    screen.refuses(&["Unknown -p power schedule", "out/logs/default.log"]);
}

#[test]
fn a_folder_that_is_no_campaign_is_left_alone() {
    let user = User::new().with_gate(HARMLESS);
    user.write("bare/default/crashes/id:000000", "precious");
    user.write("damaged/campaign.json", "{\"vers");
    user.write("future/campaign.json", r#"{"version": 2}"#);
    for (folder, cause) in
        [("bare", "`afl-shim fuzz`"), ("damaged", "campaign.json is damaged"), ("future", "a newer afl-shim")]
    {
        for command in ["status", "fuzz gate.wat check -o"] {
            let screen = user.types(&format!("afl-shim {command} {folder}"));
            screen.refuses(&[folder, cause]);
        }
    }
    assert_eq!(user.contents("bare/default/crashes/*"), [b"precious"]);
    user.types("afl-shim status nowhere").refuses(&["nowhere"]);
}

#[test]
fn with_nothing_to_do_it_says_how_to_start() {
    let user = User::new().with_gate(HARMLESS);
    user.types("afl-shim").exits(2).shows("afl-shim fuzz");
    user.types("afl-shim fuzz").refuses(&["SHIM_TARGET"]);
    user.types("afl-shim run gate.wat check").refuses(&["--input"]);
    let screen = user.types("afl-shim run gate.wat check --input /dev/zero");
    screen.refuses(&["/dev/zero", "the limit"]);
}
