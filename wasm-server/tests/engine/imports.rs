//! The imports of Emscripten, wasm-bindgen, AssemblyScript, Go and old WASI, on both engines.

use shim_target::Outcome;
use wasm_server::{Engine, Harness};

use crate::support::{Both, ENGINES, Ran, function, options, run, start, steps, try_start, words};

const EMSCRIPTEN: &str = include_str!("emscripten.wat");
const STD_EXCEPTION: i32 = 100;
const OOPS: i32 = 120;
const INT: i32 = 140;
const THROWS: i32 = 3;
const RETHROWS: i32 = 8;

fn summary(ran: &Ran) -> String {
    format!("{}: {}", ran.verdict(), ran.outcome.message().map_or(ran.results.join(" "), str::to_owned))
}

/// Runs `body` as the export `f`, in a module with these imports and `data` at address 100.
fn call(imports: &str, data: &str, results: &str, body: &str) -> Ran {
    let module = format!(
        r#"(module {imports} (memory 1) (data (i32.const 100) "{data}") (func (export "f") {results} {body}))"#
    );
    let mut both = Both::new(module, &steps(&[], &["f()"]));
    let first = both.run("abcdef");
    assert_eq!(both.run("abcdef"), first, "the reset missed something");
    first
}

#[test]
fn longjmp_returns_to_invoke_with_the_stack_pointer_put_back() {
    let mut both = Both::new(EMSCRIPTEN, &function("setjmp"));
    assert_eq!(summary(&both.run([1])), "ok: 1 4096");
    assert_eq!(summary(&both.run([0])), "ok: 0 2048");
    let astray = Both::new(EMSCRIPTEN, &function("jump")).run([1]);
    assert_eq!(summary(&astray), "crash/exception: longjmp with no setjmp to return to");
}

#[test]
fn invoke_joins_and_splits_64_bit_values() {
    assert_eq!(summary(&Both::new(EMSCRIPTEN, &function("wide")).run(words(&[-1, 2]))), "ok: -2 5");
}

#[test]
fn endless_recursion_through_invoke_exhausts_the_stack() {
    for engine in ENGINES {
        let mut target = start(EMSCRIPTEN, &function("recurse"), engine);
        for (depth, verdict) in [(-1, "crash/stack-exhausted"), (9000, "ok"), (-1, "crash/stack-exhausted")] {
            assert_eq!(run(&mut target, words(&[depth])).verdict(), verdict, "{engine}, {depth}");
        }
    }
}

#[test]
fn exceptions_are_caught_by_type_and_destroyed_once() {
    let mut both = Both::new(EMSCRIPTEN, &function("try"));
    let uncaught = "crash/exception: uncaught C++ exception: fruit::Oops: too ripe";
    for slot in [THROWS, RETHROWS] {
        for (ty, expected) in [(OOPS, "ok: 0 1"), (INT, uncaught), (STD_EXCEPTION, "ok: 0 1")] {
            assert_eq!(summary(&both.run(words(&[slot, ty]))), expected, "slot {slot}, type {ty}");
        }
    }
    let Outcome::Crash(crash) = both.run(words(&[THROWS, INT])).outcome else { panic!("no crash") };
    assert_eq!(crash.stack[0].name.as_deref(), Some("throw_oops"));

    let harness = Harness { reject_messages: vec!["fruit::Oops".into()], ..function("try") };
    assert_eq!(Both::new(EMSCRIPTEN, &harness).run(words(&[THROWS, INT])).verdict(), "rejected/import");
}

