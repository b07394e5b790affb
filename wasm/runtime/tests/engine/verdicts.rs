//! A rejection explains the very trap that it swallows, and a crash's message says why it happened.

use std::fs;

use shim_target::{Crash, Outcome};
use test_support::{RustTarget, Scratch, WasmKind, compile_c, succeed, wasm_rustc};
use wasm_harness::{Harness, Options};
use wasm_module::Engine;
use wasm_runtime::WasmTarget;

use crate::support::{Both, Ran, options, run, steps, try_start};

/// A libFuzzer target whose input is `d`, on wasmi, which starts soonest.
fn c_target(helpers: &str, body: &str, harness: &Harness) -> WasmTarget {
    let source = format!(
        "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\
         #define APART __attribute__((noinline))\nvolatile int sink; void *volatile kept;\n{helpers}\n\
         int LLVMFuzzerTestOneInput(const unsigned char *d, size_t n) {{\n{body}\nreturn 0; }}"
    );
    let folder = Scratch::default();
    let module = fs::read(compile_c(&folder, "m", &source, WasmKind::LibFuzzer, &["-w"])).unwrap();
    try_start(module, harness, &Options { max_memory_mib: 8, ..options(Engine::Wasmi) }).unwrap()
}

fn listing(patterns: &[&str]) -> Harness {
    Harness { reject_messages: patterns.iter().map(|&pattern| pattern.to_owned()).collect(), ..steps(&[], &[]) }
}

fn message(ran: &Ran) -> &str {
    ran.outcome.message().unwrap()
}

fn crash(ran: Ran) -> Crash {
    let Outcome::Crash(crash) = ran.outcome else { panic!("{ran:?}") };
    *crash
}

fn is_doubtful(ran: &Ran) -> bool {
    matches!(&ran.outcome, Outcome::Rejected(rejection) if rejection.kind.is_doubtful())
}

#[test]
fn only_an_abort_that_comes_of_refused_memory_is_out_of_memory() {
    let helpers = r#"
        APART _Noreturn void die(const char *why) { fputs(why, stderr); abort(); }
        APART void hoard(void) { for (;;) { kept = malloc(1 << 20); if (!kept) __builtin_trap(); } }
        APART void *must_have(size_t size) { void *p = malloc(size); if (!p) abort(); return p; }
        APART void *must_have_or_say(size_t size) { void *p = malloc(size); if (!p) die("no luck\n"); return p; }"#;
    let body = r#"
        if (d[0] == 'm') for (;;) kept = must_have(1 << 20);
        if (d[0] == 's') kept = must_have_or_say(100 << 20);
        if (d[0] == 'c') die("m: out of memory\n");
        if (d[0] == 'v') hoard();
        if (d[0] == 'n') { kept = malloc(100 << 20); assert(n > 5); }
        kept = malloc(100 << 20);
        if (!kept) kept = malloc(4096);
        if (d[0] == 't') __builtin_trap();
        if (d[0] == 'd') die("bad header\n");
        if (d[0] == 'z') sink = 100 / sink;
        if (d[0] == 'o') sink = *(volatile int *)-8;
        assert(d[0] != 'a');"#;
    let mut target = c_target(helpers, body, &listing(&[]));
    for (input, verdict, has_advice) in [
        ("m", "crash/out-of-memory", true),
        ("s", "crash/out-of-memory", true),
        ("c", "crash/out-of-memory", false),
        ("v", "crash/out-of-memory", true),
        ("n", "crash/unreachable", false),
        ("t", "crash/unreachable", false),
        ("d", "crash/unreachable", false),
        ("z", "crash/integer", false),
        ("o", "crash/out-of-bounds", false),
        ("a", "crash/unreachable", false),
    ] {
        let ran = run(&mut target, input);
        assert_eq!((ran.verdict().as_str(), message(&ran).contains("--max-memory")), (verdict, has_advice), "{input}");
    }
    assert_eq!(run(&mut target, "-").verdict(), "ok");
}

