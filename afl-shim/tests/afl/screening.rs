//! Screening, by itself and inside afl-fuzz.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use screening::{Search, SearchLimits};
use shim_target::{Outcome, SeenCoverage, Target};
use test_support::{Afl, Campaign, Fuzz, Scratch, WasmKind, command, compile_c, succeed, wait_until};
use wasm_harness::{Harness, Options};
use wasm_runtime::{FIRST_EDGE_BYTE, WasmTarget};

use crate::{FAULTS, SHIM, replay, tally, text};

const SEED: &str = "abcdefghijklmnopqrstuvwxyz";

fn locks(folder: &Scratch) -> PathBuf {
    compile_c(folder, "locks", include_str!("modules/locks.c"), WasmKind::LibFuzzer, &[])
}

fn open(module: impl AsRef<Path>, function: Option<&str>) -> WasmTarget {
    let harness = Harness { function: function.map(str::to_owned), ..Harness::of_module(module.as_ref()) };
    WasmTarget::open(&harness, &Options { timeout_ms: 100, ..Options::default() }).unwrap()
}

/// What is handed over within `mutants`, and how each of those ends.
fn screen(target: WasmTarget, seed: &[u8], mutants: u64) -> Vec<(Vec<u8>, Outcome)> {
    wasm_runtime::with_large_stack(|| {
        let mut judge = target.duplicate().unwrap();
        let (out, limits) =
            (Scratch::default(), SearchLimits { longest_input: 64, timeout: Duration::from_millis(100) });
        let mut search = Search::new(Box::new(target), 1, limits, &out.join("default"));
        search.learn(seed).unwrap();
        while search.screened() < mutants {
            search.run_until(Instant::now() + Duration::from_micros(100)).unwrap();
        }
        let mut map = vec![0; judge.map_size()];
        std::iter::from_fn(|| search.take_find())
            .map(|find| (find.clone(), judge.run(&find, &mut map).unwrap()))
            .collect()
    })
}

#[test]
fn operands_open_what_blind_mutation_would_not() {
    let folder = Scratch::default();
    let finds = screen(open(locks(&folder), None), SEED.as_bytes(), 50_000);
    let crashes: Vec<_> = finds.iter().filter(|(_, outcome)| outcome.is_finding()).collect();
    assert!(crashes[0].0.starts_with(b"\x57\x7e\xed\x5e\xde\xc0\xad\x1b\x0a\x7b\x3c\x91open sesame"), "{crashes:?}");
    assert!(finds.len() < 100 && finds.iter().all(|(find, _)| find.len() <= 64));
}

#[test]
fn each_kind_of_crash_is_handed_over_with_its_arguments_whole() {
    let finds = screen(open(FAULTS, Some("crash")), &[0], 300);
    let mut kinds: Vec<_> = finds.iter().filter_map(|(_, outcome)| outcome.kind()).collect();
    kinds.sort_unstable();
    // On a busy machine, a run that the screener's short limit has cut off is handed over too.
    assert!(kinds.len() < 16, "{kinds:?}");
    kinds.dedup();
    assert_eq!(kinds, ["integer", "out-of-bounds", "stack-exhausted", "unreachable"]);
    assert!(finds.iter().all(|(find, _)| find.len() == 4));
}

#[test]
fn a_hang_is_handed_over_but_not_every_time() {
    let finds = screen(open(FAULTS, Some("hang")), &[0], 400);
    let hangs = finds.iter().filter(|(_, outcome)| *outcome == Outcome::Hang).count();
    assert!((1..12).contains(&hangs), "{hangs}");
}

#[test]
fn the_quick_check_agrees_with_the_whole_map() {
    let folder = Scratch::default();
    let mut target = open(tally(&folder), None);
    let size = target.map_size();
    for input in ["", "a", "aG1", "GGGGGGGGG1111aaaa"] {
        let mut whole = vec![0; size];
        target.run(input.as_bytes(), &mut whole).unwrap();
        let edges_hit = target.edges_hit(&whole);
        let breadth = vec![SeenCoverage::breadth_of(edges_hit); size];
        let seen = SeenCoverage { least: whole.clone(), most: whole.clone(), breadth, minds_breadth: true };
        let mut is_new_to = |seen: &SeenCoverage| {
            let mut map = vec![0; size];
            let is_new =
                target.run_screened(input.as_bytes(), seen, &mut map).unwrap() != shim_target::Screened::Ordinary;
            assert_eq!(map, if is_new { whole.clone() } else { vec![0; size] });
            is_new
        };
        assert!(!is_new_to(&seen));
        for (byte, &count) in whole.iter().enumerate() {
            let changed = |change: &dyn Fn(&mut SeenCoverage)| {
                let mut seen = seen.clone();
                change(&mut seen);
                seen
            };
            let (is_hit, is_edge) = (count != 0, byte >= FIRST_EDGE_BYTE);
            assert_eq!(is_new_to(&changed(&|seen| seen.most[byte] = count.saturating_sub(1))), is_hit);
            assert_eq!(is_new_to(&changed(&|seen| seen.least[byte] += 1)), is_hit);
            let narrower = changed(&|seen| seen.breadth[byte] -= 1);
            assert_eq!(is_new_to(&narrower), is_hit && is_edge);
            assert!(!is_new_to(&SeenCoverage { minds_breadth: false, ..narrower }));
        }
    }
}

