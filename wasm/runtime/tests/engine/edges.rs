//! Hit counts worked out by hand. Edges are numbered with the functions' entries first, and then
//! each function's branches in the order of its code.

use wasm_harness::Options;
use wasm_module::Engine;

use crate::support::{Both, ENGINES, function, options, run, start, try_start, words};

#[track_caller]
fn check(body: &str, cases: &[(i32, &[u8])]) {
    let mut both = Both::new(format!("(module (memory 1) {body})"), &function("f"));
    let edges = both.0[0].edge_count();
    for &(argument, expected) in cases {
        assert_eq!(both.run(words(&[argument])).edge_counts(edges), expected, "for {argument}");
    }
}

#[test]
fn an_if_with_no_else_has_two_edges() {
    check(r#"(func (export "f") (param i32) (if (local.get 0) (then nop)))"#, &[(1, &[1, 1, 0]), (0, &[1, 0, 1])]);
}

#[test]
fn a_loop_counts_its_rounds_and_stops_at_255() {
    check(
        r#"(func (export "f") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))"#,
        &[(1, &[1, 0, 1]), (5, &[1, 4, 1]), (256, &[1, 255, 1]), (257, &[1, 255, 1]), (65537, &[1, 255, 1])],
    );
}

#[test]
fn a_jump_back_to_a_loop_is_an_edge() {
    check(
        r#"(func (export "f") (param i32)
             (block (loop (br_if 1 (i32.eqz (local.get 0))) (local.set 0 (i32.sub (local.get 0) (i32.const 1))) (br 0))))"#,
        &[(0, &[1, 1, 0, 0]), (3, &[1, 1, 3, 3])],
    );
}

#[test]
fn each_case_of_a_table_has_an_edge() {
    let cases: &[(i32, &[u8])] = &[
        (0, &[1, 0, 1, 0, 0]),
        (1, &[1, 1, 0, 0, 0]),
        (2, &[1, 0, 0, 1, 0]),
        (3, &[1, 0, 0, 0, 1]),
        (-1, &[1, 0, 0, 0, 1]),
    ];
    check(r#"(func (export "f") (param i32) (block (block (br_table 1 0 1 2 (local.get 0)))))"#, cases);
    check(
        r#"(func (export "f") (param i32) (result i32)
             (block (result i32) (block (result i32) (br_table 1 0 1 2 (i32.const 7) (local.get 0)))))"#,
        cases,
    );
}

#[test]
fn the_cases_of_a_range_or_of_the_default_share_an_edge() {
    let range = "0 ".repeat(17);
    check(
        &format!(r#"(func (export "f") (param i32) (block (br_table 1 {range} 1 (local.get 0))))"#),
        &[(1, &[1, 1, 0]), (17, &[1, 1, 0]), (0, &[1, 0, 1]), (18, &[1, 0, 1])],
    );
}

#[test]
fn a_branch_that_carries_a_value_has_two_edges() {
    check(
        r#"(func (export "f") (param i32) (result i32) (br_if 0 (i32.const 7) (local.get 0)))"#,
        &[(1, &[1, 1, 0]), (0, &[1, 0, 1])],
    );
}

#[test]
fn an_early_return_or_a_trap_leaves_the_rest_uncounted() {
    check(
        r#"(func $g (param i32) (if (local.get 0) (then nop) (else nop)))
           (func (export "f") (param i32)
             (if (i32.eq (local.get 0) (i32.const 1)) (then return))
             (call $g (i32.const 1))
             (drop (i32.load (local.get 0)))
             (call $g (i32.const 0)))"#,
        &[(1, &[0, 1, 0, 0, 1, 0]), (-1, &[1, 1, 1, 0, 0, 1]), (0, &[2, 1, 1, 1, 0, 1])],
    );
}

#[test]
fn many_functions_keep_their_own_counts() {
    let mut functions: String =
        (0..40).map(|index| format!("(func ${index} (param i32) (br_if 0 (local.get 0)))")).collect();
    functions += r#"(func (export "f") (param i32) (call 17 (local.get 0)) (call 39 (i32.const 0)))"#;
    let mut expected = [0; 41 + 80];
    for edge in [17, 39, 40, 41 + 2 * 17, 41 + 2 * 39 + 1] {
        expected[edge] = 1;
    }
    check(&functions, &[(1, &expected), (1, &expected)]);
}

#[test]
fn a_throw_is_an_edge() {
    let module = r#"(module (tag $e) (func (export "f") (param i32)
        (block (try_table (catch_all 0) (if (local.get 0) (then (throw $e)))))))"#;
    let mut target = start(module, &function("f"), Engine::Wasmtime);
    assert_eq!(run(&mut target, words(&[1])).edge_counts(4), [1, 1, 1, 0]);
    assert_eq!(run(&mut target, words(&[0])).edge_counts(4), [1, 0, 0, 1]);
}

#[test]
fn libc_can_be_left_out() {
    let module = r#"(module
        (func $strlen (param i32) (loop (br_if 0 (local.get 0))))
        (func $mine (export "f") (param i32) (if (i32.const 1) (then (call $strlen (local.get 0))))))"#;
    for engine in ENGINES {
        let options = Options { skip_libc: true, timeout_ms: 200, ..options(engine) };
        let mut target = try_start(module, &function("f"), &options).unwrap();
        assert_eq!(target.edge_count(), 3);
        let endless = run(&mut target, words(&[1]));
        assert_eq!((endless.verdict().as_str(), endless.edge_counts(3)), ("hang", vec![1, 1, 0]));
    }
}

#[test]
#[ignore = "accept"]
fn an_edge_that_is_hit_exactly_two_to_the_32_times_is_not_lost() {
    let module = r#"(module (func (export "f") (param i64)
        (loop (br_if 0 (i64.ne (local.tee 0 (i64.sub (local.get 0) (i64.const 1))) (i64.const -1))))))"#;
    let mut target = start(module, &function("f"), Engine::Wasmtime);
    assert_eq!(run(&mut target, (1u64 << 32).to_le_bytes()).edge_counts(3), [1, 255, 1]);
}
