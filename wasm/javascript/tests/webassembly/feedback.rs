//! Coverage, comparisons and tokens, from several modules.

use shim_target::{Comparison, ComparisonSink, RAN_BYTE, Screened, SeenCoverage, Target};
use wasm_harness::Options;

use crate::support::Harness;

/// Its edges are the entry, the way into the `if`, and the way past it.
fn tester(magic: u32) -> String {
    format!(r#"(module (func (export "test") (param i32) (if (i32.eq (local.get 0) (i32.const {magic})) (then nop))))"#)
}

fn three_modules() -> Harness {
    three_modules_with(Options::default())
}

fn three_modules_with(options: Options) -> Harness {
    let source = "
        const first = make(a), second = make(b);
        export function fuzz(data) {
            const number = Number(`${data}`);
            first.test(number);
            second.test(number);
            second.test(number);
            if (number > 3000) make(c).test(number);
        }";
    let options = Options { timeout_ms: 20_000, ..options };
    Harness::with(&options, &[("a", &tester(1111)), ("b", &tester(2222)), ("c", &tester(3333))], source).unwrap()
}

#[test]
fn each_module_counts_its_edges_in_its_own_part_of_the_map() {
    let mut harness = three_modules();
    let size = harness.target.map_size();
    for (input, expected) in [
        ("1111", &[(0, 0, 1), (0, 1, 1), (1, 0, 2), (1, 2, 2)][..]),
        ("3333", &[(0, 0, 1), (0, 2, 1), (1, 0, 2), (1, 2, 2), (2, 0, 1), (2, 1, 1)]),
        ("2222", &[(0, 0, 1), (0, 2, 1), (1, 0, 2), (1, 1, 2)]),
    ] {
        let hits = harness.run(input.as_bytes()).hits;
        let modules = harness.target.modules().loaded();
        let edges =
            expected.iter().map(|&(module, edge, count): &(usize, _, _)| (modules[module].1.byte_of(edge), count));
        assert_eq!(hits, [(RAN_BYTE, 1)].into_iter().chain(edges).collect::<Vec<_>>(), "{input}");
    }
    assert_eq!(harness.target.map_size(), size);
}

#[test]
fn screening_lets_through_just_the_runs_that_are_new_in_some_module() {
    let one = "const { test } = make(a); export const fuzz = (data) => test(Number(`${data}`));";
    for (mut harness, inputs) in [
        (three_modules(), &["5", "1111", "2222", "4000", "3333"][..]),
        (Harness::new(&[("a", &tester(1111))], one), &["5", "1111"]),
    ] {
        let mut seen = SeenCoverage::nothing(harness.target.map_size());
        for input in inputs {
            let mut map = vec![0; harness.target.map_size()];
            let screened = harness.target.run_screened(input.as_bytes(), &seen, &mut map).unwrap();
            assert!(matches!(screened, Screened::Notable(_)), "{input}");
            for (byte, &count) in map.iter().enumerate().filter(|(_, count)| **count != 0) {
                (seen.least[byte], seen.most[byte]) = (count, count);
            }
            map.fill(0);
            assert_eq!(harness.target.run_screened(input.as_bytes(), &seen, &mut map).unwrap(), Screened::Ordinary);
        }
    }
}

#[test]
fn comparisons_and_tokens_come_from_every_module() {
    struct Operands(Vec<(u64, u64)>);
    impl ComparisonSink for Operands {
        fn record(&mut self, _: u32, comparison: Comparison<'_>) {
            if let Comparison::Numbers { left, right, .. } = comparison {
                self.0.push((left, right));
            }
        }
    }
    let mut harness = three_modules();
    let (mut operands, mut map) = (Operands(Vec::new()), vec![0; harness.target.map_size()]);
    harness.target.run_comparing(b"4000", &mut map, &mut operands).unwrap();
    assert_eq!(operands.0, [(4000, 1111), (4000, 2222), (4000, 2222), (4000, 3333)]);
    assert_eq!(harness.target.dictionary(), [1111u16, 2222].map(u16::to_le_bytes));
}

#[test]
fn modules_that_are_compiled_in_parts_give_the_same_coverage() {
    let (mut in_parts, mut whole) =
        (three_modules_with(Options { most_code_at_once: 0, ..Options::default() }), three_modules());
    for input in ["1111", "3333", "2222", "3333"] {
        assert_eq!(in_parts.run(input.as_bytes()), whole.run(input.as_bytes()), "{input}");
    }
    assert!(in_parts.target.code_loads() >= Some(2) && whole.target.code_loads().is_none());
}

#[test]
fn a_loop_is_cut_off_at_its_turns_though_the_harness_catches_everything() {
    let count = r#"(module (func (export "count") (param i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;
    let source =
        "const { count } = make(a); export const fuzz = (data) => failure(() => count(Number(`${data}`))) ?? 'whole';";
    let mut harness = Harness::new(&[("a", count)], source);
    let size = harness.target.map_size();
    let seen = SeenCoverage { most: vec![u8::MAX; size], most_turns: 1024, ..SeenCoverage::nothing(size) };
    let screen = |input: &str| harness.target.run_screened(input.as_bytes(), &seen, &mut vec![0; size]).unwrap();
    assert_eq!(
        ["1024", "5000", "1024", "0"].map(screen),
        [Screened::Ordinary, Screened::CutOff, Screened::Ordinary, Screened::CutOff]
    );
    assert!(harness.result(b"5000").contains("whole"));
}
