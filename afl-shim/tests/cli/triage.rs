//! `afl-shim triage`.

use std::fs;

use serde_json::Value;

use crate::programs::{line_of, source, text};
use crate::user::User;

fn triage(user: &User) -> Vec<Value> {
    user.types("afl-shim triage out --json").exits(1).json()
}

fn one<'a>(findings: &'a [Value], words: &str) -> &'a Value {
    let mut fitting =
        findings.iter().filter(|one| format!("{}: {}", text(&one["kind"]), text(&one["message"])).contains(words));
    let found = fitting.next().filter(|_| fitting.next().is_none());
    found.unwrap_or_else(|| panic!("not exactly one {words:?} in {findings:#?}"))
}

fn input_of(user: &User, finding: &Value) -> Vec<u8> {
    fs::read(user.join(text(&finding["input"]))).unwrap()
}

fn agreements(finding: &Value) -> [&str; 2] {
    ["original", "other_engine"].map(|check| text(&finding[check]["agreement"]))
}

/// The names and contents of all that the campaign saved.
fn saved(user: &User) -> String {
    user.types("find out -type f -not -path 'out/triage/*' -not -path 'out/coverage/*' | sort | xargs sha256sum").stdout
}

#[test]
fn findings_are_grouped_minimised_located_and_confirmed() {
    let user = User::new();
    user.compiles(&source("shop.c"), "shop.wasm", &["-g"]);
    let deep = format!("d{}0", "(".repeat(200));
    let crashes: [&[u8]; 8] = [
        b"d0 apples",
        b"d((0 and pears",
        deep.as_bytes(),
        b"a lot!",
        b"and more! too",
        b"a what?",
        b"fine",
        b"oranges",
    ];
    user.has_campaign("shop.wasm --timeout 200", &[b"x"], &crashes);
    user.write("out/default/hangs/id:000000", "hello");
    user.write("out/default/hangs.1/id:000000", "hello again");
    let before = saved(&user);

    let findings = triage(&user);
    assert_eq!(findings.len(), 5, "{findings:#?}");
    let division = one(&findings, "integer");
    assert_eq!((&division["count"], input_of(&user, division)), (&3.into(), b"d0".to_vec()));
    let innermost = &division["stack"][0];
    assert_eq!((text(&innermost["name"]), &innermost["line"]), ("share", &line_of("shop.c", "The division").into()));
    const I32_DIV_S: u8 = 0x6d;
    assert_eq!(fs::read(user.join("shop.wasm")).unwrap()[innermost["offset"].as_u64().unwrap() as usize], I32_DIV_S);

    let assertion = one(&findings, "Assertion failed: memchr(data, '!', size) == NULL");
    assert_eq!((&assertion["count"], input_of(&user, assertion)), (&2.into(), b"a!".to_vec()));
    assert_eq!(one(&findings, "'?'")["count"], 1);
    let hang = one(&findings, "hang: still running after 200 ms, in a loop in wait_for_stock");
    assert_eq!((&hang["count"], input_of(&user, hang)), (&2.into(), b"h".to_vec()));
    for finding in [division, assertion, hang] {
        assert_eq!(agreements(finding), ["same", "same"], "{finding}");
        user.types(text(&finding["replay"])).exits(1).shows(text(&finding["outcome"]));
    }
    assert_eq!(one(&findings, "stack-overflow")["stack"][0]["name"], "fill_basket");

    let screen = user.types("afl-shim triage out").exits(1).shows("5 distinct findings from 9 inputs");
    screen.shows("on the original module: confirmed").shows("not counted: 1 input").shows("minimised from 9");
    assert_eq!(saved(&user), before);
}

#[test]
fn typed_arguments_are_decoded_and_each_lack_of_room_has_its_label() {
    let user = User::new();
    user.write(
        "limits.wat",
        r#"(module (memory 1)
        (func $again (call $again))
        (func $_ZN4shop4till5total17h0123456789abcdefE (param i32) (drop (i32.div_u (i32.const 1) (local.get 0))))
        (func $_ZN4shop5priceEid (call $_ZN4shop4till5total17h0123456789abcdefE (i32.const 0)))
        (func (export "f") (param i32 f64)
          (if (i32.eq (local.get 0) (i32.const 1)) (then (call $again)))
          (if (i32.eq (local.get 0) (i32.const 2))
            (then (if (i32.lt_s (memory.grow (i32.const 1000)) (i32.const 0)) (then unreachable))))
          (if (i32.eq (local.get 0) (i32.const -7)) (then (call $_ZN4shop5priceEid)))))"#,
    );
    let arguments = |first: i32| [&first.to_le_bytes()[..], &2.5f64.to_le_bytes(), b"surplus"].concat();
    user.has_campaign(
        "limits.wat f --max-memory 16",
        &[&arguments(0)],
        &[&arguments(1), &arguments(2), &arguments(-7)],
    );
    let findings = triage(&user);
    assert_eq!(findings.len(), 3);
    assert_eq!(agreements(one(&findings, "stack-exhausted")), ["same", "same"]);
    assert_eq!(one(&findings, "out-of-memory")["outcome"], "crash");
    let division = one(&findings, "integer");
    assert_eq!(division["arguments"], serde_json::json!(["-7", "0.0"]));
    assert_eq!(
        [&division["stack"][0]["name"], &division["stack"][1]["name"]],
        ["shop::till::total", "shop::price(int, double)"]
    );
}

