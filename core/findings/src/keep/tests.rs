use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use shim_target::{Checked, Crash, CrashKind, Outcome, Rejection, RejectionKind, Target};

use crate::keep::crashes::FailedChecks;
use crate::keep::keeper::Keeper;

fn keeper(out: &Path) -> Keeper {
    Keeper::new(&out.join("default"), out).with_counts()
}

fn note(keeper: &mut Keeper, outcome: Outcome, input: &[u8], map: &mut [u8]) {
    keeper.note(&outcome, input, map).unwrap();
}

fn files(folder: PathBuf) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn rejected(kind: RejectionKind, message: &str) -> Outcome {
    let message = message.to_owned();
    Outcome::Rejected(Rejection { kind, message })
}

fn crash(kind: CrashKind, site: u64) -> Box<Crash> {
    Box::new(Crash { kind, message: String::new(), site, stack: Vec::new(), stubs: Vec::new(), related: Vec::new() })
}

/// The counts file, and the samples by name.
fn rejections(out: &Path) -> (Value, BTreeMap<String, Vec<u8>>) {
    let mut samples = files(out.join("default/shim/rejected"));
    let (_, counts) = samples.pop_first().unwrap();
    (serde_json::from_slice(&counts).unwrap(), samples)
}

#[test]
fn the_first_input_of_each_crash_site_outlives_a_restart() {
    let out = tempfile::tempdir().unwrap();
    for (site, input) in [(0xAB, b"first"), (0xAB, b"later"), (0xCD, b"other")] {
        note(
            &mut keeper(out.path()),
            Outcome::Crash(crash(CrashKind::new("integer", shim_target::Signal::Arithmetic), site)),
            input,
            &mut [],
        );
    }
    let expected = [
        ("integer-00000000000000ab".to_owned(), b"first".to_vec()),
        ("integer-00000000000000cd".to_owned(), b"other".to_vec()),
    ];
    assert_eq!(files(out.path().join("default/shim/crashes")), expected.into());
}

#[test]
fn a_hundred_goals_with_distinct_edges_are_kept() {
    let out = tempfile::tempdir().unwrap();
    let mut keeper = keeper(out.path());
    for (edge, hits) in (0..150).flat_map(|edge| [(edge, 1), (edge, 9)]) {
        let mut map = [0; 150];
        map[usize::from(edge)] = hits;
        note(&mut keeper, Outcome::Goal, &[edge, hits], &mut map);
    }
    let mut kept: Vec<_> = files(out.path().join("goals")).into_values().collect();
    kept.sort();
    assert_eq!(kept, (0..100).map(|edge| vec![edge, 1]).collect::<Vec<_>>());
}

#[test]
fn doubtful_rejections_are_counted_and_sampled() {
    let out = tempfile::tempdir().unwrap();
    let mut keeper = keeper(out.path());
    for input in [b"a", b"a", b"b", b"c", b"d"] {
        note(&mut keeper, rejected(RejectionKind::doubtful("unknown-call"), "a"), input, &mut []);
        note(&mut keeper, rejected(RejectionKind::certain("require"), "sure"), input, &mut []);
    }
    drop(keeper);

    let (counts, samples) = rejections(out.path());
    let sample = "unknown-call-af63dc4c8601ec8c-0";
    let row = json!({"kind": "unknown-call", "message": "a", "count": 5, "sample": sample});
    assert_eq!(counts, json!({"version": 1, "counts": [row]}));
    assert_eq!(samples[sample], b"a");
    assert_eq!(samples.into_values().collect::<Vec<_>>(), [b"a", b"b", b"c"]);
}

#[test]
fn endless_messages_share_one_row() {
    let out = tempfile::tempdir().unwrap();
    let mut keeper = keeper(out.path());
    for word in ('\u{100}'..).take(1000) {
        let outcome = rejected(RejectionKind::doubtful("harness"), &format!("at {word}"));
        note(&mut keeper, outcome, b"x", &mut []);
    }
    drop(keeper);

    let (counts, samples) = rejections(out.path());
    assert_eq!(samples.len(), 65);
    assert_eq!(counts["counts"][64]["count"], 1000 - 64);
}

#[test]
fn messages_that_differ_only_in_numbers_share_one_row() {
    let out = tempfile::tempdir().unwrap();
    let mut keeper = keeper(out.path());
    for message in ["byte 7 at 0x1f", "byte -120 at 0xABC0", "byte 2.5 at 3", "bytes 7 at 0x1f"] {
        note(&mut keeper, rejected(RejectionKind::doubtful("harness"), message), b"x", &mut []);
    }
    for name in ["env.log2", "env.log10"] {
        note(&mut keeper, rejected(RejectionKind::doubtful("unknown-call"), name), b"x", &mut []);
    }
    drop(keeper);

    let (counts, _) = rejections(out.path());
    let rows = counts["counts"].as_array().unwrap().iter();
    let rows: Vec<_> = rows.map(|row| (row["message"].as_str().unwrap(), row["count"].as_u64().unwrap())).collect();
    assert_eq!(rows, [("byte 7 at 0x1f", 3), ("bytes 7 at 0x1f", 1), ("env.log2", 1), ("env.log10", 1)]);
}

#[test]
fn a_failed_check_is_saved_again_only_if_the_stored_input_now_passes() {
    /// Fails its check on a first byte of this value or more.
    struct Buffer(u8);
    impl Target for Buffer {
        shim_target::without!(
            warming,
            late_loading,
            preparing,
            settling,
            screening,
            timeout,
            comparisons,
            interrupts,
            distances,
            dictionary,
            shape
        );

        fn map_size(&self) -> usize {
            0
        }
        fn run(&mut self, _: &[u8], _: &mut [u8]) -> Result<Outcome> {
            Ok(Outcome::Ok)
        }
        fn check(&mut self, input: &[u8]) -> Result<Checked> {
            Ok(if input[0] < self.0 {
                Checked::Passed
            } else {
                Checked::Failed(crash(CrashKind::new("heap-overflow", shim_target::Signal::Abort), 0xAB))
            })
        }

        fn adds_checks(&self) -> bool {
            false
        }

        fn prepare_checks(&mut self) -> anyhow::Result<()> {
            Ok(())
        }
    }

    let out = tempfile::tempdir().unwrap();
    let after_a_process = |size: u8, index: u8| {
        let mut failed = FailedChecks::new(out.path());
        let mut note = |index| {
            failed
                .note(
                    &mut Buffer(size),
                    &crash(CrashKind::new("heap-overflow", shim_target::Signal::Abort), 0xAB),
                    &[index],
                )
                .unwrap()
        };
        assert_eq!([note(index), note(index + 1)], [true, false]);
        files(out.path().join("sanitizer/crashes"))
    };
    let first = BTreeMap::from([("heap-overflow-00000000000000ab".to_owned(), vec![200])]);
    assert_eq!(after_a_process(200, 200), first);
    assert_eq!(after_a_process(200, 210), first);
    for index in [240, 250] {
        assert_eq!(after_a_process(240, index).into_values().collect::<Vec<_>>(), [[200], [240]]);
    }
}
