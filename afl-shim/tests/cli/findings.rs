//! Exit status 0 means that nothing was found: no finding is missed, lost or merged.

use std::path::Path;

use serde_json::{Value, json};
use test_support::{ServerProcess, WasmKind, compile_c};

use crate::programs::text;
use crate::user::{AFL_SHIM, User};

/// Makes `m.wasm` from `code`, in which `FUZZ` starts the entry point.
fn build(user: &User, code: &str, flags: &[&str]) {
    let prelude = "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\
                   #define FUZZ int LLVMFuzzerTestOneInput(const unsigned char *d, size_t n)\n\
                   #define APART __attribute__((noinline))\nvolatile int sink;\n";
    compile_c(user, "m", &format!("{prelude}{code}"), WasmKind::LibFuzzer, &[&["-O2", "-w"], flags].concat());
}

fn with_module(code: &str, seeds: &[&str]) -> User {
    let user = User::new();
    build(&user, code, &[]);
    seeds.iter().for_each(|seed| _ = user.write(&format!("seeds/{seed}"), seed));
    user
}

fn triage(user: &User) -> Vec<Value> {
    user.types("afl-shim triage out --json").exits(1).json()
}

const REPLAY: &str = "afl-shim fuzz m.wasm -i seeds -V 0";
const OVERFLOW: &str = "FUZZ { volatile char *p = malloc(8); if (n && d[0] == 'B') p[8] = 1; free(p); return 0; }";

#[test]
fn run_checks_memory_unless_told_not_to() {
    let user = with_module(OVERFLOW, &["B"]);
    user.types("afl-shim run m.wasm -i seeds").exits(1).shows("heap-overflow");
    user.types("afl-shim run m.wasm -i seeds --no-sanitize").exits(0);
    user.types("SHIM_NO_SANITIZE=1 afl-shim run m.wasm -i seeds").exits(0);
}

#[test]
fn a_seed_that_fails_a_check_is_a_finding_and_checking_goes_on() {
    let code = "FUZZ { volatile char *p = malloc(8); if (n && d[0] == 'B') p[8] = 1;
                       free(p); if (n && d[0] < ' ') sink = p[0]; return 0; }";
    let user = with_module(code, &["B"]);
    let screen = user.types("afl-shim fuzz m.wasm -i seeds -- -s 1 -E 3000").exits(1);
    screen.shows("heap-overflow").shows("use-after-free").shows("2 distinct findings");
    let status = user.status("out");
    assert_eq!((&status["checks"], &status["findings"]), (&json!(["heap", "stack", "null", "frame"]), &json!(2)));

    // Triage's reproducers, as the seeds of a regression run.
    assert_eq!(triage(&user).len(), 2);
    user.types("afl-shim fuzz m.wasm -i out/triage -i seeds -o again -V 0").exits(1).shows("heap-overflow");
    assert_eq!(user.status("again")["execs"], 0);
}

#[test]
fn an_overflow_on_every_input_hides_no_abort() {
    let code = "FUZZ { volatile char *p = malloc(n); p[n] = 0; if (n && d[0] == 'A') abort(); return 0; }";
    let user = with_module(code, &["A", "x"]);
    user.types(REPLAY).exits(1);
    let findings = triage(&user);
    let abort = findings.iter().find(|finding| finding["kind"] == "unreachable").unwrap();
    assert_eq!(findings.len(), 2);
    assert!(text(&abort["sanitizer"]).starts_with("heap-overflow"), "{abort}");
}

#[test]
fn a_check_that_fails_during_set_up_is_a_finding() {
    let code = "__attribute__((constructor)) void start(void) { volatile char *p = malloc(8); p[8] = 1; }
                FUZZ { return 0; }";
    with_module(code, &["x"]).types(REPLAY).exits(1).shows("heap-overflow").shows("during set-up");
}

#[test]
fn an_input_that_never_ends_under_the_checks_is_named_as_unchecked() {
    // Only red zones put two blocks this far apart.
    let code =
        "FUZZ { char *volatile a = malloc(8), *volatile b = malloc(8); while (n && b - a > 64) sink++; return 0; }";
    let user = with_module(code, &["x"]);
    let screen = user.types(&format!("{REPLAY} --timeout 100")).exits(0).shows("1 input is unchecked");
    user.types(screen.replays()[0]).exits(0).shows("unchecked: under the memory checks");
}

#[test]
fn a_finding_that_this_build_cannot_check_is_not_fixed() {
    let user = with_module(OVERFLOW, &["B", "x"]);
    user.types(REPLAY).exits(1);
    user.types(&format!("{REPLAY} --no-sanitize")).exits(1).shows("1 cannot be checked");
    let finding = &triage(&user)[0];
    assert_eq!([&finding["state"], &finding["kind"]], ["unchecked", "heap-overflow"]);
    assert_eq!((&user.status("out")["findings"], &user.status("out")["checks"]), (&json!(1), &json!([])));

    user.types(REPLAY).exits(1);
    assert_eq!(triage(&user)[0]["state"], "confirmed");
    build(&user, &OVERFLOW.replace("p[8]", "p[7]"), &[]);
    user.types(REPLAY).exits(0);
    user.types(&format!("{REPLAY} --no-sanitize")).exits(0);
}

