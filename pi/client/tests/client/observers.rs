//! Observers, feedback, the evaluator and the mutator.

use std::collections::HashSet;
use std::fs;

use pi_client::features::{Behaviour, Feedback, Observer};
use pi_client::mutator::Mutator;
use pi_client::score::{self, Evaluator, Row};
use pi_client::{Connection, Guidance, PiTarget, Place, disassembly, emulator, inputs, plot};
use pi_protocol::{Breach, Changed, Exception, Report, Run, RunSettings, Start, Step};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shim_target::{Outcome, Target};
use test_support::Scratch;

use crate::proxy::Proxy;
use crate::qemu;

/// mov x0, #42; udf #0
const CODE: [u8; 8] = [0x40, 0x05, 0x80, 0xd2, 0, 0, 0, 0];

fn sample() -> (Run<'static>, Report) {
    let mut report = Report::unchanged(Start::Pattern);
    report.after.x[0] ^= 0b101;
    report.after.x[28] ^= 1 << 63;
    report.after.x[29] ^= 1; // counted by no observer
    report.after.pstate ^= 1 << 31 | 1 << 6; // N and F
    report.exception = Some(Exception { syndrome: 0, pc: 0, address: 0 });
    report.trace.push(Step { slot: 0, class: None, changed: Changed(1) });
    report.trace.push(Step { slot: 1, class: Some(0), changed: Changed(0) });
    (Run::new(RunSettings::default(), &CODE), report)
}

#[test]
fn each_observer_has_its_features() {
    let (run, report) = sample();
    assert_eq!(Observer::ALL.map(Observer::feature_count)[..3], [0, 38, 1865]);
    assert_eq!(Observer::Const.features(run, &report), [0; 0]);
    assert_eq!(Observer::Bit.features(run, &report), [0, 28, 32, 33, 37]);
    assert_eq!(Observer::Value.features(run, &report), [0, 2, 1855, 1859, 1860, 1864]);
    // UDF is opcode 1, and MOVZ opcode 4.
    assert_eq!(Observer::Behaviour.features(run, &report), [132, 401]);
}

#[test]
fn a_branchs_condition_is_no_part_of_its_opcode() {
    assert_eq!(disassembly::opcode_number(0x5400_0020), disassembly::opcode_number(0x5400_0021));
    assert_eq!(disassembly::opcode_name(0x5400_0020), "bcc");
}

#[test]
fn a_subset_of_known_features_is_new_only_to_value_feedback() {
    for (feedback, is_new) in [(Feedback::Map, false), (Feedback::Value, true)] {
        let [all, some] = [&[1, 2, 3][..], &[1, 3]].map(|features| {
            let mut map = vec![0; feedback.map_size(Observer::Bit)];
            feedback.mark(features, &mut map);
            map
        });
        assert_eq!(all.iter().zip(some).any(|(&old, new)| new != 0 && new != old), is_new);
    }
}

#[test]
fn the_evaluator_writes_a_row_for_every_hundred_inputs() {
    let folder = Scratch::default();
    let path = folder.write("score.csv", "an earlier score");
    let (run, report) = sample();
    let mut evaluator = Evaluator::new(Some(path.clone()));
    let rows: Vec<_> = (0..250).filter_map(|n| evaluator.add(run, (n < 100).then_some(&report)).unwrap()).collect();
    let row = |inputs, mean_bits, mean_behaviours| Row { inputs, bits: 6, mean_bits, behaviours: 2, mean_behaviours };
    assert_eq!(rows, [row(100, 6.0, 2.0), row(200, 3.0, 1.0)]);
    assert_eq!(evaluator.finish().unwrap(), Some(row(250, 2.4, 0.8)));
    assert_eq!(score::read_csv(&path).unwrap(), [rows[0], rows[1], row(250, 2.4, 0.8)]);
    assert_eq!(fs::read(folder.join("score.1.csv")).unwrap(), b"an earlier score");

    let resaved = format!("\u{feff}{},,,,\r\n", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
    assert_eq!(score::read_csv(&folder.write("resaved.csv", resaved)).unwrap().len(), 3);
    let svg = plot::svg(&[plot::Series { name: "<a&b>".to_owned(), rows }]).unwrap();
    assert!(svg.contains("&lt;a&amp;b&gt;, 200 inputs") && svg.matches("<polyline").count() == 2, "{svg}");
}

#[test]
fn a_breach_is_a_finding_and_an_exception_is_not() {
    let proxy = Proxy::start(&emulator::Setup::default(), |frame| {
        frame.with_report(|report| report.breach = (report.after.x[0] == 42).then_some(Breach::CodePage))
    });
    let connection = Connection::new(Place::Device(proxy.port()));
    let mut target = PiTarget::new(connection, RunSettings::default(), Guidance::default(), None);
    let mut outcome = |input: &[u8]| target.run(input, &mut vec![0; target.map_size()]).unwrap();
    assert_eq!(outcome(&CODE[4..]), Outcome::Ok);
    assert_eq!(outcome(&[0, 0, 0, 0x14]), Outcome::Ok);
    assert_eq!(outcome(&CODE).kind(), Some("breach"));
}

#[test]
fn following_leads_finds_more_behaviours_than_four_times_as_many_random_inputs() {
    let mut board = qemu();
    let mut behaviours = |count, guided: bool| {
        let (mut mutator, mut seen) = (Mutator::new(1), HashSet::new());
        for mut input in inputs::random(1, 100).take(count) {
            if guided {
                mutator.mutate(&mut input);
            }
            let report = board.run(RunSettings::default(), &input).unwrap().required().unwrap();
            let all = Behaviour::all(Run::new(RunSettings::default(), &input), &report);
            all.filter(|&(behaviour, _)| seen.insert(behaviour)).for_each(|(_, word)| mutator.add_lead(word));
        }
        seen.len()
    };
    let (guided, blind) = (behaviours(400, true), behaviours(1600, false));
    assert!(guided > blind, "{guided} against {blind}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 50_000, ..ProptestConfig::default() })]

    #[test]
    fn any_word_can_be_shown_and_has_a_feature(word: u32, class in proptest::option::of(0..64u8), changed in 0..32u8) {
        prop_assert!(!disassembly::text(word).is_empty());
        let behaviour = Behaviour { opcode: disassembly::opcode_number(word), class, changed: Changed(changed) };
        prop_assert!(behaviour.feature() < Observer::Behaviour.feature_count());
    }
}
