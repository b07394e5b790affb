//! What each way of ending counts as.

use shim_target::{Crash, Outcome};
use wasm_harness::{Harness, Options, Role};
use wasm_module::Engine;

use crate::support::{Both, ENGINES, Ran, function, options, run, start, steps, try_start, words};

const ENDINGS: &str = r#"(module
  (import "env" "mystery" (func $mystery))
  (import "env" "abort" (func $abort))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory 1) (table 3 funcref) (elem (i32.const 1) $wrapper)
  (func $wrapper (call $mystery))
  (func $divide (param i32 i32) (result i32) (i32.div_s (local.get 0) (local.get 1)))
  (func $f (export "f") (param $kind i32) (param $a i32)
    block block block block block block block block block block block block
    (br_table 0 1 2 3 4 5 6 7 8 9 10 11 (local.get $kind))
    end (return (drop (i32.add (i32.load (local.get $a)) (i32.load offset=100 (local.get $a)))))
    end (return (drop (call $divide (i32.const 0x80000000) (local.get $a))))
    end (return (drop (i32.trunc_f32_s (f32.reinterpret_i32 (local.get $a)))))
    end (return (drop (call_indirect (result i32) (local.get $a))))
    end unreachable
    end (call $abort) unreachable
    end (call $exit (local.get $a)) unreachable
    end (call $mystery) unreachable
    end (call $wrapper) unreachable
    end (call $mystery) (br_if 2 (local.get $a)) unreachable
    end (br_if 1 (i32.ne (memory.grow (local.get $a)) (i32.const -1))) unreachable
    end (i32.store (local.get $a) (i32.add (i32.load (local.get $a)) (i32.const 1)))))"#;

fn crash(ran: &Ran) -> &Crash {
    let Outcome::Crash(crash) = &ran.outcome else { panic!("{ran:?}") };
    crash
}

#[test]
fn each_ending_has_its_outcome_and_signal() {
    let mut both = Both::new(ENDINGS, &function("f"));
    for (arguments, verdict, signal) in [
        ([0, 0], "ok", 0),
        ([0, 65_533], "crash/out-of-bounds", 11),
        ([1, 0], "crash/integer", 8),
        ([1, -1], "crash/integer", 8),
        ([2, -1], "crash/integer", 8),
        ([3, 0], "crash/indirect-call", 11),
        ([3, 1], "crash/indirect-call", 11),
        ([3, 3], "crash/indirect-call", 11),
        ([4, 0], "crash/unreachable", 4),
        ([5, 0], "crash/abort", 6),
        ([6, 0], "ok", 0),
        ([6, 200], "rejected/exit", 0),
        ([7, 0], "rejected/unknown-import", 0),
        ([8, 0], "rejected/unknown-import", 0),
        ([9, 0], "crash/unreachable", 4),
        ([10, 40_000], "crash/out-of-memory", 0),
        // No engine could have given it this, so it is no doing of our cap.
        ([10, 70_000], "crash/unreachable", 4),
        ([11, -1], "crash/out-of-bounds", 11),
    ] {
        let ran = both.run(words(&arguments));
        assert_eq!(ran.verdict(), verdict, "{arguments:?}");
        if signal != 0 {
            assert_eq!(crash(&ran).kind.signal(), signal, "{arguments:?}");
        }
    }
    assert_eq!(both.run(words(&[8, 0])).outcome.message(), Some("env.mystery"));
    assert_eq!(crash(&both.run(words(&[9, 0]))).stubs, ["env.mystery"]);
    assert_eq!(crash(&both.run(words(&[4, 0]))).stubs, [""; 0]);
}

#[test]
fn a_stack_names_the_original_instructions() {
    let binary = wat::parse_str(ENDINGS).unwrap();
    let ran = Both::new(&binary, &function("f")).run(words(&[1, 0]));
    let frames = crash(&ran).stack.iter();
    let frames: Vec<_> = frames
        .map(|frame| (frame.function.unwrap(), frame.name.as_deref().unwrap(), binary[frame.offset.unwrap() as usize]))
        .collect();
    let (div_s, call) = (0x6d, 0x10);
    assert_eq!(frames, [(4, "divide", div_s), (5, "f", call)]);
}

#[test]
fn two_crashes_on_one_path_have_different_maps() {
    let mut both = Both::new(ENDINGS, &function("f"));
    let edges = both.0[0].edge_count();
    let [first, second] = [65_535, 65_500].map(|address| both.run(words(&[0, address])));
    assert_eq!(first.edge_counts(edges), second.edge_counts(edges));
    assert_ne!(first.map, second.map);
    assert_eq!(both.run(words(&[0, -1])).map, first.map);
}