#[test]
fn an_exit_status_is_not_fixed_by_leaving_the_flag_out() {
    let user = with_module("FUZZ { if (n && d[0] == 'E') exit(3); return 0; }", &["E", "x"]);
    user.types(&format!("{REPLAY} --exit-is-crash")).exits(1);
    user.types(REPLAY).exits(1).shows("unchecked");
}

#[test]
fn a_replay_command_runs_the_new_build() {
    let user = with_module("FUZZ { if (n && d[0] == 'A') abort(); return 0; }", &["A"]);
    user.types(REPLAY).exits(1);
    let replay = text(&triage(&user)[0]["replay"]).to_owned();
    user.types(&replay).exits(1);
    build(&user, "FUZZ { return 0; }", &[]);
    user.types(&replay).exits(0);
}

#[test]
fn the_summary_status_and_triage_count_the_same_bugs() {
    let code = r#"APART _Noreturn void die(const char *m) { fputs(m, stderr); abort(); }
        APART void check(int ok) { if (!ok) die("bad\n"); }
        APART void header(const unsigned char *d) { check(d[1] != '1'); sink = 2; }
        APART void trailer(const unsigned char *d) { check(d[1] != '2'); sink = 3; }
        FUZZ { if (n < 2) return 0;
               assert(d[0] != 'A'); sink = 1; assert(d[0] != 'B');
               if (d[0] == 'H') header(d);
               if (d[0] == 'T') trailer(d);
               if (d[0] == 'M') memcpy((char *)(d[1] == '0' ? -16 : -15), d, n);
               return 0; }"#;
    let seeds = ["Ax", "Ay", "Bx", "H1", "T2", "M0.................", "M1.................", "M1...............xyz"];
    for flags in [&[][..], &["-g"], &["-s"]] {
        let user = with_module(code, &seeds);
        build(&user, code, flags);
        let screen = user.types(REPLAY).exits(1).shows("5 distinct findings");
        let findings = triage(&user);
        assert_eq!((screen.replays().len(), findings.len()), (5, 5), "{flags:?}");
        user.types("rm -r out/triage").exits(0);
        assert_eq!(user.status("out")["findings"], 5);
    }
}

#[test]
fn a_stack_starts_in_the_users_code_and_a_hang_says_where_it_spins() {
    let code = "APART int next(int x) { for (int i = 0; i < 300; i++) sink += i; return x; }
        APART void wait_for_pears(void) { while (next(1)) {} }
        APART void weigh(const unsigned char *d) { assert(d[0] != 'A'); }
        FUZZ { if (!n) return 0; weigh(d); if (d[0] == 'H') wait_for_pears();
               if (d[0] == 'I') for (;;) sink++;
               if (d[0] == 'J') for (;;) sink--;
               return 0; }";
    let user = with_module(code, &["H", "Hx", "I", "J"]);
    build(&user, code, &["-g"]);
    let [abort, hang] = &user.runs("m.wasm --timeout 100", &["A", "H"])[..] else { unreachable!() };
    assert_eq!([&abort["stack"][0]["name"], &abort["called"]], ["weigh", "__assert_fail"]);
    assert!(abort["stack"][0]["line"].is_u64() && text(&abort["message"]).contains("d[0] != 'A'"), "{abort}");
    assert!(text(&hang["message"]).contains("in a loop in wait_for_pears"), "{hang}");
    assert!(hang["stack"].as_array().unwrap().iter().any(|frame| frame["name"] == "wait_for_pears"));
    user.types(&format!("{REPLAY} --timeout 100")).exits(1).shows("4 hangs, 3 distinct findings");
}

#[test]
fn the_empty_input_is_tried() {
    with_module("FUZZ { sink = 1000 / n; return 0; }", &["x"]).types(REPLAY).exits(1).shows("division by zero");
}

#[test]
fn a_seed_that_runs_clean_is_searched_for_when_all_made_up_ones_trap() {
    let code = r#"FUZZ { assert(n >= 300); assert(!memcmp(d, "PEAR", 4)); assert(d[4] == 7); return 0; }"#;
    let user = with_module(code, &[]);
    user.types("afl-shim fuzz m.wasm -- -s 1 -E 100").exits(1).lacks("cannot start");
    assert!(user.contents("out/seeds/*")[0].starts_with(b"PEAR\x07"));
}

#[test]
fn until_finding_does_not_stop_for_an_input_that_runs_clean() {
    let user = with_module("FUZZ { return 0; }", &["x"]);
    user.types(REPLAY).exits(0);
    user.write("out/default/crashes/id:000000", "harmless");
    user.types("afl-shim fuzz m.wasm --until-finding --no-screening -- -s 1 -E 20000")
        .exits(0)
        .shows("Not counted: 1 input");
    assert!(user.status("out")["execs"].as_u64() >= Some(20_000));
}

