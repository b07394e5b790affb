//! Any history equals a fresh instance.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use shim_target::{Outcome, Target};
use wasm_harness::{Checks, Harness, Options};
use wasm_module::Engine;
use wasm_runtime::WasmTarget;

use crate::support::{Both, ENGINES, Ran, function, options, run, steps, try_start, try_start_imposing, words};

const PAGE: i32 = 1 << 16;
const ENDLESS_COMMAND: i32 = 23;

/// It has `pages` from the start, and `grown` more after set-up.
fn start(options: &Options, pages: i32, grown: i32) -> WasmTarget {
    start_imposing(options, pages, grown, Checks::default())
}

fn start_imposing(options: &Options, pages: i32, grown: i32, checks: Checks) -> WasmTarget {
    let module = include_str!("reset.wat").replace("PAGES", &pages.to_string());
    let harness = steps(&[&format!("setup({grown})")], &["@write(0, @input)", "run(0, @len)"]);
    try_start_imposing(module, &harness, options, checks).unwrap()
}

/// Addresses cluster at the ends of marks, of the memory after set-up, and of pages grown later.
fn input(pages: i32) -> impl Strategy<Value = Vec<u8>> {
    let near = |(unit, step): (i32, i32)| (-300..20).prop_map(move |offset| unit * step + offset);
    let address = prop_oneof![
        4 => (2..pages * 64).prop_flat_map(move |mark| near((mark, 1024))),
        2 => (pages..pages + 3).prop_flat_map(move |page| near((page, PAGE))),
        1 => 2000..70_000,
    ];
    let command = (0..ENDLESS_COMMAND, address, 0..8, prop_oneof![200..300, 1000..9000]);
    prop::collection::vec(command, 0..6).prop_map(|commands| {
        words(&commands.into_iter().flat_map(|(kind, a, b, c)| [kind, a, b, c]).collect::<Vec<_>>())
    })
}

fn observe(target: &mut WasmTarget, input: &[u8]) -> (Ran, [Vec<u8>; 2]) {
    (run(target, input), [0, 1].map(|memory| target.memory(memory).to_vec()))
}

fn check_histories(pages: i32, grown: i32, cases: u32) {
    compare_histories(
        ENGINES.map(|engine| start(&options(engine), pages, grown)),
        || input(pages + grown),
        cases,
        observe,
    );
}

/// Gives the verdicts that were seen.
fn compare_histories<S: Strategy<Value = Vec<u8>>>(
    targets: [WasmTarget; 2],
    input: impl Fn() -> S,
    cases: u32,
    observe: impl Fn(&mut WasmTarget, &[u8]) -> (Ran, [Vec<u8>; 2]),
) -> BTreeSet<String> {
    let (targets, verdicts) = (RefCell::new(targets), RefCell::new(BTreeSet::new()));
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let histories = (prop::collection::vec(input(), 0..8), input());
    let check = |(history, last): (Vec<Vec<u8>>, Vec<u8>)| {
        let observed = targets.borrow_mut().each_mut().map(|target| {
            history.iter().for_each(|input| drop(run(target, input)));
            (observe(target, &last), observe(&mut target.duplicate().unwrap(), &last))
        });
        for (used, fresh) in &observed {
            prop_assert_eq!(&used.0, &fresh.0);
            prop_assert!(used.1 == fresh.1, "memory differs from a fresh instance's");
        }
        prop_assert_eq!(&observed[0].0.0, &observed[1].0.0, "the engines differ");
        verdicts.borrow_mut().insert(observed[0].0.0.verdict());
        Ok(())
    };
    wasm_runtime::with_large_stack(|| TestRunner::new(config).run(&histories, check).unwrap());
    verdicts.into_inner()
}

#[test]
fn any_history_equals_a_fresh_instance() {
    check_histories(2, 1, 600);
}

#[test]
fn so_it_does_in_a_memory_large_enough_for_coarse_marks() {
    check_histories(520, 0, 8);
    check_histories(2, 520, 8);
}

#[test]
fn so_it_does_with_the_sanitizers_code_in_it() {
    // The input lies at address 0.
    let checks = Checks { null: false, ..Checks::ALL };
    compare_histories(ENGINES.map(|engine| start_imposing(&options(engine), 2, 1, checks)), || input(3), 100, observe);
}

#[test]
fn so_it_does_after_any_use_or_misuse_of_a_checked_heap() {
    let harness = Harness {
        heap: toml::from_str("malloc = 'malloc'").unwrap(),
        ..steps(&["@store32(20000, malloc(100))"], &["run(@input, @len)"])
    };
    let targets = ENGINES.map(|engine| {
        try_start(include_str!("reset_heap.wat"), &harness, &Options { sanitize: Checks::ALL, ..options(engine) })
            .unwrap()
    });
    let input = || {
        let command = (prop_oneof![60 => 0..7, 1 => Just(7)], 0..2, prop_oneof![3 => 0..300, 1 => 60_000..140_000]);
        prop::collection::vec(command, 0..8)
            .prop_map(|commands| words(&commands.into_iter().flat_map(<[i32; 3]>::from).collect::<Vec<_>>()))
    };
    let verdicts = compare_histories(targets, input, 200, |target, input| {
        let (ran, [main, mut shadow]) = observe(target, input);
        // The chain of calls lies here, and is written before it is read.
        shadow.drain(PAGE as usize..33 * PAGE as usize);
        (ran, [main, shadow])
    });
    let kinds = ["double-free", "heap-overflow", "null-access", "stack-overflow", "use-after-free"];
    assert!(verdicts.contains("ok"), "{verdicts:?}");
    assert!(kinds.iter().all(|kind| verdicts.contains(&format!("crash/{kind}"))), "{verdicts:?}");
}