/// A bare afl-fuzz with the mutator that `afl-shim env` names.
fn screened(afl: Afl, module: &Path) -> Fuzz {
    let exports = succeed(command(SHIM).arg("env").arg(module));
    let library = exports.lines().find_map(|line| line.strip_prefix("export AFL_CUSTOM_MUTATOR_LIBRARY=")).unwrap();
    Fuzz::new(afl).input(SEED).option("-t", "1000").env("AFL_CUSTOM_MUTATOR_LIBRARY", library.trim_matches('\''))
}

fn screened_count(campaign: &Campaign) -> u64 {
    fs::read_to_string(campaign.path("shim/screened")).map_or(0, |count| count.parse().unwrap())
}

#[test]
fn a_bare_afl_fuzz_of_either_version_files_what_the_screener_finds() {
    let folder = Scratch::default();
    let module = locks(&folder);
    for afl in Afl::BOTH {
        let fuzz = screened(afl, &module).option("-G", "40").env("AFL_NO_AUTODICT", "1").until_crash();
        let campaign = fuzz.execs(2_000_000).run(SHIM, &[text(&module)]);
        let crash = &campaign.crashes()[0];
        assert!(text(crash).contains("op:screen"), "{afl:?}: {crash:?}");
        assert_eq!(replay(&[text(&module)], crash)[0]["kind"], "unreachable");
        assert_eq!(campaign.stat("stability"), 100.0);
        assert!(campaign.queue().iter().all(|entry| fs::read(entry).unwrap().len() <= 40));
    }
}

#[test]
fn a_dead_screener_is_started_again_and_none_outlives_afl_fuzz() {
    let folder = Scratch::default();
    let module = tally(&folder);
    let screener = || {
        let is_ours = |process: &PathBuf| {
            let holds = |file: &str, words: &str| {
                String::from_utf8_lossy(&fs::read(process.join(file)).unwrap_or_default()).contains(words)
            };
            holds("cmdline", text(&module)) && holds("environ", "__SHIM_SCREENER=")
        };
        let found = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).find(is_ours);
        found.map(|process| text(&process).trim_start_matches("/proc/").to_owned())
    };
    let campaign = screened(Afl::Latest, &module).start(SHIM, &[text(&module)]);
    wait_until("inputs are screened", || screened_count(&campaign) > 0);
    let first = screener().unwrap();
    succeed(command("sh").args(["-c", &format!("kill -KILL {first}")]));
    wait_until("there is another screener", || screener().is_some_and(|second| second != first));
    let count = screened_count(&campaign);
    wait_until("it counts on", || screened_count(&campaign) > count);
    assert!(campaign.crashes().is_empty());
    drop(campaign);
    wait_until("it has ended", || screener().is_none());
}

/// A bare afl-fuzz on a module whose libFuzzer entry point has this body.
fn start_on(folder: &Scratch, body: &str) -> Campaign {
    let entry = "int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)";
    let source = format!("#include <stdlib.h>\n{entry} {{ {body} return 0; }}");
    let module = compile_c(folder, "body", &source, WasmKind::LibFuzzer, &[]);
    screened(Afl::Latest, &module).start(SHIM, &[text(&module)])
}

/// The first file that appears in `folder`, within so many screened inputs.
fn first_saved(campaign: &Campaign, folder: &Path, most_screened: u64) -> PathBuf {
    let first = || Some(fs::read_dir(folder).ok()?.next()?.unwrap().path());
    wait_until("an input is saved", || first().is_some() || screened_count(campaign) > most_screened);
    first().unwrap()
}

#[test]
fn an_overflow_on_no_new_path_is_saved_by_the_screener() {
    let folder = Scratch::default();
    let campaign = start_on(&folder, "volatile char *p = malloc(200); p[data[0]] = 1; free((void *)p);");
    let saved = first_saved(&campaign, &campaign.out().join("sanitizer/crashes"), 1_000_000);
    assert!(text(&saved).contains("/heap-overflow-") && fs::read(&saved).unwrap()[0] >= 200, "{saved:?}");
}

#[test]
fn a_length_far_beyond_the_seeds_is_reached() {
    let folder = Scratch::default();
    let campaign = start_on(&folder, "if (size == 70001) abort();");
    let saved = first_saved(&campaign, &campaign.path("shim/crashes"), 1_000_000);
    assert_eq!(fs::read(saved).unwrap().len(), 70_001);
}