#[test]
fn the_summary_names_the_stubs_that_were_called() {
    let code = r#"__attribute__((import_module("env"), import_name("notify"))) void notify(void);
                  FUZZ { if (n && d[0] == 'N') notify(); return 0; }"#;
    with_module(code, &["N"]).types(REPLAY).exits(0).shows("only return 0: env.notify");
}

#[test]
fn large_files_and_linked_folders_stop_nothing_and_hide_nothing() {
    let user = with_module("FUZZ { if (n && d[n - 1] == 'A') abort(); return 0; }", &[]);
    user.write("seeds/long", [vec![0; 2_000_000], vec![b'A']].concat());
    user.write("elsewhere/short", "A");
    user.types("truncate --size 70M seeds/huge && ln -s ../elsewhere seeds/linked && ln -s .. seeds/up").exits(0);
    let screen = user.types("afl-shim run m.wasm -i seeds").exits(2).shows("huge is larger than 64 MiB");
    screen.shows("seeds/long: crash").shows("seeds/linked/short: crash");
    user.types("rm seeds/up").exits(0);
    user.types(REPLAY).exits(1).shows("2 crashes").shows("only the first 1 MiB of seeds/huge");
}

fn serve(user: &User, flags: &[&str]) -> ServerProcess {
    let (binary, module) = (Path::new(AFL_SHIM).with_file_name("wasm-server"), user.join("m.wasm"));
    ServerProcess::start(binary, user.join("s").to_str().unwrap(), &[&[module.to_str().unwrap()], flags].concat())
}

#[test]
fn a_servers_checks_find_bugs_and_its_campaign_needs_no_server_afterwards() {
    let code = "FUZZ { if (n < 2) return 0; volatile char *p = malloc(200); p[d[0]] = 1; free(p); return 0; }";
    let user = with_module(code, &["xx"]);
    let server = serve(&user, &[]);
    let screen = user.types("afl-shim fuzz --server s -i seeds --until-finding -- -s 1 -E 100000");
    user.types(screen.exits(1).shows("heap-overflow").replays()[0]).exits(1).shows("heap-overflow");
    drop(server);
    let finding = &triage(&user)[0];
    assert_eq!([&finding["state"], &finding["other_engine"]["agreement"]], ["confirmed", "same"]);
    user.types("afl-shim cov out").exits(0).shows("LLVMFuzzerTestOneInput");

    let _server = serve(&user, &["--no-sanitize"]);
    user.types("afl-shim fuzz --server s -V 0").exits(1).shows("with a new build or new options").shows("unchecked");
}

#[test]
fn afl_fuzz_does_not_write_length_fields_into_the_screeners_finds() {
    let user = with_module("FUZZ { return 0; }", &["x"]);
    user.types("afl-shim fuzz m.wasm -i seeds -- -E 10").exits(0);
    user.types("cat out/logs/default.log").shows("FrameShift status: disabled");
}

#[test]
fn a_campaign_through_a_server_is_screened_there() {
    let user = with_module("FUZZ { if (n == 70001) abort(); return 0; }", &["x"]);
    let _server = serve(&user, &[]);
    user.types("afl-shim fuzz --server s -i seeds --until-finding -- -s 1 -E 20000").exits(1).shows("crash");
    assert_eq!(user.contents("out/default/shim/crashes/*")[0].len(), 70_001);
    assert!(user.status("out")["screened"].as_u64() > Some(0));
}

/// With so much code that is never called that the module is compiled in parts.
fn with_large_module(code: &str, seeds: &[&str]) -> User {
    let ballast = (0..40)
        .map(|index| format!("__attribute__((used)) void f{index}(volatile int *p) {{ A(A(A(A(*p = {index};)))) }}\n"));
    let user = with_module(&format!("#define A(x) x x x x x x x x x\n{}{code}", String::from_iter(ballast)), seeds);
    assert!(
        user.join("m.wasm").metadata().unwrap().len() as usize > wasm_harness::Options::default().most_code_at_once
    );
    user
}

#[test]
fn a_large_module_has_its_seeds_checked_and_its_crashes_found() {
    let code = "__attribute__((noinline)) void deep(const char *d) { if (!memcmp(d, \"open sesame\", 11)) abort(); }
        FUZZ { volatile char *p = malloc(8); if (n == 1) p[d[0] - '0'] = 1; free(p); if (n > 11) deep(d); return 0; }";
    let user = with_large_module(code, &["8", "a long enough seed"]);
    user.types(REPLAY).exits(1).shows("heap-overflow");
    user.types("rm -r out seeds/0; afl-shim fuzz m.wasm -i seeds --no-sanitize --until-finding -- -s 1 -E 200000")
        .exits(1);
    assert_eq!(triage(&user)[0]["state"], "confirmed");
}

#[test]
fn a_campaign_that_loses_its_server_still_prints_what_it_found() {
    let user = with_module("FUZZ { if (n && d[0] == 'A') abort(); return 0; }", &["A", "x"]);
    let server = serve(&user, &[]);
    let job = user.starts("afl-shim fuzz --server s -i seeds");
    user.waits_for_fuzzer("out/default", None);
    drop(server);
    job.finish().exits(2).shows("lost the server").shows("crash (unreachable)");
}
