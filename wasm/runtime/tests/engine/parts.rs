//! A module that is compiled in parts, here one for each function.

use shim_target::{Comparison, ComparisonSink, Outcome, Target};
use wasm_harness::Options;
use wasm_module::Engine;
use wasm_runtime::WasmTarget;

use crate::support::{function, options, run, start, try_start, words};

/// The argument chooses a way to reach another function.
const CALLS: &str = r#"(module (memory 1) (tag $e (param i32)) (global $calls (mut i32) (i32.const 0))
    (type $unary (func (param i32) (result i32)))
    (table 2 funcref) (elem (i32.const 0) $double $divide) (data $text "text")
    (func $double (type $unary) (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
      (i32.add (global.get $calls) (i32.shl (local.get 0) (i32.const 1))))
    (func $divide (type $unary) (i32.div_u (i32.const 1) (i32.const 0)))
    (func $tail (type $unary) (return_call $divide (local.get 0)))
    (func $throw (type $unary) (throw $e (i32.const 77)))
    (func $catch (type $unary) (block (result i32) (try_table (result i32) (catch $e 0) (call $throw (local.get 0)))))
    (func $segment (type $unary) (memory.init $text (i32.const 0) (i32.const 0) (i32.const 4)) (data.drop $text)
      (call $double (i32.load8_u (i32.const 0))))
    (func $deep (type $unary) (i32.add (i32.const 1) (call $deeper (local.get 0))))
    (func $deeper (type $unary) (i32.add (i32.const 1) (call $deep (local.get 0))))
    (func $endless (type $unary) (loop (br 0)) (i32.const 0))
    (func $compare (type $unary) (if (i32.eq (local.get 0) (i32.const 4242)) (then unreachable)) (i32.const 0))
    (func (export "f") (param $way i32) (result i32)
      (block (block (block (block (block (block (block (block (block (br_table 0 1 2 3 4 5 6 7 8 (local.get $way)))
        (return (call $double (i32.const 20))))
        (return (call_indirect (type $unary) (i32.const 0) (i32.const 1))))
        (return (call $tail (i32.const 0))))
        (return (call $catch (i32.const 0))))
        (return (call $throw (i32.const 0))))
        (return (call $segment (i32.const 0))))
        (return (call $deep (i32.const 0))))
        (return (call $endless (i32.const 0))))
      (call $compare (local.get $way))))"#;

fn in_parts(timeout_ms: u64) -> WasmTarget {
    let options = Options { most_code_at_once: 0, timeout_ms, ..options(Engine::Wasmtime) };
    try_start(CALLS, &function("f"), &options).unwrap()
}

#[test]
fn every_way_of_calling_gives_what_the_whole_module_does_before_and_after_a_merge() {
    wasm_runtime::with_large_stack(compare_every_way);
}

fn compare_every_way() {
    let (mut in_parts, mut whole) = (in_parts(60_000), start(CALLS, &function("f"), Engine::Wasmtime));
    let mut compare = |in_parts: &mut WasmTarget| {
        for way in [0, 1, 2, 3, 4, 5, 4242].repeat(2) {
            assert_eq!(run(in_parts, words(&[way])), run(&mut whole, words(&[way])), "way {way}");
        }
    };
    compare(&mut in_parts);
    // The next load is of the parts merged into one.
    let loads = in_parts.code_loads();
    assert!(
        (0..20_000_000).any(|_| run(&mut in_parts, words(&[0])).results == ["41"] && in_parts.code_loads() != loads)
    );
    compare(&mut in_parts);
    assert_eq!(run(&mut in_parts, words(&[6])).verdict(), "crash/stack-exhausted");
    assert_eq!(run(&mut in_parts, words(&[0])).results, ["41"]);
    assert_eq!(whole.code_loads(), None);
}

#[test]
fn only_what_is_called_is_loaded_and_only_once() {
    let mut target = in_parts(60_000);
    let loads_after = |way| {
        run(&mut target, words(&[way]));
        target.code_loads().unwrap()
    };
    assert_eq!([0, 0, 3, 4, 3].map(loads_after), [2, 2, 4, 4, 4]);
}

#[test]
fn a_loop_in_a_part_is_stopped_with_its_stack() {
    let mut target = in_parts(50);
    assert_eq!(run(&mut target, words(&[7])).outcome, Outcome::Hang);
    let is_in = |offset: u32, function| target.module().body(function).unwrap().range.contains(&(offset as usize));
    assert!(matches!(target.stopped().stack[..], [inner, outer] if is_in(inner, 8) && is_in(outer, 10)));
}

#[test]
fn a_part_logs_its_comparisons() {
    struct Operands(Vec<(u64, u64)>);
    impl ComparisonSink for Operands {
        fn record(&mut self, _: u32, comparison: Comparison<'_>) {
            if let Comparison::Numbers { left, right, .. } = comparison {
                self.0.push((left, right));
            }
        }
    }
    let (mut target, mut operands) = (in_parts(60_000), Operands(Vec::new()));
    target.run_comparing(&words(&[900]), &mut vec![0; target.map_size()], &mut operands).unwrap();
    assert!(operands.0.contains(&(900, 4242)), "{:?}", operands.0);
}
