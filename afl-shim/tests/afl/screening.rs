//! Screening, by itself and inside afl-fuzz.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use screening::{Order, Search, SearchLimits, Searcher};
use shim_target::{Outcome, Screened, SeenCoverage, Target};
use test_support::{Afl, Campaign, Fuzz, Scratch, WasmKind, command, compile_c, files_in, succeed, wait_until};
use wasm_harness::{Harness, Options};
use wasm_runtime::{FIRST_EDGE_BYTE, WasmTarget};

use crate::{FAULTS, SHIM, replay, tally, text};

const SEED: &str = "abcdefghijklmnopqrstuvwxyz";

fn locks(folder: &Scratch) -> PathBuf {
    compile_c(folder, "locks", include_str!("modules/locks.c"), WasmKind::LibFuzzer, &[])
}

/// One function of `obstacles.c`, as a libFuzzer harness.
fn obstacle(name: &str) -> WasmTarget {
    let (folder, flag) = (Scratch::default(), format!("-DOBSTACLE={name}"));
    open(compile_c(&folder, name, include_str!("modules/obstacles.c"), WasmKind::LibFuzzer, &[&flag]), None)
}

fn open(module: impl AsRef<Path>, function: Option<&str>) -> WasmTarget {
    let harness = Harness { function: function.map(str::to_owned), ..Harness::of_module(module.as_ref()) };
    WasmTarget::open(&harness, &Options { timeout_ms: 100, ..Options::default() }).unwrap()
}

type Finds = Vec<(Vec<u8>, Outcome)>;

/// What is handed over within `mutants`, and how each of those ends.
fn screen(target: WasmTarget, seed: &[u8], mutants: u64) -> Finds {
    screen_until(target, seed, mutants, |_| false)
}

fn screen_until(target: WasmTarget, seed: &[u8], most_mutants: u64, is_enough: impl Fn(&Finds) -> bool) -> Finds {
    wasm_runtime::with_large_stack(|| {
        let mut judge = target.duplicate().unwrap();
        let limits = SearchLimits { longest_input: 64, timeout: Duration::from_millis(100) };
        let mut search = Search::start(Box::new(target), 1, limits).unwrap();
        search.obey(Order::Learn(seed.to_vec())).unwrap();
        let (mut finds, mut map) = (Vec::new(), vec![0; judge.map_size()]);
        while search.screened() < most_mutants && !is_enough(&finds) {
            let new = search.obey(Order::Run(Duration::from_micros(100))).unwrap().finds.into_iter();
            finds.extend(new.map(|find| (find.input.clone(), judge.run(&find.input, &mut map).unwrap())));
        }
        finds
    })
}

fn crash_sites(finds: &Finds) -> usize {
    let sites =
        finds.iter().filter_map(|find| if let Outcome::Crash(crash) = &find.1 { Some(crash.site) } else { None });
    sites.collect::<HashSet<_>>().len()
}

#[test]
fn each_kind_of_loop_is_cut_off_at_its_turns_and_only_when_screened() {
    let folder = Scratch::default();
    for branch in [
        "(br_if $done (i32.eqz (local.get 0))) (br $again)",
        "(br_if $again (local.get 0))",
        "(br_table $done $again (local.get 0))",
    ] {
        let text = format!(
            r#"(module (func (export "count") (param i32)
                 (block $done (loop $again (local.set 0 (i32.sub (local.get 0) (i32.const 1))) {branch}))))"#
        );
        let mut target = open(folder.write("count.wasm", wat::parse_str(text).unwrap()), Some("count"));
        let size = target.map_size();
        let seen = SeenCoverage { most: vec![u8::MAX; size], most_turns: 1024, ..SeenCoverage::nothing(size) };
        let mut screen = |count: u32| target.run_screened(&count.to_le_bytes(), &seen, &mut vec![0; size]).unwrap();
        assert_eq!(
            [1024, 1025, 0, 1024].map(&mut screen),
            [Screened::Ordinary, Screened::CutOff, Screened::CutOff, Screened::Ordinary]
        );
        assert_eq!(screen(5000), Screened::CutOff);
        assert_eq!(target.run(&5000u32.to_le_bytes(), &mut vec![0; size]).unwrap(), Outcome::Ok);
    }
}

