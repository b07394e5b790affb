//! The steps, the short forms and the harness file.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shim_target::{InputShape, Scalar, Target};
use test_support::{Scratch, WasmKind, compile_c};
use wasm_harness::Harness;
use wasm_module::{Engine, Module};
use wasm_runtime::WasmTarget;

use crate::support::{Both, function, options, run, start, steps, try_start};

const TOOLS: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory 1) (table 2 funcref) (elem (i32.const 1) $swap)
  (global $next (export "next") (mut i32) (i32.const 1000))
  (global (export "half") f64 (f64.const 0.5))
  (func (export "malloc") (param i32) (result i32)
    (global.get $next) (global.set $next (i32.add (global.get $next) (local.get 0))))
  (func (export "print") (param i32 i32)
    (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func (export "same") (param i64) (result i64) (local.get 0))
  (func (export "odd `name`") (param f64) (result f64) (local.get 0))
  (func $swap (export "swap") (param i32 i32) (result i32 i32) (local.get 1) (local.get 0))
  (func (export "all") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
    (local.get 0) (local.get 1) (local.get 2) (local.get 3)))"#;

fn feed(call: &[&str], input: impl AsRef<[u8]>) -> crate::support::Ran {
    Both::new(TOOLS, &steps(&[], call)).run(input)
}

#[test]
fn expressions_work_as_in_c() {
    for (expression, expected) in [
        ("1 + 2 * 3 - 4 / 2", 5),
        ("(1 + 2) * -3 % 4", -1),
        ("10 - 3 - 2", 5),
        ("1 << 2 + 1", 8),
        ("-16 >> 2", -4),
        ("6 & 3 == 3", 0),
        ("1 | 6 & 3", 3),
        ("(2 < 3) + (3 <= 3) + (2 > 3) + (2 >= 3) + (1 != 1)", 2),
        ("0xFFFFFFFFFFFFFFFF", -1),
        ("-9223372036854775808", i64::MIN),
        ("0x1e+2", 32),
        ("1.5e+2 * half", 75),
        ("swap(0, 0xFFFFFFFF)", -1),
        ("@table(1, 3, 4)", 4),
        ("@len(\"a\\n\\0\\x41é\")", 6),
        ("`odd ``name```(7)", 7),
    ] {
        assert_eq!(feed(&[&format!("same({expression})")], "").results, [expected.to_string()], "{expression}");
    }
}

#[test]
fn typed_arguments_keep_every_bit() {
    let mut both = Both::new(TOOLS, &function("all"));
    let fields = [Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];
    assert_eq!(both.0[0].input_shape(), InputShape::Typed { fields: fields.to_vec(), tail: false });
    let values = ["-2", "9007199254740993", "-nan:0x1", "nan:0x4000000000001"];
    let input = wasm_harness::typed::encode_csv(&fields, &values.join(",")).unwrap();
    assert_eq!(both.run(&input).results, values);
    assert_eq!(both.run([input.as_slice(), b"surplus"].concat()).results, values);
    assert_eq!(both.run([1, 0, 0, 0, 0, 1]).results, ["1", "256", "0.0", "0.0"]);
}

#[test]
fn data_reaches_memory_in_each_encoding() {
    let print = |data: &str, input: &[u8]| feed(&[&format!("d = {data}"), "print(d, @len(d))"], input).output;
    assert_eq!(print("@cstr(@input)", b"ab"), "ab\0");
    assert_eq!(print("@utf16(@cstr(@input))", b"ab"), "a\0b\0\0\0");
    assert_eq!(feed(&["same(@len(@utf8(@input)))"], b"a\xff").results, ["4"]);
    assert_eq!(
        feed(&["same(@load64(@alloc(@utf16(@input))))"], b"\xff\xf0\x9f\x98\x80").results,
        [0xde00_d83d_fffd_i64.to_string()]
    );
    assert_eq!(feed(&["n = @i32()", "print(@input, @len)"], "1234rest").output, "rest");
    assert_eq!(feed(&["d = @input", "same(next)"], "named only").results, ["1000"]);
    assert_eq!(feed(&["@alloc(@input)", "same(next)"], "").results, ["1001"]);
    assert_eq!(feed(&["@store32(20, -2)", "swap(@load8(20), @load32(20))"], "").results, ["-2", "254"]);
}