#[test]
fn roles_and_options_overrule_the_defaults() {
    let with_role = |role: &str| Harness {
        imports: [("env.mystery".to_owned(), role.parse::<Role>().unwrap())].into(),
        ..function("f")
    };
    for (role, verdict) in
        [("reject", "rejected/import"), ("crash", "crash/abort"), ("exit", "ok"), ("0", "crash/unreachable")]
    {
        assert_eq!(Both::new(ENDINGS, &with_role(role)).run(words(&[7, 0])).verdict(), verdict);
    }
    let listed = Harness { reject_messages: vec!["env.ab".into()], ..function("f") };
    assert_eq!(Both::new(ENDINGS, &listed).run(words(&[5, 0])).verdict(), "rejected/import");
    for engine in ENGINES {
        let mut target =
            try_start(ENDINGS, &function("f"), &Options { exit_is_crash: true, max_memory_mib: 1, ..options(engine) })
                .unwrap();
        let verdicts =
            [[6, 0], [6, 12], [10, 15], [10, 16]].map(|arguments| run(&mut target, words(&arguments)).verdict());
        assert_eq!(verdicts, ["ok", "crash/exit", "ok", "crash/out-of-memory"]);
    }
}

#[test]
fn the_call_stack_holds_more_than_nodes_and_then_is_exhausted() {
    let module = r#"(module (func $down (export "f") (param i32) (result i32) (local i64 i64 f64)
        (if (result i32) (local.get 0)
          (then (i32.add (local.get 0) (call $down (i32.sub (local.get 0) (i32.const 1)))))
          (else (i32.const 0)))))"#;
    let mut both = Both::new(module, &function("f"));
    assert_eq!(both.run(words(&[50_000])).results, ["1250025000"]);
    let [compiled, interpreted] = both.0.each_mut().map(|target| run(target, words(&[-1])));
    assert_eq!(compiled.verdict(), "crash/stack-exhausted");
    assert_eq!((crash(&compiled).kind, crash(&compiled).site), (crash(&interpreted).kind, crash(&interpreted).site));
    assert_eq!(both.run(words(&[3])).results, ["6"]);
}

#[test]
fn running_off_the_stack_in_linear_memory_has_its_own_kind() {
    let module = r#"(module (memory 1) (global $__stack_pointer (mut i32) (i32.const 4096))
        (func $down (export "f") (param i32) (local i32)
          (global.set 0 (local.tee 1 (i32.sub (global.get 0) (i32.const 64))))
          (i32.store (local.get 1) (i32.load (local.get 0)))
          (call $down (local.get 0))))"#;
    let mut both = Both::new(module, &function("f"));
    assert_eq!(both.run(words(&[0])).verdict(), "crash/stack-overflow");
    assert_eq!(both.run(words(&[-1])).verdict(), "crash/out-of-bounds");
}

#[test]
fn every_kind_of_endless_run_is_a_hang() {
    let module = r#"(module (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
        (func (export "jump") (loop (br 0)))
        (func (export "switch") (loop (br_table 0 (i32.const 0))))
        (func $tail (export "tail") (return_call $tail))
        (func (export "import") (loop (drop (call $yield)) (br 0))))"#;
    let throwing = r#"(module (tag $e) (func (export "throw") (loop (try_table (catch_all 0) (throw $e)))))"#;
    let cases =
        ENGINES.into_iter().flat_map(|engine| ["jump", "switch", "tail", "import"].map(|name| (module, name, engine)));
    for (module, name, engine) in cases.chain([(throwing, "throw", Engine::Wasmtime)]) {
        let mut target = try_start(module, &function(name), &Options { timeout_ms: 20, ..options(engine) }).unwrap();
        for _ in 0..2 {
            assert_eq!(run(&mut target, []).outcome, Outcome::Hang, "{name} on {engine}");
        }
    }
}

#[test]
fn an_uncaught_exception_is_a_crash() {
    let module = r#"(module (import "env" "tag" (tag $e (param i32)))
        (func (export "f") (param i32) (if (local.get 0) (then (throw $e (i32.const 1))))))"#;
    let mut target = start(module, &function("f"), Engine::Wasmtime);
    let verdicts = [1, 0, 1].map(|argument| run(&mut target, words(&[argument])).verdict());
    assert_eq!(verdicts, ["crash/exception", "ok", "crash/exception"]);
}

#[test]
fn a_fault_of_the_harness_is_no_finding() {
    let module = r#"(module (memory 1 1) (table 1 funcref)
        (func (export "malloc") (param i32) (result i32) (i32.div_u (i32.const 1) (i32.sub (local.get 0) (i32.const 3))))
        (func (export "f") (param i32)))"#;
    for step in [
        "@write(65535, @input)",
        "@load32(-1)",
        "@store32(65534, 1)",
        "1 / (@len - 3)",
        "@grow_to(70000)",
        "@table(0)",
        "f(@input)",
        "f(\"four!\")",
    ] {
        assert_eq!(Both::new(module, &steps(&[], &[step])).run("abc").verdict(), "rejected/harness", "{step}");
    }
}