#[test]
fn aborts_and_throws_keep_their_text() {
    let four = |name: &str| format!(r#"(import "env" "{name}" (func (param i32 i32 i32 i32)))"#);
    let ran = call(
        &four("__assert_fail"),
        r"n > 0\00a.c\00",
        "",
        "(call 0 (i32.const 100) (i32.const 106) (i32.const 7) (i32.const -1))",
    );
    assert_eq!(summary(&ran), "crash/abort: assertion failed: n > 0, at a.c:7 in ");

    let strings = r"\04\00\00\00n\00\f6\00\02\00\00\00a\00";
    let ran = call(&four("abort"), strings, "", "(call 0 (i32.const 104) (i32.const 112) (i32.const 7) (i32.const 3))");
    assert_eq!(summary(&ran), "crash/abort: nö in a:7:3");

    for name in ["__wbindgen_throw", "__wbg___wbindgen_throw_6ddd609b62940d55"] {
        let import = format!(r#"(import "wbg" "{name}" (func (param i32 i32)))"#);
        let ran = call(&import, "bad input", "", "(call 0 (i32.const 100) (i32.const 3)) unreachable");
        assert_eq!(summary(&ran), "rejected/throw: bad");
    }
}

#[test]
fn a_panic_of_go_is_a_crash_and_its_other_exits_are_not() {
    let imports = r#"(@custom "go:buildid" "") (import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func (param i32 i32 i32 i32) (result i32)))"#;
    let print_and_exit =
        "(drop (call 1 (i32.const 2) (i32.const 100) (i32.const 1) (i32.const 0))) (call 0 (i32.const 2))";
    let exit = |text: &str| summary(&call(imports, &format!(r"\6c\00\00\00\50\00\00\00{text}"), "", print_and_exit));
    assert_eq!(
        exit(r"panic: oh\n\ngoroutine 1:\nmain.f()\n\t/a/main.go:5 +0x2\n"),
        "crash/abort: panic: oh, at /a/main.go:5"
    );
    assert_eq!(exit(r"flag provided but not defined\n"), "rejected/exit: exit status 2");
}

#[test]
fn emscripten_opens_files_and_its_other_system_calls_fail() {
    let imports = r#"(import "env" "__syscall_openat" (func $open (param i32 i32 i32 i32) (result i32)))
        (import "env" "__syscall_socket" (func $socket (result i32)))
        (import "wasi_snapshot_preview1" "fd_seek" (func $seek (param i32 i32 i32 i32 i32) (result i32)))"#;
    let open = |path: u32| format!("(call $open (i32.const -100) (i32.const {path}) (i32.const 0) (i32.const 0))");
    let from_end = "(i32.const -2) (i32.const -1) (i32.const 2) (i32.const 0)";
    let body = format!("(call $seek {} {from_end}) (i32.load (i32.const 0)) {} (call $socket)", open(100), open(105));
    assert_eq!(summary(&call(imports, "/dev/stdin", "(result i32 i32 i32 i32)", &body)), "ok: 0 4 -44 -52");
}

#[test]
fn stat_is_right_in_both_of_emscriptens_layouts() {
    let imports = r#"(import "env" "__syscall_stat64" (func $stat (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_close" (func (param i32) (result i32)))"#;
    let fields = [4, 24, 12, 40].map(|offset| format!("(i32.load (i32.const {offset}))")).concat();
    let body =
        format!("(call $stat (i32.const 100) (i32.const 0)) {fields} (call $stat (i32.const 105) (i32.const 0))");
    let ran = call(imports, "/dev/stdin", "(result i32 i32 i32 i32 i32 i32)", &body);
    assert_eq!(summary(&ran), format!("ok: 0 {0} 6 {0} 6 -44", 0o100_666));
}

#[test]
fn clocks_rise_and_dates_are_filled_in() {
    let imports = r#"(import "env" "emscripten_date_now" (func $now (result f64)))
        (import "env" "_localtime_js" (func $local (param i32 i32 i32)))
        (import "env" "_mktime_js" (func $make (param i32) (result i64)))"#;
    let body = "(f64.lt (call $now) (call $now)) (call $local (i32.const 951827696) (i32.const 0) (i32.const 8))
        (i32.load (i32.const 20)) (call $make (i32.const 8))";
    assert_eq!(summary(&call(imports, "", "(result i32 i32 i64)", body)), "ok: 1 29 951827696");
}

#[test]
fn wasi_unstable_has_its_own_numbers_and_layouts() {
    let imports = r#"(import "wasi_unstable" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
        (import "wasi_unstable" "fd_filestat_get" (func $stat (param i32 i32) (result i32)))"#;
    let body = "(drop (call $seek (i32.const 0) (i64.const -1) (i32.const 1) (i32.const 0))) (i32.load (i32.const 0))
        (drop (call $stat (i32.const 0) (i32.const 0))) (i32.load (i32.const 20)) (i32.load (i32.const 24))";
    assert_eq!(summary(&call(imports, "", "(result i32 i32 i32)", body)), "ok: 5 1 6");
}

#[test]
fn one_name_may_be_imported_twice() {
    let module = r#"(module (import "env" "f" (func (result i32))) (import "env" "f" (func (param i32) (result i64)))
        (func (export "f") (result i32 i64) (call 0) (call 1 (i32.const 0))))"#;
    let harness = Harness { imports: [("env.f".into(), "7".parse().unwrap())].into(), ..steps(&[], &["f()"]) };
    assert_eq!(summary(&Both::new(module, &harness).run("")), "ok: 7 7");
}

#[test]
fn the_table_of_references_grows_during_set_up() {
    let module = r#"(module (import "wbg" "__wbindgen_init_externref_table" (func)) (table $t 128 externref)
        (func (result i32)
          (if (i32.eq (table.size $t) (i32.const 128)) (then (drop (table.grow $t (ref.null extern) (i32.const 128)))))
          (i32.const 0))
        (func (export "f") (result i32) (table.size $t)))"#;
    assert_eq!(summary(&Both::new(module, &steps(&[], &["f()"])).run("")), "ok: 256");
}

#[test]
fn what_cannot_run_alone_is_refused_by_name() {
    for (part, words) in [
        (r#"(@custom "dylink.0" "")"#, ["dynamic linking", "statically linked"]),
        (r#"(import "GOT.mem" "errno" (global (mut i32)))"#, ["dynamic linking", "statically linked"]),
        (r#"(import "env" "memory" (memory 1 1 shared))"#, ["threads", "single-threaded"]),
        (r#"(import "gojs" "runtime.wasmExit" (func (param i32)))"#, ["Go built for JavaScript", "wasip1"]),
    ] {
        let module = format!(r#"(module {part} (func (export "run")))"#);
        let error = try_start(module, &function("run"), &options(Engine::Wasmi)).err().unwrap();
        assert!(words.iter().all(|word| format!("{error:#}").contains(word)), "{error:#}");
    }
}
