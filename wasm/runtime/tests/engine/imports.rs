//! The imports of Emscripten, wasm-bindgen, AssemblyScript, Go and old WASI, on both engines.

use shim_target::Outcome;
use test_support::Scratch;
use wasm_harness::Harness;
use wasm_module::Engine;

use crate::support::{Both, ENGINES, Ran, function, options, run, start, steps, try_start, words};

const EMSCRIPTEN: &str = include_str!("emscripten.wat");
const STD_EXCEPTION: i32 = 100;
const OOPS: i32 = 120;
const INT: i32 = 140;
const THROWS: i32 = 3;
const RETHROWS: i32 = 8;
const CLEANS_UP: i32 = 12;
const KEEPS_AND_RETHROWS: i32 = 13;
const INVOKES_THE_THROW: i32 = 14;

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
    for slot in [THROWS, RETHROWS, CLEANS_UP, KEEPS_AND_RETHROWS, INVOKES_THE_THROW] {
        for (ty, expected) in [(OOPS, "ok: 0 1"), (INT, uncaught), (STD_EXCEPTION, "ok: 0 1")] {
            assert_eq!(summary(&both.run(words(&[slot, ty]))), expected, "slot {slot}, type {ty}");
        }
    }

    let harness = Harness { reject_messages: vec!["fruit::Oops".into()], ..function("try") };
    assert_eq!(Both::new(EMSCRIPTEN, &harness).run(words(&[THROWS, INT])).verdict(), "rejected/import");
}

#[test]
fn an_exception_escapes_with_the_stack_of_its_first_throw() {
    let mut both = Both::new(EMSCRIPTEN, &function("try"));
    for (slot, expected) in [
        (THROWS, "throw_oops"),
        (RETHROWS, "throw_oops catch_and_rethrow"),
        (CLEANS_UP, "throw_oops clean_up"),
        (KEEPS_AND_RETHROWS, "throw_oops catch keep_and_rethrow"),
        (INVOKES_THE_THROW, "invoke_throw"),
    ] {
        let Outcome::Crash(crash) = both.run(words(&[slot, INT])).outcome else { panic!("no crash") };
        let names: Vec<_> = crash.stack.iter().filter_map(|frame| frame.name.as_deref()).collect();
        assert_eq!(names.join(" "), format!("{expected} try"));
    }
}

#[test]
fn an_exception_lives_as_long_as_a_pointer_to_it() {
    assert_eq!(summary(&Both::new(EMSCRIPTEN, &steps(&[], &["keep()"])).run("")), format!("ok: 0 {OOPS} 0 1"));
}