#[test]
fn a_name_from_set_up_has_its_value_again_for_each_input() {
    let mut both = Both::new(TOOLS, &steps(&["a, b = swap(1, 2)"], &["a = a + 10", "swap(a, b)"]));
    for _ in 0..2 {
        assert_eq!(both.run("").results, ["1", "12"]);
    }
}

#[test]
fn require_rejects_and_a_goal_is_reported() {
    let mut both = Both::new(TOOLS, &steps(&[], &["@require(@len > 0)", "@goal(@len == 2)", "@near(@len, 2)"]));
    let [empty, near, met, far] = ["", "a", "ab", "abcde"].map(|input| both.run(input));
    assert_eq!([&empty, &near, &met].map(|ran| ran.verdict()), ["rejected/require", "ok", "goal"]);
    assert!(near.map != far.map && near.map != met.map);
}

#[test]
fn without_an_allocator_data_goes_in_new_pages() {
    let module = TOOLS.replace("\"malloc\"", "\"unknown\"");
    let mut both = Both::new(module, &steps(&[], &["p = @alloc(@input)", "swap(@load8(p + @len - 1), p)"]));
    assert_eq!(both.run("a").results, ["65536", "97"]);
    assert_eq!(both.run(vec![7; 200_000]).results, ["65536", "7"]);
    assert_eq!(both.run("b").results, ["65536", "98"]);
}

#[test]
fn the_initialiser_runs_first_and_once() {
    let module = r#"(module (global (export "order") (mut i32) (i32.const 0)) (start $start)
        (func $note (export "note") (param i32) (result i32)
          (global.set 0 (i32.add (i32.mul (global.get 0) (i32.const 10)) (local.get 0))) (global.get 0))
        (func $start (drop (call $note (i32.const 1))))
        (func (export "_initialize") (drop (call $note (i32.const 2))))
        (func (export "__wasm_call_ctors") (drop (call $note (i32.const 3))))
        (func (export "_start") (drop (call $note (i32.const 4)))))"#;
    let order = |setup: &[&str], call: &[&str]| Both::new(module, &steps(setup, call)).run("").results;
    assert_eq!(order(&["note(5)"], &["note(6)"]), ["1256"]);
    assert_eq!(order(&["note(5)", "__wasm_call_ctors()"], &["note(6)"]), ["1536"]);
    assert_eq!(order(&[], &["_start()", "note(6)"]), ["146"]);
}

#[test]
fn a_libfuzzer_target_gets_its_arguments() {
    let source = r#"
        #include <string.h>
        static int ready;
        __attribute__((export_name("LLVMFuzzerInitialize"))) int init(int *argc, char ***argv) {
            ready = *argc == 1 && !strcmp((*argv)[0], "fuzz") && !(*argv)[1];
            return 0;
        }
        int LLVMFuzzerTestOneInput(const char *data, int size) { return ready * 1000 + size * 100 + (size ? data[size - 1] : 0); }"#;
    let folder = Scratch::default();
    let module = std::fs::read(compile_c(&folder, "target", source, WasmKind::LibFuzzer, &[])).unwrap();
    let mut both = Both::new(module, &steps(&[], &[]));
    assert_eq!([both.run([9, 7]).results, both.run([]).results], [["1207"], ["1000"]]);
}