#[test]
fn a_late_crash_and_a_second_hang_are_found_beside_a_known_hang() {
    let hangs = |finds: &Finds| finds.iter().filter(|(_, outcome)| *outcome == Outcome::Hang).count();
    let finds = screen_until(obstacle("loops"), b"aaaa", 500_000, |finds| crash_sites(finds) == 1 && hangs(finds) >= 2);
    assert_eq!((crash_sites(&finds), hangs(&finds)), (1, 2));
}

#[test]
fn a_crash_is_judged_again_only_for_another_caller_or_path_and_now_and_then() {
    let mut target = obstacle("callers");
    let seen = SeenCoverage::nothing(target.map_size());
    let mut is_judged = |input: &[u8]| match target.run_screened(input, &seen, &mut vec![0; seen.most.len()]).unwrap() {
        Screened::KnownCrash => false,
        Screened::Notable(Outcome::Crash(_)) => true,
        other => panic!("{other:?}"),
    };
    assert_eq!((0..100).filter(|_| is_judged(b"\0aa")).count(), 8);
    assert_eq!([b"\0Ba", b"\0aP", b"\0aP", b"\0aa"].map(|input| is_judged(input)), [true, true, false, false]);
}

#[test]
fn a_rare_caller_is_found_behind_a_trap_in_one_input_of_four() {
    assert_eq!(crash_sites(&screen_until(obstacle("callers"), b"aaa", 500_000, |finds| crash_sites(finds) == 2)), 2);
}

/// Whether a search takes to a warmed-up copy.
fn is_filtered(name: &str) -> bool {
    wasm_runtime::with_large_stack(|| {
        let limits = SearchLimits { longest_input: 64, timeout: Duration::from_secs(1) };
        let mut search = Search::start(Box::new(obstacle(name)), 1, limits).unwrap();
        [b"aa", b"Sa"].into_iter().for_each(|seed| _ = search.obey(Order::Learn(seed.to_vec())).unwrap());
        search.obey(Order::Run(Duration::from_millis(20))).unwrap();
        search.filter.is_some()
    })
}

#[test]
fn a_warmed_up_copy_filters_only_if_it_still_sees_what_the_target_does() {
    assert_eq!(["slow_set_up", "only_once"].map(is_filtered), [true, false]);
}

#[test]
fn a_crash_is_found_behind_a_slow_set_up_even_if_only_the_first_call_has_it() {
    for name in ["slow_set_up", "first_call"] {
        assert_eq!(crash_sites(&screen_until(obstacle(name), b"aa", 500_000, |finds| crash_sites(finds) == 1)), 1);
    }
}

#[test]
fn a_crash_that_only_the_warmed_up_copy_has_is_not_reported() {
    let folder = Scratch::default();
    let source = include_str!("modules/obstacles.c");
    let module = compile_c(&folder, "later", source, WasmKind::LibFuzzer, &["-DOBSTACLE=later_call"]);
    let campaign = screened(Afl::Latest, &module).start(SHIM, &[text(&module)]);
    wait_until("many inputs are screened", || screened_count(&campaign) > 50_000);
    assert!(campaign.crashes().is_empty() && files_in(campaign.path("shim/crashes")).is_empty());
}

#[test]
fn a_checksum_is_repaired() {
    let sum = b"some data".iter().fold(0x811c_9dc5u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let seed = [&sum.to_be_bytes()[..], b"some data"].concat();
    assert_eq!(crash_sites(&screen_until(obstacle("checksum"), &seed, 100_000, |finds| crash_sites(finds) == 1)), 1);
}

#[test]
fn a_signature_that_is_compared_a_byte_at_a_time_is_completed() {
    let finds = screen_until(obstacle("signature"), SEED.as_bytes(), 100_000, |finds| crash_sites(finds) == 1);
    assert_eq!(crash_sites(&finds), 1);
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
        let seen =
            SeenCoverage { least: whole.clone(), most: whole.clone(), breadth, minds_breadth: true, most_turns: 0 };
        let mut is_new_to = |seen: &SeenCoverage| {
            let mut map = vec![0; size];
            let is_new = target.run_screened(input.as_bytes(), seen, &mut map).unwrap() != Screened::Ordinary;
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
    let fuzz = Fuzz::new(afl).input(SEED).option("-t", "1000");
    ["AFL_CUSTOM_MUTATOR_LIBRARY", "AFL_FRAMESHIFT_DISABLE"].into_iter().fold(fuzz, |fuzz, name| {
        let value = exports.lines().find_map(|line| line.strip_prefix(&format!("export {name}="))).unwrap();
        fuzz.env(name, value.trim_matches('\''))
    })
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