#[test]
fn stores_at_constant_distances_from_a_local_are_undone() {
    // The second store of each pair may go by the first one's mark.
    let distances = [-1300, -260, -129, -128, -8, -1, 0, 1, 120, 127, 248, 249, 256, 1100];
    let store = |distance: i32| format!("(i64.store (i32.add (local.get 1) (i32.const {distance})) (i64.const -1))");
    let pairs: Vec<_> =
        distances.iter().flat_map(|&first| distances.map(|second| store(first) + &store(second))).collect();
    let cases =
        (0..).zip(&pairs).map(|(case, pair)| format!("(if (i32.eq (local.get 0) (i32.const {case})) (then {pair}))"));
    let module = format!(
        r#"(module (memory 1) (func (export "f") (param i32 i32) {}
             (if (i32.eq (local.get 0) (i32.const -1)) (then
               (i32.store (i32.sub (local.get 1) (i32.const 4)) (i32.or (local.tee 1 (i32.const 9000)) (i32.const 1)))))))"#,
        cases.collect::<String>()
    );
    let mut both = Both::new(module, &function("f"));
    // Around zero, a mark's address wraps where the store's does not.
    for base in [-1090, -250, -120, 1, 9, 130, 2047, 2048, 2175, 2176] {
        for case in -1..pairs.len() as i32 {
            for target in &mut both.0 {
                run(target, words(&[case, base]));
                run(target, words(&[-2, 0]));
                assert!(target.memory(0) == [0; PAGE as usize], "case {case} at {base}");
            }
        }
    }
}

#[test]
fn a_stack_pointer_that_a_run_left_lowered_is_put_back() {
    let module = r#"(module (memory 1) (global $__stack_pointer (mut i32) (i32.const 4096))
        (func (export "f") (param i32) (result i32)
          (global.get $__stack_pointer)
          (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (local.get 0)))))"#;
    let mut both = Both::new(module, &function("f"));
    for lowered_by in [0, 16, 0, 32, 32] {
        assert_eq!(both.run(words(&[lowered_by])).results, ["4096"]);
    }
}

#[test]
fn a_hang_leaves_nothing_behind() {
    for engine in ENGINES {
        let mut target = start(&Options { timeout_ms: 300, ..options(engine) }, 2, 1);
        let fresh = observe(&mut target, &[]);
        let grow_and_spin = words(&[10, 0, 2, 0, ENDLESS_COMMAND, 4 * PAGE, 0, 0]);
        assert_eq!(run(&mut target, grow_and_spin).outcome, Outcome::Hang);
        assert!(observe(&mut target, &[]) == fresh);
        run(&mut target, words(&[10, 0, 2, 0]));
        assert!(target.memory(0)[3 * PAGE as usize..].iter().all(|&byte| byte == 0));
    }
}

#[test]
fn an_access_past_undone_growth_traps() {
    let module = r#"(module (memory 1)
        (func (export "f") (param $pages i32) (param $address i32) (result i32 i32)
          (drop (memory.grow (local.get $pages)))
          (i32.load (local.get $address))
          (i32.store (local.get $address) (i32.const 9))
          (memory.size)))"#;
    let mut both = Both::new(module, &function("f"));
    for _ in 0..2 {
        assert_eq!(both.run(words(&[2, 3 * PAGE - 4])).results, ["0", "3"]);
        assert_eq!(both.run(words(&[0, PAGE - 3])).verdict(), "crash/out-of-bounds");
        assert_eq!(both.run(words(&[1, 2 * PAGE])).verdict(), "crash/out-of-bounds");
        assert_eq!(both.run(words(&[0, PAGE - 4])).results, ["0", "1"]);
        // More sizes than a memory keeps views for.
        for pages in (1..80).chain([75, 3, 90, 4]) {
            assert_eq!(both.run(words(&[pages, pages * PAGE])).results, ["0".to_owned(), (pages + 1).to_string()]);
            assert_eq!(both.run(words(&[pages, (pages + 1) * PAGE - 3])).verdict(), "crash/out-of-bounds");
        }
        // Past what stays resident.
        assert_eq!(both.run(words(&[1100, 1100 * PAGE])).results, ["0", "1101"]);
    }
}

#[test]
fn an_interrupter_stops_only_the_run_in_progress() {
    for engine in ENGINES {
        let mut target = start(&Options { timeout_ms: u64::MAX, ..options(engine) }, 2, 0);
        let interrupt = target.interrupter();
        interrupt();
        assert_eq!(run(&mut target, []).outcome, Outcome::Ok);
        std::thread::scope(|scope| {
            let endless = scope.spawn(|| run(&mut target, words(&[ENDLESS_COMMAND, 9000, 0, 0])));
            while !endless.is_finished() {
                interrupt();
                std::thread::yield_now();
            }
            assert_eq!(endless.join().unwrap().outcome, Outcome::Hang);
        });
        assert_eq!(run(&mut target, []).outcome, Outcome::Ok);
    }
}

#[test]
fn a_caught_exception_in_a_global_is_forgotten() {
    let module = r#"(module (tag $e) (global $kept (mut exnref) (ref.null exn))
        (func (export "f") (result i32)
          (ref.is_null (global.get $kept))
          (global.set $kept (block (result exnref) (try_table (catch_all_ref 0) (throw $e)) unreachable))))"#;
    let mut target = crate::support::start(module, &function("f"), Engine::Wasmtime);
    for _ in 0..3 {
        assert_eq!(run(&mut target, []).results, ["1"]);
    }
}