#[test]
fn a_wasm_exception_that_is_thrown_through_an_import_can_be_caught() {
    let module = r#"(module (import "env" "__throw_exception_with_stack_trace" (func $throw (param i32)))
        (tag $other) (tag $cpp (export "__cpp_exception") (param i32))
        (func $throws (export "throws") (call $throw (i32.const 7)) unreachable)
        (func (export "catches") (result i32) (try_table (catch $cpp 0) (call $throws)) (i32.const 0)))"#;
    let ending = |step| run(&mut start(module, &steps(&[], &[step]), Engine::Wasmtime), "");
    assert_eq!(summary(&ending("catches()")), "ok: 7");
    assert_eq!(ending("throws()").verdict(), "crash/exception");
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
fn stat_has_the_layout_of_the_modules_release() {
    let stat = |marker: &str, offsets: [u32; 4]| {
        let imports =
            format!(r#"(import "env" "__syscall_stat64" (func $stat (param i32 i32) (result i32))) {marker}"#);
        let fields = offsets.map(|offset| format!("(i32.load (i32.const {}))", 200 + offset)).concat();
        let body = format!(
            "(memory.fill (i32.const 200) (i32.const 255) (i32.const 200))
             (call $stat (i32.const 100) (i32.const 200)) {fields} (call $stat (i32.const 105) (i32.const 0))"
        );
        summary(&call(&imports, "/dev/stdin", "(result i32 i32 i32 i32 i32 i32)", &body))
    };
    // The mode, the size, the inode, and the word after the struct.
    let expected = format!("ok: 0 {} 6 3 -1 -44", 0o100_666);
    assert_eq!(stat("", [4, 24, 88, 96]), expected);
    let old = r#"(import "env" "emscripten_memcpy_big" (func (param i32 i32 i32)))"#;
    assert_eq!(stat(old, [12, 40, 80, 88]), expected);
    assert_eq!(stat(old, [4, 24, 80, 88]), expected);
}

#[test]
fn emscripten_makes_moves_and_removes_files() {
    let imports = r#"(import "env" "__syscall_mkdirat" (func $mkdir (param i32 i32 i32) (result i32)))
        (import "env" "__syscall_renameat" (func $rename (param i32 i32 i32 i32) (result i32)))
        (import "env" "__syscall_readlinkat" (func $readlink (param i32 i32 i32 i32) (result i32)))
        (import "env" "__syscall_unlinkat" (func $unlink (param i32 i32 i32) (result i32)))
        (import "env" "__syscall_getcwd" (func $getcwd (param i32 i32) (result i32)))"#;
    let [a, b] = [100, 102].map(|path| format!("(i32.const -100) (i32.const {path})"));
    let readlink = format!("(call $readlink {b} (i32.const 0) (i32.const 9))");
    let body = format!(
        "(call $mkdir {a} (i32.const 0)) (call $rename {a} {b}) {readlink} (call $unlink {b} (i32.const 0))
         (call $unlink {b} (i32.const 512)) {readlink} (call $getcwd (i32.const 0) (i32.const 1))"
    );
    let ran = call(imports, r"a\00b", "(result i32 i32 i32 i32 i32 i32 i32)", &body);
    assert_eq!(summary(&ran), "ok: 0 0 -28 -31 0 -44 -68");
}

#[test]
fn newer_dates_say_whether_they_are_in_range_and_the_zone_has_a_name() {
    for name in ["_gmtime_js", "_localtime_js"] {
        let imports = format!(
            r#"(import "env" "{name}" (func $date (param i64 i32) (result i32)))
               (import "env" "_tzset_js" (func $zone (param i32 i32 i32 i32)))"#
        );
        let body =
            "(call $date (i64.const 951827696) (i32.const 8)) (call $date (i64.const 8640000000001) (i32.const 8))
            (i32.load (i32.const 20))
            (call $zone (i32.const 0) (i32.const 4) (i32.const 60) (i32.const 80)) (i32.load8_u (i32.const 60))";
        assert_eq!(summary(&call(&imports, "", "(result i32 i32 i32 i32)", body)), "ok: 0 1 29 85");
    }
}

#[test]
fn tinygo_has_its_clock_in_either_unit_and_random_bytes() {
    let imports = r#"(import "gojs" "runtime.ticks" (func $nanos (result i64)))
        (import "env" "runtime.ticks" (func $millis (result f64)))
        (import "gojs" "runtime.getRandomData" (func $random (param i32 i32 i32)))"#;
    let body = "(call $nanos) (i64.trunc_f64_u (f64.nearest (call $millis)))
        (call $random (i32.const 0) (i32.const 1) (i32.const 8)) (i32.load (i32.const 0))";
    assert_eq!(summary(&call(imports, "", "(result i64 i64 i32)", body)), "ok: 1704067200001000000 1704067200002 175");
}

#[test]
fn imports_that_report_a_fatal_error_are_crashes() {
    for (name, params, arguments) in [
        ("__stack_chk_fail", "", ""),
        ("__cxa_call_unexpected", "i32", "(i32.const 0)"),
        ("__wbg___wbindgen_panic_error_0123456789abcdef", "i32", "(i32.const 0)"),
    ] {
        let import = format!(r#"(import "env" "{name}" (func (param {params})))"#);
        let ran = call(&import, "", "", &format!("(call 0 {arguments})"));
        assert_eq!(summary(&ran), format!("crash/abort: env.{name} was called"));
    }
}

#[test]
fn an_import_is_exit_only_if_the_glue_shows_it() {
    let module =
        r#"(module (import "a" "a" (func (param i32))) (func (export "f") (call 0 (i32.const 3)) unreachable))"#;
    let ending = |glue: Option<&str>| {
        let folder = Scratch::default();
        let harness = Harness { glue: glue.map(|text| folder.write("glue.js", text)), ..steps(&[], &["f()"]) };
        summary(&Both::new(module, &harness).run(""))
    };
    let library = "function q(e){this.message=`Program terminated with exit(${e})`}var S=e=>{l(e,new q(e))},\
                   F=(e,r)=>{S(e)},G=e=>{throw Error(e)};";
    let with = |function: &str| ending(Some(&format!("{library}var t={{a:{function}}};")));
    assert_eq!(ending(None), "rejected/unknown-import: a.a");
    assert_eq!(with("G"), "rejected/unknown-import: a.a");
    for exit in ["F", "_exit", "function(n){S(n)}"] {
        assert_eq!(with(exit), "rejected/exit: exit status 3", "{exit}");
    }
}

#[test]
fn wasm_bindgen_may_export_its_allocator_in_a_wrapper() {
    for inner in ["$other", "$__wbindgen_malloc"] {
        let module = format!(
            r#"(module (import "wbg" "__wbindgen_jsval_eq" (func $equal (param i32 i32) (result i32))) (memory 1)
                 (func {inner} (param i32 i32) (result i32) (i32.const 640))
                 (func (export "__wbindgen_malloc_command_export") (param i32 i32) (result i32)
                   (call {inner} (local.get 0) (local.get 1)))
                 (func (export "f") (param i32) (result i32 i32)
                   (local.get 0) (call $equal (i32.const 0) (i32.const 0))))"#
        );
        assert_eq!(summary(&Both::new(module, &steps(&[], &["f(@input)"])).run("abc")), "ok: 640 1", "{inner}");
    }
}

/// Its export `f` gives the class of the latest object.
fn assemblyscript(data: &str) -> String {
    format!(
        r#"(module (memory 1) (data (i32.const 8) "{data}") (global $class (mut i32) (i32.const -1))
             (func (export "__new") (param i32 i32) (result i32) (global.set $class (local.get 1)) (i32.const 640))
             (func (export "__pin") (param i32) (result i32) (local.get 0)) (func (export "__unpin") (param i32))
             (func (export "f") (param i32) (result i32 i32) (global.get $class) (i32.load8_u (local.get 0))))"#
    )
}

