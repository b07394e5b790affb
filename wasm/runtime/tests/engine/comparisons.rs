//! The comparison log and the dictionary.

use shim_target::{Comparison, ComparisonSink, Target};

use crate::support::{ENGINES, run, start, steps};

const MODULE: &str = r#"(module (memory 1) (data (i32.const 100) "open sesame!\00a long message for the user\00%s: %d\00")
  (func $compare (param i32 i32 i32) (result i32)
    (loop
      (if (i32.xor (i32.load8_u (local.get 0)) (i32.load8_u (local.get 1))) (then (return (i32.const 1))))
      (local.set 0 (i32.add (local.get 0) (i32.const 1)))
      (local.set 1 (i32.add (local.get 1) (i32.const 1)))
      (br_if 0 (local.tee 2 (i32.sub (local.get 2) (i32.const 1)))))
    (i32.const 0))
  (func (export "f")
    (drop (i64.eq (i64.load (i32.const 0)) (i64.const 0x1122334455667788)))
    (drop (f32.lt (f32.load (i32.const 0)) (f32.const 1.5)))
    (block (block (block (br_table 0 1 0 2 (i32.sub (i32.load8_u (i32.const 0)) (i32.const 0x30))))))
    (drop (call $compare (i32.const 0) (i32.const 100) (i32.const 12)))))"#;

#[derive(Default)]
struct Log(Vec<String>);

impl ComparisonSink for Log {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        self.0.push(match comparison {
            Comparison::Numbers { left, right, bytes, relation, float } => {
                format!("{site}: {left:x} {relation:?} {right:x} {bytes} {float}")
            }
            Comparison::Bytes { left, right } => format!("{site}: {} {}", left.escape_ascii(), right.escape_ascii()),
        });
    }
}

#[test]
fn operands_are_logged_and_the_map_is_the_same() {
    for engine in ENGINES {
        let mut target = start(MODULE, &steps(&[], &["@write(0, @input)", "f()"]), engine);
        for _ in 0..2 {
            let (mut log, mut map) = (Log::default(), vec![0; target.map_size()]);
            target.run_comparing(b"abcdefghijklmn", &mut map, &mut log).unwrap();
            assert_eq!(
                log.0,
                [
                    "0: 6867666564636261 Equal 1122334455667788 8 false",
                    "1: 64636261 Less 3fc00000 4 true",
                    "2: 61 Equal 30 4 false",
                    "3: 61 Equal 31 4 false",
                    "4: 61 Equal 32 4 false",
                    "5: abcdefghijkl open sesame!",
                ]
            );
            let hit: Vec<_> = map.into_iter().enumerate().filter(|&(_, count)| count != 0).collect();
            assert_eq!(run(&mut target, "abcdefghijklmn").map, hit);
        }
    }
}

#[test]
fn so_they_are_with_64_bit_addresses_and_in_a_legacy_handler() {
    let module = r#"(module (memory i64 1) (data (i64.const 100) "expected") (tag $e (param i32))
        (func $compare (param i64 i64 i64) (result i32)
          (loop
            (if (i32.xor (i32.load8_u (local.get 0)) (i32.load8_u (local.get 1))) (then (return (i32.const 1))))
            (local.set 0 (i64.add (local.get 0) (i64.const 1)))
            (local.set 1 (i64.add (local.get 1) (i64.const 1)))
            (br_if 0 (i32.wrap_i64 (local.tee 2 (i64.sub (local.get 2) (i64.const 1))))))
          (i32.const 0))
        (func (export "f") (result i32)
          try (result i32) (throw $e (call $compare (i64.const 0) (i64.const 100) (i64.const 8)))
          catch $e (i32.eq (i32.const 7)) end))"#;
    let mut target = start(module, &steps(&[], &["@write(0, @input)", "f()"]), ENGINES[0]);
    let (mut log, mut map) = (Log::default(), vec![0; target.map_size()]);
    target.run_comparing(b"whatever", &mut map, &mut log).unwrap();
    assert_eq!(log.0, ["0: whatever expected", "1: 1 Equal 7 4 false"]);
}

#[test]
fn the_dictionary_has_constants_and_words_but_no_messages() {
    let target = start(MODULE, &steps(&[], &["f()"]), ENGINES[1]);
    assert_eq!(target.dictionary(), [&0x1122334455667788u64.to_le_bytes()[..], b"open sesame!"]);
}