#[test]
fn a_harness_file_is_read_back_and_its_errors_have_a_place() {
    let folder = Scratch::default();
    folder.write("sub/tools.wat", TOOLS);
    let text = "\u{feff}module = 'tools.wat'\r\ncall = [\r\n  'x = 1',\r\n  'same(x + nxet)',\r\n]\r\n[imports]\r\n'a.b' = -1\r\n'a.c' = 'wasi:fd_write'\r\n";
    let path = folder.write("sub/h.toml", text);
    let mut harness = Harness::read(&path).unwrap();
    assert_eq!(Harness::read(&folder.write("copy.toml", harness.to_toml().unwrap())).unwrap(), harness);
    harness.imports.clear();
    let error = WasmTarget::open(&harness, &options(Engine::Wasmi)).err().unwrap().to_string();
    assert!(error.contains("h.toml:4:13: ") && error.contains("did you mean `next`?"), "{error}");
    let error = Harness::read(&folder.write("typo.toml", "module = 'x'\n  cal = []")).unwrap_err().to_string();
    assert!(error.ends_with("typo.toml:2:3: there is no key `cal` here: did you mean `call`?"), "{error}");
}

#[test]
fn a_bad_step_is_explained() {
    let deep = "(".repeat(100_000);
    let long = "1+".repeat(100_000) + "1";
    for (step, words) in [
        ("smae(1)", "did you mean `same`?"),
        ("same(1, 2)", "is given 2 argument(s)"),
        ("same(print(1, 2))", "`print` returns nothing"),
        ("a, b = same(1)", "too few"),
        ("same(@inptu)", "did you mean `@input`?"),
        ("@write(1)", "write it as @write(address, data)"),
        ("@input + 1", "data, not a number"),
        ("same(1", "column 7 of a step: expected `,` or `)`"),
        ("same(\"a)", "never closed"),
        ("same(\"\\é\")", "unknown escape"),
        ("same(1) same(2)", "expected an operator"),
        ("same(99999999999999999999)", "fits 64 bits"),
        ("same", "call it as `same(...)`"),
        ("", "expected a number"),
        (&deep, "nests more than 200 deep"),
        (&long, "nests more than 200 deep"),
    ] {
        let error = try_start(TOOLS, &steps(&[], &[step]), &options(Engine::Wasmi)).err().unwrap().to_string();
        assert!(error.contains(words) && error.len() < 600, "{error}");
    }
    let error = try_start(TOOLS, &steps(&["same(@len)"], &["1"]), &options(Engine::Wasmi)).err().unwrap().to_string();
    assert!(error.contains("no input during set-up"), "{error}");
}

#[test]
fn imported_memories_tables_and_globals_are_provided() {
    let module = r#"(module
        (import "env" "base" (global i32)) (import "env" "twice" (func $a (result f32))) (import "env" "memory" (memory 1))
        (import "env" "table" (table 2 funcref)) (import "env" "twice" (func $b (result i64)))
        (data (global.get 0) "*")
        (func (export "f") (result i32 f32 i64 i32) (i32.load8_u (i32.const 9)) (call $a) (call $b) (memory.grow (i32.const 1))))"#;
    let roles = [("env.base", "9"), ("env.twice", "-3")].map(|(key, role)| (key.to_owned(), role.parse().unwrap()));
    let mut both = Both::new(module, &Harness { imports: roles.into(), ..function("f") });
    for _ in 0..2 {
        assert_eq!(both.run("").results, ["42", "-3.0", "-3", "1"]);
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_step_is_refused_or_runs_without_a_finding(
        step in r#"(a = |a, b = )?(same\(|swap\(|@(input|len|i32|cstr|utf16|alloc|load32|table|write|near)\(?|[-+*/%<>=&|,()`"\\ é]|0x|1|1\.5|next){0,9}\){0,2}"#
    ) {
        static BINARY: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| wat::parse_str(TOOLS).unwrap());
        let harness = steps(&[], &[&step]);
        match WasmTarget::of_module(Module::parse(BINARY.clone(), Engine::Wasmi).unwrap(), &harness, &options(Engine::Wasmi)) {
            Ok(_) => prop_assert!(!run(&mut start(&*BINARY, &harness, Engine::Wasmi), "input").outcome.is_finding()),
            Err(error) => prop_assert!(error.to_string().starts_with("column ")),
        }
    }
}