#[test]
fn reject_messages_match_last_words_and_no_earlier_warning() {
    let helpers = r#"APART _Noreturn void die(void) { fflush(stderr); abort(); }"#;
    let body = r#"
        if (d[0] == 'r') { fputs("odd header\n", stderr); die(); }
        if (d[0] == 'p') { puts("a result"); fflush(stdout); die(); }
        fputs("odd header\n", stderr);
        if (d[0] == 't') __builtin_trap();
        if (d[0] == 'd') { fputs("bad body\n", stderr); die(); }
        assert(d[0] != 'a');
        assert(d[0] != 'l');"#;
    let mut target = c_target(helpers, body, &listing(&["^odd header$", "!= 'l'"]));
    for input in ["r", "l"] {
        let ran = run(&mut target, input);
        assert!(ran.verdict() == "rejected/import" && is_doubtful(&ran), "{ran:?}");
    }
    let [trap, result, death, assertion] = ["t", "p", "d", "a"].map(|input| crash(run(&mut target, input)).message);
    assert_eq!([trap, result], ["unreachable instruction executed"; 2]);
    assert_eq!(death, "bad body");
    assert!(assertion.starts_with("Assertion failed: d[0] != 'a' (") && assertion.contains("m.c:15"), "{assertion}");
}

#[test]
fn bugs_that_trap_in_one_place_have_their_own_sites() {
    let helpers = "APART void put(int *at) { *at = 1; }";
    let body = r#"
        if (d[0] == '1') { put((int *)(sink - 8)); sink = 1; }
        if (d[0] == '2') { put((int *)(sink - 16)); sink = 2; }
        // As an optimiser merges the calls of two assertions.
        if (d[0] == 'a') __assert_fail("x", "m.c", d[1], "f");"#;
    let mut target = c_target(helpers, body, &listing(&[]));
    let mut site = |input: &str| crash(run(&mut target, input)).site;
    assert_ne!(site("1"), site("2"));
    assert_ne!(site("a1"), site("a2"));
    assert_eq!(site("a1"), site("a1 and more"));
}

#[test]
fn a_trap_in_the_allocator_is_a_crash_only_if_the_module_brought_it_about() {
    let module = r#"(module (memory 1) (global $next (mut i32) (i32.const 16))
        (func (export "malloc") (param $size i32) (result i32)
          (i32.store (global.get $next) (local.get $size))
          (if (i32.eq (local.get $size) (i32.const 2)) (then unreachable))
          (if (i32.eq (local.get $size) (i32.const 3))
            (then (if (i32.lt_s (memory.grow (i32.const 60000)) (i32.const 0)) (then unreachable))))
          (i32.const 32))
        (func (export "damage") (global.set $next (i32.const -4)))
        (func (export "try_to_grow") (drop (memory.grow (i32.const 60000))))
        (func (export "f") (param i32)))"#;
    let cases: [(&[&str], _, _); 6] = [
        (&["damage()", "f(@input)"], "a", "crash/out-of-bounds"),
        (&["try_to_grow()", "damage()", "f(@input)"], "a", "crash/out-of-bounds"),
        (&["f(\"a\")", "f(@input)"], "abc", "rejected/out-of-memory"),
        (&["f(@input)"], "ab", "rejected/harness"),
        (&["f(@input)"], "abc", "rejected/out-of-memory"),
        (&["try_to_grow()", "@load32(-1)"], "a", "rejected/harness"),
    ];
    for (call, input, verdict) in cases {
        assert_eq!(Both::new(module, &steps(&[], call)).run(input).verdict(), verdict, "{call:?} on {input}");
    }
}

