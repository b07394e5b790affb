//! A bare afl-fuzz.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use test_support::{Afl, Fuzz, Scratch, files_in, module};

use crate::{ENGINES, FAULTS, FIBO, SHIM, choices, replay, tally, text};

fn every_pairing() -> impl Iterator<Item = (Afl, &'static str)> {
    Afl::BOTH.into_iter().flat_map(|afl| ENGINES.map(|engine| (afl, engine)))
}

#[test]
fn the_binary_holds_the_markers_that_afl_wants_and_none_that_mislead_it() {
    let binary = String::from_utf8_lossy(&fs::read(SHIM).unwrap()).into_owned();
    for marker in ["__AFL_SHM_ID\0", "##SIG_AFL_PERSISTENT##\0"] {
        assert!(binary.contains(marker), "{marker}");
    }
    for marker in ["__asan_init", "__lsan_init", "__msan_init", "AFL_DUMP_MAP_SIZE", "##SIG_AFL_DEFER_FORKSRV##"] {
        assert!(!binary.contains(marker), "{marker}");
    }
}

#[test]
fn a_module_full_of_state_is_stable() {
    let folder = Scratch::default();
    let tally = tally(&folder);
    for (afl, engine) in every_pairing() {
        let fuzz = Fuzz::new(afl).input("aG1").option("-t", "1000").execs(20_000);
        let campaign = fuzz.run(SHIM, &[text(&tally), "--engine", engine]);
        assert_eq!(campaign.stat("stability"), 100.0, "{afl:?}, {engine}");
        assert!(campaign.queue().len() > 10 && campaign.crashes().is_empty(), "{afl:?}, {engine}");
    }
}

#[test]
fn each_crash_has_the_signal_of_its_native_twin() {
    for (afl, engine) in every_pairing() {
        let fuzz = Fuzz::new(afl).input([0; 4]).option("-t", "1000").execs(1500);
        let campaign = fuzz.run(SHIM, &[FAULTS, "crash", "--engine", engine]);
        let crashes = campaign.crashes();
        let signals = crashes.iter().map(|crash| &text(crash).split_once("sig:").unwrap().1[..2]);
        let found: BTreeSet<_> = choices(&crashes).into_iter().zip(signals).collect();
        assert_eq!(found, [(1, "11"), (2, "04"), (3, "08"), (4, "11")].into());
        assert_eq!(campaign.stat("stability"), 100.0);

        // By name: integer, out-of-bounds, stack-exhausted, unreachable.
        assert_eq!(choices(&files_in(campaign.path("shim/crashes"))), [3, 1, 4, 2]);
    }
}

#[test]
fn a_hang_is_filed_as_one_and_fuzzing_goes_on() {
    // AFL++'s clock ends the run, or the shim's own does.
    for timeout in ["600000", "20"] {
        for (afl, engine) in every_pairing() {
            let fuzz = Fuzz::new(afl).input([0; 4]).option("-t", "100").env("AFL_HANG_TMOUT", "300");
            let campaign = fuzz.execs(120).run(SHIM, &[FAULTS, "hang", "--engine", engine, "--timeout", timeout]);
            assert_eq!(BTreeSet::from_iter(choices(&campaign.hangs())), [1].into(), "{afl:?}, {engine}");
            assert!(campaign.crashes().is_empty() && campaign.stat("execs_done") >= 120.0);
        }
    }
}

#[test]
fn the_environment_alone_is_enough_to_exhaust_fibos_stack() {
    for (afl, engine) in every_pairing() {
        let campaign = Fuzz::new(afl)
            .input(10_u64.to_le_bytes())
            .env("WASM_OR_WAT_FILE", FIBO)
            .env("TARGET_FUNCTION", "naive")
            .env("SHIM_ENGINE", engine)
            .option("-t", "100")
            .execs(20_000)
            .until_crash()
            .run(SHIM, &[]);
        let replayed = replay(&[FIBO, "naive", "--engine", engine], &campaign.crashes()[0]);
        assert_eq!(replayed[0]["kind"], "stack-exhausted");
    }
}

#[test]
fn the_cause_of_a_failed_start_can_be_found() {
    let folder = Scratch::default();
    let bad_start = r#"(module (func $start unreachable) (start $start) (func (export "f") (param i32)))"#;
    let bad_start = folder.write("bad-start.wat", bad_start);
    let cases: [(&[&str], &str); 5] = [
        (&["absent.wasm"], "absent.wasm"),
        (&[FIBO, "naiv"], "naive"),
        (&[text(&bad_start), "f"], "unreachable"),
        (&[FIBO, "naive", "--engine", "v8"], "v8"),
        (&[FIBO, "naive", "--no-such-flag"], "--no-such-flag"),
    ];
    for afl in Afl::BOTH {
        for (arguments, cause) in cases {
            let mut campaign = Fuzz::new(afl).input([0; 4]).execs(100).start(SHIM, arguments);
            assert_eq!(campaign.wait().code(), Some(1), "{arguments:?}");
            let stored = fs::read_to_string(campaign.path("shim/errors.txt")).unwrap();
            assert!(stored.contains(cause), "{stored}");
            assert!(campaign.log().contains(&stored), "{}", campaign.log());
            assert!(campaign.crashes().is_empty() && campaign.hangs().is_empty());
        }
    }
}

/// `-t 20` leaves 200 ms for the hello, and compiling takes many seconds.
fn start_a_large_module_with_an_empty_cache(afl: Afl) {
    let folder = Scratch::default();
    let arguments = r#"["--skip-system-fonts", "--resources-dir", ".", "-", "-c"]"#;
    let harness = format!("module = {:?}\n[wasi]\nargs = {arguments}\n", module("usvg"));
    let harness = folder.write("usvg.toml", harness);
    let campaign = Fuzz::new(afl)
        .input(r#"<svg xmlns="http://www.w3.org/2000/svg"><rect width="1" height="2"/></svg>"#)
        .env("XDG_CACHE_HOME", folder.join("cache"))
        .option("-t", "20")
        .execs(1000)
        .run(SHIM, &[text(&harness)]);
    assert!(campaign.queue().len() > 5);
}

#[test]
fn a_large_module_starts_under_a_short_timeout() {
    start_a_large_module_with_an_empty_cache(Afl::Latest);
}

/// The old hello needs the map's size, so reading the module races the clock on a busy machine.
#[test]
#[ignore = "accept"]
fn a_large_module_starts_under_a_short_timeout_with_the_old_hello() {
    start_a_large_module_with_an_empty_cache(Afl::Debian);
}

#[test]
#[ignore = "accept"]
fn resident_memory_stays_flat_over_ten_million_inputs() {
    let folder = Scratch::default();
    let fuzz = Fuzz::new(Afl::Latest).input("aG1").option("-t", "1000").execs(10_000_000);
    let mut campaign = fuzz.give_up_after(Duration::from_secs(3600)).start(SHIM, &[text(&tally(&folder))]);
    let mut samples = Vec::new();
    while campaign.is_running() {
        samples.extend(campaign.target_pid().and_then(resident_kib));
        std::thread::sleep(Duration::from_millis(500));
    }
    campaign.finish();
    assert!(campaign.stat("execs_done") >= 1e7);

    let (early, late) = samples.split_at(samples.len() / 10);
    let [early, late] = [early, late].map(|samples| *samples.iter().max().unwrap());
    println!("resident: {early} KiB in the first tenth, at most {late} KiB after it");
    // AFL++'s input segment, of 1 MiB, becomes resident as inputs grow.
    assert!(late <= early + 1536);
}

fn resident_kib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}
