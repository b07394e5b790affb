//! `--sanitize`, and the replay of a campaign's queue under it.

use std::fs;

use test_support::{WasmKind, compile_c, files_in};

use crate::programs::{fits, line_of, report, source, text};
use crate::user::User;

const INPUT: [&str; 1] = ["hello, world"];
const STRIPPED: &str = "-Wl,--strip-all";

fn planted_bugs_are_reported_and_no_twin_is(flags: &[&str], engine: &str) {
    let user = User::new();
    let programs = files_in(source("bugs"));
    assert!(programs.len() >= 20);
    let mut wrong = Vec::new();
    for program in programs {
        let code = fs::read_to_string(&program).unwrap();
        let planted = code.lines().next().unwrap().trim_start_matches("// ");
        for (twin, expected) in [("-DPLANTED", planted), ("-DFIXED", "ok")] {
            user.compiles(&program, "program.wasm", &[flags, &[twin]].concat());
            let reported = report(&user.runs(&format!("program.wasm --sanitize --engine {engine}"), &INPUT)[0]);
            // Without names, memcpy is checked a word at a time, and any function may be one like strlen.
            let expected = match expected.split_once(": ") {
                Some(_) if flags.contains(&STRIPPED) && program.ends_with("word_across_end.c") => "ok".to_owned(),
                Some((kind, _)) if flags.contains(&STRIPPED) => format!("{kind}: *"),
                _ => expected.to_owned(),
            };
            if !fits(&reported, &expected) {
                wrong.push(format!("{} {twin}: {reported}", program.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn planted_bugs_at_o0() {
    planted_bugs_are_reported_and_no_twin_is(&["-O0"], "wasmtime");
}

#[test]
fn planted_bugs_at_o2() {
    planted_bugs_are_reported_and_no_twin_is(&["-O2"], "wasmtime");
}

#[test]
fn planted_bugs_on_wasmi_with_bulk_memory_and_the_stack_first() {
    planted_bugs_are_reported_and_no_twin_is(&["-O2", "-mbulk-memory", "-Wl,--stack-first"], "wasmi");
}

#[test]
fn planted_bugs_in_a_stripped_module() {
    planted_bugs_are_reported_and_no_twin_is(&["-O2", STRIPPED], "wasmi");
}

#[test]
fn the_planted_bugs_are_silent_without_it() {
    let user = User::new();
    for name in ["terminator_past_end", "write_after_reuse", "null_field_read", "deep_recursion"] {
        user.compiles(&source(&format!("bugs/{name}.c")), "program.wasm", &[]);
        assert_eq!(report(&user.runs("program.wasm --engine wasmi --no-sanitize", &INPUT)[0]), "ok", "{name}");
    }
}

#[test]
fn a_use_after_free_shows_the_use_the_free_and_the_allocation() {
    let user = User::new();
    user.compiles(&source("shop.c"), "shop.wasm", &["-g"]);
    user.write("receipt", "u");
    for engine in ["wasmtime", "wasmi"] {
        let screen =
            user.types(&format!("afl-shim run shop.wasm --sanitize --engine {engine} --input receipt")).exits(1);
        let markers = ["The use.", "freed\n", "The free.", "allocated\n", "The allocation."];
        let positions = markers.map(|marker| match marker.starts_with("The") {
            true => screen.stdout.find(&format!("shop.c:{}:", line_of("shop.c", marker))),
            false => screen.stdout.find(marker),
        });
        assert!(positions[0].is_some() && positions.is_sorted(), "{}", screen.stdout);
    }
}

/// Every run follows a reset, so a part of the shadow that is not restored would show too.
#[test]
fn lawful_use_of_the_heap_gives_the_same_results_and_no_report() {
    let user = User::new();
    let mut state = 1u32;
    let mut random = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    let inputs: Vec<Vec<u8>> = (0..150).map(|length| (0..length).map(|_| random()).collect()).collect();
    let results = |target| {
        user.runs(target, &inputs).iter().map(|line| (report(line), line["results"].clone())).collect::<Vec<_>>()
    };
    user.compiles(&source("busy_heap.c"), "busy.wasm", &[]);
    let plain = results("busy.wasm");
    assert!(plain.iter().all(|(report, _)| report == "ok"));
    assert_eq!(results("busy.wasm --sanitize"), plain);
    assert_eq!(results("busy.wasm --sanitize --engine wasmi"), plain);
    user.compiles(&source("busy_heap.c"), "stripped.wasm", &[STRIPPED]);
    assert_eq!(results("stripped.wasm --sanitize"), plain);
    // Only by emptying the quarantine does it fit.
    user.compiles(&source("busy_heap.c"), "busy.wasm", &["-msimd128", "-mbulk-memory", "-Wl,--max-memory=41943040"]);
    assert_eq!(results("busy.wasm --sanitize"), results("busy.wasm"));
}

#[test]
fn what_wasi_reads_into_a_block_must_fit() {
    let user = User::new();
    let code = "#include <stdlib.h>\n#include <unistd.h>\nint main(void) { return read(0, malloc(8), 100) < 0; }";
    compile_c(&user, "reader", code, WasmKind::Command, &["-O0"]);
    let lines = user.runs("reader.wasm --sanitize", &["12345678", "123456789"]);
    assert_eq!(report(&lines[0]), "ok");
    assert!(
        fits(&report(&lines[1]), "heap-overflow: write of 9 bytes at *1 byte after a heap block of 8 bytes"),
        "{}",
        lines[1]
    );
}

#[test]
fn a_stack_that_comes_first_may_use_the_null_page() {
    let user = User::new();
    let code = "int LLVMFuzzerTestOneInput(const char *data, int size) {
        char frame[65000 + size * 100]; char *volatile start = frame; *start = 1; return 0; }";
    compile_c(&user, "deep", code, WasmKind::LibFuzzer, &["-Wl,--stack-first"]);
    let lines = user.runs("deep.wasm --sanitize", &["123", "123456789"]);
    assert_eq!([&lines[0]["outcome"], &lines[1]["kind"]], ["ok", "stack-overflow"]);
}

#[test]
fn a_switch_to_another_stack_is_no_overflow() {
    let user = User::new();
    user.write(
        "fibers.wat",
        r#"(module (memory 2) (global $__stack_pointer (mut i32) (i32.const 8192)) (data (i32.const 4000) "data")
        (func $work (local $frame i32)
          (global.set 0 (local.tee $frame (i32.sub (global.get 0) (i32.const 64))))
          (global.set 0 (i32.add (local.get $frame) (i32.const 64))))
        (func (export "on") (param $stack i32) (local $main i32)
          (local.set $main (global.get 0))
          (global.set 0 (i32.sub (local.get $stack) (i32.const 16)))
          (call $work)
          (global.set 0 (local.get $main))))"#,
    );
    for (stack, status) in [(2048, 0), (100_000, 0), (8000, 0), (4048, 1)] {
        user.types(&format!("afl-shim run fibers.wat on {stack} --sanitize=stack")).exits(status);
    }
}

#[test]
fn a_wrong_heap_table_or_check_is_refused() {
    let user = User::new();
    user.compiles(&source("bugs/stale_after_realloc.c"), "stale.wasm", &[STRIPPED]);
    user.write("inputs/text", "text");
    user.write("wrong.toml", "module = 'stale.wasm'\n[heap]\nfree = 'malloc'\n");
    user.types("afl-shim run wrong.toml --sanitize --input inputs").refuses(&["[heap]", "free"]);
    user.types("afl-shim run stale.wasm --sanitize=leaks").exits(2).shows("heap,stack,null");
}

const GATED_OVERFLOW: &str = "#include <stdlib.h>
    int LLVMFuzzerTestOneInput(const char *data, int size) {
        volatile char *volatile block = malloc(4);
        if (size > 0 && data[0] < ' ') block[BEYOND] = 1;
        return 0;
    }";

fn with_gated_overflow(flags: &[&str]) -> User {
    let user = User::new();
    compile_c(&user, "gate", GATED_OVERFLOW, WasmKind::LibFuzzer, flags);
    user.write("seeds/plain", "text");
    user
}

const FUZZ: &str = "afl-shim fuzz gate.wasm -i seeds --no-cmplog";
const BUDGET: &str = "-- -s 1 -E 3000";

#[test]
fn a_campaign_finds_a_silent_bug_by_default_and_forgets_it_once_fixed() {
    let user = with_gated_overflow(&["-DBEYOND=4"]);
    let screen = user.types(&format!("{FUZZ} {BUDGET}")).exits(1).shows("heap-overflow");
    user.types(screen.replays()[0]).exits(1).shows("0 bytes after a heap block of 4 bytes");
    let saved = user.contents("out/s*/crashes/*");
    assert!(!saved.is_empty());
    assert_eq!(user.status("out")["findings"], 1);

    let finding = user.types("afl-shim triage out --json").exits(1).json().remove(0);
    assert_eq!([&finding["kind"], &finding["original"]["agreement"]], ["heap-overflow", "not-applicable"]);
    assert_eq!(finding["other_engine"]["agreement"], "same");
    user.types(text(&finding["replay"])).exits(1).shows("heap-overflow");

    user.types(&format!("{FUZZ} --no-sanitizer-replay {BUDGET}")).exits(1).shows("heap-overflow").shows("unchecked");
    compile_c(&user, "gate", GATED_OVERFLOW, WasmKind::LibFuzzer, &["-DBEYOND=3"]);
    user.types(&format!("{FUZZ} {BUDGET}")).exits(0).shows("memory checks: heap, stack, null, frame");
    assert_eq!(user.contents("out/s*/crashes/*"), saved);
}

#[test]
fn a_campaign_finds_an_overflow_in_a_stripped_module_by_default_and_with_the_flag() {
    let user = with_gated_overflow(&[STRIPPED, "-DBEYOND=4"]);
    user.types(&format!("{FUZZ} -o default {BUDGET}")).exits(1).shows("heap-overflow").lacks("not checked");
    user.types(&format!("{FUZZ} --sanitize {BUDGET}")).exits(1).shows("heap-overflow");
    assert_eq!(user.status("out")["stability"], 100.0);
}

#[test]
fn a_garbage_collected_heap_is_never_checked() {
    let user = User::new();
    for (module, function) in [("gofmt", "format"), ("ananas", "__collect")] {
        let path = test_support::module(module);
        let command = format!("afl-shim run {} --call '{function}()' --sanitize=heap --engine wasmi", path.display());
        user.types(&command).shows("garbage-collected");
    }
}

#[test]
#[ignore = "accept"]
fn it_changes_no_outcome_in_the_corpora_of_the_published_modules() {
    for name in ["llhttp", "sqljs", "brotli", "eslexer", "usvg", "gofmt", "ananas"] {
        let user = User::new();
        let examples = test_support::repository("examples");
        let target = format!("{}/{name}.toml --timeout 10000", examples.display());
        user.types(&format!("afl-shim fuzz {target} -i {}/seeds/{name} -V 20 -- -s 1", examples.display()));
        let reports = |flag| {
            let runs = user.types(&format!("afl-shim run {target} {flag} --input out/default/queue --json")).json();
            runs.iter().map(|run| (run["input"].clone(), report(run))).collect::<Vec<_>>()
        };
        let plain = reports("--no-sanitize");
        assert!(plain.len() > 20, "{name}");
        // These two have real faults that raise no trap: the first reads a token that was never set and the character
        // before its text, and the second recurses without bound.
        let is_known = |text: &str| match name {
            "eslexer" => text.starts_with("null-access") || text.starts_with("frame-overflow: read of 2 bytes"),
            "gofmt" => text.starts_with("stack-overflow"),
            _ => false,
        };
        for (checked, plain) in reports("--sanitize").iter().zip(&plain) {
            assert!(checked == plain || is_known(&checked.1), "{name}: {checked:?} for {plain:?}");
        }
        for file in test_support::files_in(user.join("out/sanitizer/crashes")) {
            assert!(is_known(&file.file_name().unwrap().to_string_lossy()), "{file:?}");
        }
    }
}

#[test]
fn an_allocator_that_is_rewound_leaves_no_red_zones_behind() {
    let user = User::new();
    user.write(
        "bump.wat",
        r#"(module (memory 4) (global $next (mut i32) (i32.const 4096))
        (func $malloc (export "malloc") (param i32) (result i32)
          (global.get $next) (global.set $next (i32.add (global.get $next) (local.get 0))))
        (func (export "f") (param $bytes i32)
          (drop (call $malloc (i32.const 10)))
          (global.set $next (i32.const 4096))
          (memory.fill (call $malloc (i32.const 100000)) (i32.const 1) (local.get $bytes))))"#,
    );
    user.types("afl-shim run bump.wat f 100000 --sanitize=heap").exits(0).lacks("not checked");
    user.types("afl-shim run bump.wat f 100001 --sanitize=heap").exits(1).shows("heap-overflow");
}