#[test]
fn data_too_large_for_the_modules_stack_overflows_it() {
    let module = r#"(module (memory 1) (global $__stack_pointer (mut i32) (i32.const 4096))
        (func (export "take") (param i32) (result i32)
          (global.set 0 (i32.and (i32.sub (global.get 0) (local.get 0)) (i32.const -16))) (global.get 0))
        (func (export "f") (param i32)))"#;
    let by_steps = steps(&[], &["p = take(@len)", "@write(p, @input)", "f(p)"]);
    let as_allocator = Harness { allocator: Some("take(@size)".into()), ..steps(&[], &["f(@input)"]) };
    for harness in [by_steps, as_allocator] {
        let mut both = Both::new(module, &harness);
        assert_eq!([4000, 5000].map(|length| both.run(vec![1; length]).verdict()), ["ok", "crash/stack-overflow"]);
    }
    let elsewhere = steps(&[], &["take(@len)", "@write(70000, @input)"]);
    assert_eq!(Both::new(module, &elsewhere).run([1; 5000]).verdict(), "rejected/harness");
}

#[test]
fn what_wasm_bindgen_throws_is_counted_by_its_text() {
    let module = r#"(module (import "wbg" "__wbindgen_throw" (func $throw (param i32 i32)))
        (memory 1) (data (i32.const 8) "null pointer")
        (func (export "f") (call $throw (i32.const 8) (i32.const 12)) unreachable))"#;
    let ran = Both::new(module, &steps(&[], &["f()"])).run("");
    assert_eq!((ran.verdict().as_str(), message(&ran), is_doubtful(&ran)), ("rejected/throw", "null pointer", true));
}

const PANICS: &str = r#"use std::panic::Location;
#[no_mangle] pub extern "C" fn f(what: u32, n: usize) -> usize {
    match what {
        0 => n.checked_sub(9).unwrap(),
        1 => [1, 2, 3][n],
        2 => n.checked_sub(9).expect("too small"),
        3 => panic!("tag {} is unknown", n),
        4 => std::panic::panic_any("plain text"),
        5 => { let error = ("an error", Location::caller()); keep(&error); std::process::abort() }
        6 => { let error = ("an error", Location::caller()); keep(&error); panic!("after an error") }
        _ => { let bytes = vec![1u8; n << 28]; keep(&bytes); bytes.len() }
    }
}
#[inline(never)] fn keep<T>(value: &T) { unsafe { std::ptr::read_volatile(&value) }; }
"#;

#[test]
fn a_rust_panic_has_its_position_whether_or_not_the_module_can_print() {
    let folder = Scratch::default();
    folder.write("lib.rs", PANICS);
    for (rust_target, [index, tag]) in
        [(RustTarget::Bare, ["{} but the index is {}", "{}"]), (RustTarget::Wasi, ["3 but the index is 7", "7"])]
    {
        succeed(wasm_rustc(rust_target).current_dir(&folder).args(["-Cstrip=symbols", "lib.rs", "-o", "m.wasm"]));
        let harness = Harness { reject_messages: vec!["^too small$".into()], ..steps(&[], &["f(@i32(), 7)"]) };
        let options = Options { max_memory_mib: 8, ..options(Engine::Wasmi) };
        let mut target = try_start(fs::read(folder.join("m.wasm")).unwrap(), &harness, &options).unwrap();
        let expected = [
            "panicked at lib.rs:4:31: called `Option::unwrap()` on a `None` value",
            &format!("panicked at lib.rs:5:14: index out of bounds: the len is {index}"),
            "panicked at lib.rs:6:31: too small",
            &format!("panicked at lib.rs:7:14: tag {tag} is unknown"),
            "panicked at lib.rs:8:14: plain text",
            "unreachable instruction executed",
            "panicked at lib.rs:10:76: after an error",
        ];
        for (what, expected) in (0..).zip(expected) {
            let ran = run(&mut target, [what]);
            assert_eq!((message(&ran), is_doubtful(&ran)), (expected, what == 2), "{rust_target:?}");
        }
        assert_eq!(run(&mut target, [7]).verdict(), "crash/out-of-memory", "{rust_target:?}");
    }
}
