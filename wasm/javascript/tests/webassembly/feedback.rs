//! Coverage, comparisons and tokens, from several modules.

use shim_target::{Comparison, ComparisonSink, RAN_BYTE, Screened, SeenCoverage, Target};

use crate::support::Harness;

/// Its edges are the entry, the way into the `if`, and the way past it.
fn tester(magic: u32) -> String {
    format!(r#"(module (func (export "test") (param i32) (if (i32.eq (local.get 0) (i32.const {magic})) (then nop))))"#)
}

fn three_modules() -> Harness {
    let source = "
        const first = make(a), second = make(b);
        export function fuzz(data) {
            const number = Number(`${data}`);
            first.test(number);
            second.test(number);
            second.test(number);
            if (number > 3000) make(c).test(number);
        }";
    Harness::new(&[("a", &tester(1111)), ("b", &tester(2222)), ("c", &tester(3333))], source)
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