#[test]
fn assemblyscripts_classes_come_from_its_glue_or_its_own_strings() {
    for string in [1, 2] {
        let buffer = string - 1;
        let module = assemblyscript(&format!(r"\0{string}\00\00\00\0a\00\00\00~\00l\00i\00b\00/\00"));
        assert_eq!(summary(&Both::new(module, &steps(&[], &["f(@input)"])).run("A")), format!("ok: {buffer} 65"));

        for (kind, size, class) in [("String", "length << 1", string), ("Buffer", "value.byteLength", buffer)] {
            let folder = Scratch::default();
            let glue = format!(
                "  f(a) {{ a = __lower{kind}(a); return exports.f(a); }}
                 function __lower{kind}(value) {{ pointer = exports.__new({size}, {class}) >>> 0; }}"
            );
            let harness = Harness { glue: Some(folder.write("glue.js", glue)), ..steps(&[], &[]) };
            assert_eq!(summary(&Both::new(assemblyscript(""), &harness).run("A")), format!("ok: {class} 65"));
        }
    }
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
        (r#"(import "gojs" "runtime.wasmExit" (func (param i32)))"#, ["Go built for JavaScript", "wasip1"]),
    ] {
        let module = format!(r#"(module {part} (func (export "run")))"#);
        let error = try_start(module, &function("run"), &options(Engine::Wasmi)).err().unwrap();
        assert!(words.iter().all(|word| format!("{error:#}").contains(word)), "{error:#}");
    }
}
