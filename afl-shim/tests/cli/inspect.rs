//! `inspect` and `run --trace`, and what is inferred for modules that have lost their names.

use std::fs;

use test_support::{WasmKind, compile_c, module, repository};

use crate::user::User;

/// Copies a published module into the user's folder, with or without its glue.
fn with_module(name: &str, glue: bool) -> User {
    let user = User::new();
    user.write("m.wasm", fs::read(module(name)).unwrap());
    if glue {
        user.write("m.js", fs::read(module(name).with_extension("js")).unwrap());
    }
    user
}

/// The role in the line of `inspect` for an import.
fn role<'a>(listing: &'a str, import: &str) -> &'a str {
    let line = listing.lines().find(|line| line.starts_with(&format!("#   {import} "))).unwrap();
    line.rsplit(' ').next().unwrap()
}

#[test]
fn minified_imports_get_their_roles_from_the_code_alone() {
    // From reading each package's JavaScript.
    let sqljs = "a=assert o=resize_heap d=milliseconds y=open h=-52 B=wasi:environ_sizes_get A=wasi:environ_get";
    let zxing = "c=invoke aa=invoke q=cxa_throw d=cxa_resume a=cxa_find_catch j=cxa_find_catch k=cxa_find_catch \
        t=cxa_begin_catch x=cxa_end_catch O=cxa_rethrow A=identity ya=stub ia=wasi:fd_close ca=crash ja=memcpy ha=resize_heap S=wasi:fd_write";
    for (name, expected) in [("sqljs", sqljs), ("zxing", zxing)] {
        for glue in [false, true] {
            let listing = with_module(name, glue).types("afl-shim inspect m.wasm --all").exits(0);
            let listing =
                listing.shows("Emscripten, minified").shows("malloc(@size)").shows("__wasm_call_ctors()").stdout;
            for (import, wanted) in expected.split(' ').filter_map(|pair| pair.split_once('=')) {
                assert_eq!(role(&listing, &format!("a.{import}")), wanted, "{name}, a.{import}, glue: {glue}");
            }
        }
    }
}

#[test]
fn the_user_overrules_an_inferred_role() {
    let user = with_module("sqljs", true);
    user.write("m.toml", "module = 'm.wasm'\n[imports]\n'a.a' = 'reject'");
    assert_eq!(role(&user.types("afl-shim inspect m.toml --all").stdout, "a.a"), "reject");
}

#[test]
fn glue_that_is_named_must_be_the_modules_own() {
    let user = with_module("sqljs", false);
    user.write("other.js", fs::read(module("zxing").with_extension("js")).unwrap());
    user.types("afl-shim inspect m.wasm --glue other.js").refuses(&["other.js is not this module's glue"]);
}

#[test]
fn a_campaign_keeps_the_glue() {
    let user = with_module("sqljs", true);
    user.write("seed", "select 1");
    let fuzz = "afl-shim fuzz m.wasm --call 'sqlite3_open(@cstr(@input), malloc(4))' --engine wasmi --no-cmplog";
    user.types(&format!("{fuzz} -i seed -- -s 1 -E 50")).exits(0);
    user.types("rm m.js m.wasm; afl-shim run out/versions/*/harness.toml --engine wasmi -i seed").exits(0).shows("ok");
}

#[test]
fn embind_functions_are_listed_and_can_be_called() {
    let user = with_module("zxing", false);
    let listing = user.types("afl-shim inspect m.wasm --all | tee m.toml").exits(0);
    listing.shows("readBarcodesFromImage(int, int, ReaderOptions)").shows("Binarizer.FixedThreshold = 2");
    user.types("echo pears | afl-shim run m.toml --engine wasmi -i -").exits(0).shows("ok, returned");
}

#[test]
fn a_harness_for_wasm_bindgen_comes_from_its_glue() {
    let user = with_module("luafmt", true);
    user.types("afl-shim inspect m.wasm | tee m.toml").exits(0).shows("Rust with wasm-bindgen");
    user.write("in/good", "local a  =  1");
    user.write("in/junk", "local = =");
    let runs = user.types("afl-shim run m.toml --engine wasmi -i in --json").exits(0).json();
    assert_eq!([&runs[0]["outcome"], &runs[1]["outcome"]], ["ok", "rejected"]);
}

#[test]
fn the_class_of_an_assemblyscript_array_comes_from_its_glue() {
    let user = with_module("ananas", true);
    user.types("afl-shim inspect m.wasm | tee m.toml").exits(0).shows("__new(16, 6)").shows("disassemble(data, 0, 0)");
}

#[test]
fn a_sole_export_needs_no_harness_and_a_stripped_allocator_is_found() {
    let user = User::new();
    let source = r#"#include <stdlib.h>
        __attribute__((export_name("check"))) int check(char *data, int size) {
          int first = data[0]; free(data); return first + size + (malloc(size) == data) * 1000; }
        "#;
    let path = compile_c(&user, "m", source, WasmKind::Reactor, &["-Wl,--strip-all", "-fno-builtin"]);
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(6).position(|window| window == b"malloc").unwrap();
    bytes[at..at + 6].copy_from_slice(b"__lost");
    user.write("m.wasm", bytes);
    user.types("afl-shim inspect m.wasm").shows("This needs no harness").shows("check(@input, @len)");
    user.types("printf AB | afl-shim run m.wasm -i -").exits(0).shows("returned 1067");
    user.types("afl-shim fuzz m.wasm -- -s 1 -E 100").exits(0);
}

#[test]
fn a_trace_shows_steps_imports_and_output() {
    let user = User::new();
    user.write(
        "m.wat",
        r#"(module (import "env" "ask" (func (param i32) (result i32)))
             (import "wbg" "__wbindgen_error_new" (func (param i32 i32) (result i32)))
             (memory 1) (data (i32.const 8) "hello")
             (func (export "f") (param i32) (result i32)
               (drop (call 0 (i32.const 7))) (drop (call 0 (i32.const 7))) (drop (call 1 (i32.const 8) (i32.const 5)))
               (i32.div_u (i32.const 6) (local.get 0))))"#,
    );
    let screen = user.types("afl-shim run m.wat --setup 'n = 1 + 1' --call 'f(n)' --call '@require(0)' --trace");
    let expected = "
    setup n = 1 + 1 -> 2
    call  f(n) -> 3
            env.ask(7) -> 0  [stub], 2 times
            wbg.__wbindgen_error_new(8, 5) -> 0
    call  @require(0)  <- ended here
    | hello
";
    screen.exits(0).shows(expected);
    user.types("afl-shim run m.wat --setup 'f(0)' --call 'f(1)' --trace").exits(2).shows("setup f(0)  <- ended here");
}

#[test]
fn a_space_that_is_none_is_named() {
    let user = User::new();
    user.write("m.toml", "module =\u{a0}'m.wasm'");
    user.types("afl-shim inspect m.toml").refuses(&["m.toml:1:9", "U+00A0"]);
}

#[test]
fn a_command_is_not_started_twice() {
    let usvg = repository("examples/usvg.toml");
    let line = format!("afl-shim run '{}' --engine wasmi --repeat 2 --no-reset", usvg.display());
    User::new().types(&line).refuses(&["started only once"]);
}