#[test]
fn gofmt_overflows_its_stack_on_100_nested_parentheses() {
    let user = User::new();
    let nested = |depth| format!("package p\nvar x = {}1{}\n", "(".repeat(depth), ")".repeat(depth));
    let target = format!("{} --call '@alloc(@input)' --call 'format()'", test_support::module("gofmt").display());
    user.has_campaign(&target, &[nested(2).as_bytes()], &[nested(100).as_bytes(), nested(150).as_bytes()]);
    let findings = triage(&user);
    assert!(findings.iter().all(|finding| finding["kind"] == "stack-overflow"), "{findings:#?}");
    assert_eq!((findings.len(), agreements(&findings[0])), (1, ["same", "same"]));
}

#[test]
fn an_engine_that_cannot_run_the_module_does_not_apply() {
    let user = User::new();
    user.write(
        "throw.wat",
        r#"(module (tag $t) (func (export "f") (param i32) (if (local.get 0) (then (throw $t)))))"#,
    );
    user.has_campaign("throw.wat f", &[&[0]], &[&[1]]);
    let screen = user.types("afl-shim triage out").exits(1).shows("on the original module: confirmed");
    screen.shows("wasmi lacks").shows("exception").lacks("on wasmi:");
}

#[test]
fn a_folder_that_is_not_as_expected_gets_a_message_or_a_plainer_report() {
    let user = User::new();
    user.write("foreign/default/crashes/id:000000", "x");
    fs::create_dir(user.join("empty")).unwrap();
    for command in ["triage", "cov"] {
        user.types(&format!("afl-shim {command} missing")).refuses(&["no folder missing"]);
        user.types(&format!("afl-shim {command} empty")).refuses(&["empty was not made by"]);
        user.types(&format!("afl-shim {command} foreign")).refuses(&["foreign was not made by"]);
    }

    user.compiles(&source("shop.c"), "shop.wasm", &["-g"]);
    user.has_campaign("shop.wasm", &[b"x"], &[]);
    user.types("afl-shim triage out").exits(0).shows("no findings");

    // The user's own copy has gone, and afl-fuzz was killed as it wrote.
    fs::remove_file(user.join("shop.wasm")).unwrap();
    user.write("out/default/crashes/id:000000", "d0");
    user.write("out/default/crashes/id:000001", "");
    user.write("out/default/fuzzer_stats", "run_ti");
    user.types("rm -r out/default/queue out/seeds");
    user.types(text(&triage(&user)[0]["replay"])).exits(1);
    user.types("afl-shim cov out").exits(0).shows("share");

    user.types("truncate --size 1000 out/versions/*/shop.wasm");
    let before = saved(&user);
    user.types("afl-shim triage out").refuses(&["the copy of shop.wasm", "damaged"]);
    assert_eq!(saved(&user), before);
    user.types("rm -r out/versions; afl-shim cov out").refuses(&["harness.toml is missing"]);
}

#[test]
fn broken_dwarf_only_costs_files_and_lines() {
    let user = User::new();
    user.compiles(&source("shop.c"), "shop.wasm", &["-g"]);
    user.has_campaign("shop.wasm --engine wasmi", &[b"x"], &[b"d0"]);
    let copy = user.join(user.types("ls out/versions/*/shop.wasm").stdout.trim());
    let module = fs::read(&copy).unwrap();
    for section in [".debug_info", ".debug_abbrev", ".debug_line", ".debug_ranges"] {
        let start =
            module.windows(section.len()).position(|bytes| bytes == section.as_bytes()).unwrap() + section.len();
        for (skipped, byte) in [(0, 0xff), (40, 0x81)] {
            let mut broken = module.clone();
            broken[start + skipped..][..100].fill(byte);
            fs::write(&copy, broken).unwrap();
            assert_eq!(triage(&user)[0]["stack"][0]["name"], "share");
            let screen = user.types("afl-shim cov out").exits(0).shows("share");
            if (section, skipped) == (".debug_info", 0) {
                screen.shows("DWARF cannot be read");
            }
        }
    }
}
