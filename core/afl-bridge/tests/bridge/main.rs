//! Both versions of the real afl-fuzz against `examples/toy.rs`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use test_support::{Afl, Campaign, Fuzz, Scratch, command, files_in, wait_until};

fn toy() -> PathBuf {
    let tests = env::current_exe().unwrap().with_file_name("");
    let toy = tests.with_file_name("examples/toy");
    assert!(toy.exists(), "build it first: cargo build --release --examples");
    toy
}

/// The toy takes the first byte modulo 8 for its class, and this seed is of class 0.
fn fuzz(afl: Afl) -> Fuzz {
    Fuzz::new(afl).input("0123456789abcdefghijklmnopqrstuv").option("-t", "1000")
}

fn classes(inputs: Vec<PathBuf>) -> Vec<u8> {
    inputs.iter().map(|input| fs::read(input).unwrap()[0] % 8).collect()
}

fn counted_rejections(campaign: &Campaign) -> u64 {
    let files = files_in(campaign.path("shim/rejected"));
    let counts = files.iter().filter(|file| file.extension().is_some());
    let counts = counts.map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap());
    counts.map(|json| json["counts"][0]["count"].as_u64().unwrap()).sum()
}

#[test]
fn crashes_goals_and_doubtful_rejections_are_kept() {
    for afl in Afl::BOTH {
        let campaign = fuzz(afl).execs(5000).run(toy(), &["outcomes"]);
        assert_eq!(campaign.stat("stability"), 100.0);
        assert_eq!(classes(campaign.crashes()), [1]);
        assert!(campaign.crashes()[0].to_string_lossy().contains("sig:08"));
        assert_eq!(classes(vec![campaign.path("shim/crashes/integer-000000000000002a")]), [1]);
        assert_eq!(classes(files_in(campaign.out().join("goals"))), [2]);
    }
}

#[test]
fn counts_are_saved_while_fuzzing_goes_on() {
    let campaign = fuzz(Afl::Latest).start(toy(), &["outcomes"]);
    wait_until("100 rejections are counted", || counted_rejections(&campaign) > 100);
}

#[test]
fn a_run_that_afl_times_out_is_interrupted_and_filed_as_a_hang() {
    for afl in Afl::BOTH {
        let campaign = impatient(afl).execs(600).run(toy(), &["spin"]);
        assert!(classes(campaign.hangs()).contains(&1));
        assert!(campaign.crashes().is_empty());
        assert!(campaign.stat("execs_done") >= 600.0);
    }
}

/// Every hang costs `-t`, and a new one is confirmed by a longer run.
fn impatient(afl: Afl) -> Fuzz {
    let fuzz = Fuzz::new(afl).input("0123").option("-t", "100");
    fuzz.env("AFL_HANG_TMOUT", "400")
}

#[test]
fn a_hang_that_the_target_reports_is_filed_and_then_no_longer_waited_for() {
    for afl in Afl::BOTH {
        // Waiting for one input in eight would take over ten minutes.
        let campaign = impatient(afl).execs(60_000).run(toy(), &["give-up"]);
        assert_eq!(classes(campaign.hangs()), [1]);
        assert!(campaign.crashes().is_empty());
    }
}

#[test]
fn the_dictionary_reaches_afl() {
    for afl in Afl::BOTH {
        let campaign = fuzz(afl).execs(200_000).until_crash().run(toy(), &["token"]);
        assert_eq!(campaign.crashes().len(), 1, "{afl:?}");
    }
}

#[test]
fn a_declined_dictionary_does_no_harm() {
    for afl in Afl::BOTH {
        let campaign = fuzz(afl).env("AFL_NO_AUTODICT", "1").execs(3000).run(toy(), &["token"]);
        assert_eq!((campaign.queue().len(), campaign.crashes().len()), (8, 0));
    }
}

#[test]
fn cmplog_solves_a_number_and_the_string_behind_it() {
    for afl in Afl::BOTH {
        let fuzz = fuzz(afl).option("-c", toy()).execs(200_000).until_crash();
        assert_eq!(fuzz.run(toy(), &["compare"]).crashes().len(), 1, "{afl:?}");
    }
}

#[test]
fn preparing_counts_against_neither_the_handshake_nor_the_first_seed() {
    for afl in Afl::BOTH {
        let fuzz = impatient(afl).env("AFL_FORKSRV_INIT_TMOUT", "2000");
        let log = fuzz.execs(100).run(toy(), &["slow-start"]).log();
        let (_, rest) = log.split_once("exec speed = ").unwrap();
        let microseconds: u64 = rest.split(' ').next().unwrap().parse().unwrap();
        assert!(microseconds < 100_000, "{log}");
    }
}

#[test]
fn a_map_larger_than_afls_first_segment_works() {
    for afl in Afl::BOTH {
        let fuzz = fuzz(afl).env("AFL_MAP_SIZE", "65536").execs(1000);
        assert_eq!(fuzz.run(toy(), &["large-map"]).stat("total_edges"), f64::from(1 << 20));
    }
}

#[test]
fn every_input_can_have_its_own_process() {
    for afl in Afl::BOTH {
        let fuzz = fuzz(afl).env("AFL_NO_FORKSRV", "1").execs(5000).until_crash();
        let campaign = fuzz.run(toy(), &["outcomes", "@@"]);
        assert_eq!(classes(campaign.crashes()), [1]);
        assert!(campaign.crashes()[0].to_string_lossy().contains("sig:08"));
    }
}

#[test]
fn an_error_is_shown_and_stored_and_is_no_finding() {
    let failures = [
        ("fail-opening", "the toy cannot be opened"),
        ("fail-preparing", "the toy cannot be prepared"),
        ("fail-running", "the toy broke down"),
        ("panic", "a bug in afl-shim: the toy panicked"),
    ];
    for afl in Afl::BOTH {
        for (mode, message) in failures {
            let mut campaign = fuzz(afl).execs(5000).start(toy(), &[mode]);
            assert_eq!(campaign.wait().code(), Some(1), "{}", campaign.log());
            let line = format!("afl-shim: error: {message}\n");
            assert!(campaign.log().contains(&line), "{}", campaign.log());
            assert_eq!(fs::read_to_string(campaign.path("shim/errors.txt")).unwrap(), line);
            assert!(campaign.crashes().is_empty() && campaign.hangs().is_empty());
        }
    }
}

#[test]
fn the_shim_ends_with_afl_fuzz() {
    for afl in Afl::BOTH {
        let campaign = fuzz(afl).start(toy(), &["outcomes"]);
        wait_until("fuzzing has begun", || !campaign.crashes().is_empty());
        let process = Path::new("/proc").join(campaign.target_pid().unwrap().to_string());
        drop(campaign);
        // A zombie has no command line.
        let has_ended = || fs::read(process.join("cmdline")).unwrap_or_default().is_empty();
        wait_until("the shim has ended", has_ended);
    }
}

#[test]
fn a_run_that_afl_cuts_short_is_finished_and_saved_only_if_it_is_a_finding() {
    for afl in Afl::BOTH {
        // Classes 3 and 4 are as slow, and harmless.
        let campaign = impatient(afl).env("AFL_HANG_TMOUT", "100").start(toy(), &["late"]);
        let saved = |folder| classes(files_in(campaign.path(folder)));
        wait_until("each slow class has timed out", || {
            let hangs = saved("hangs");
            (1..=4).all(|class| hangs.contains(&class))
        });
        assert_eq!((saved("shim/crashes"), saved("shim/hangs")), (vec![1], vec![2]));
        assert!(campaign.crashes().is_empty());
    }
}

#[test]
fn a_failed_check_is_saved_once_for_each_site_and_afl_sees_no_difference() {
    for afl in Afl::BOTH {
        let campaign = impatient(afl).option("-c", toy()).start(toy(), &["checks"]);
        let failures = || files_in(campaign.out().join("sanitizer/crashes"));
        wait_until("both checks have failed", || failures().len() >= 2);
        assert_eq!(classes(failures()), [1, 2]);
        assert!(failures()[0].ends_with("out-of-bounds-0000000000000001"));
        assert!(campaign.crashes().is_empty() && campaign.hangs().is_empty());
    }
}

#[test]
fn nothing_is_checked_unless_that_is_asked_for() {
    let campaign = fuzz(Afl::Latest).execs(3000).run(toy(), &["plain"]);
    assert!(!campaign.out().join("sanitizer").exists());
}

#[test]
fn an_unknown_cmplog_layout_is_pointed_out() {
    let instance = Scratch::default();
    let segment = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    segment.as_file().set_len(12_345).unwrap();
    let name = Path::new("/").join(segment.path().file_name().unwrap());
    let output = command(toy()).env("__AFL_OUT_DIR", &*instance).env("__AFL_CMPLOG_SHM_ID", name).output().unwrap();
    let stored = fs::read_to_string(instance.join("shim/warnings.txt")).unwrap();
    assert!(
        stored.starts_with("afl-shim: warning: CmpLog solves nothing") && stored.contains("12345 bytes"),
        "{stored}"
    );
    assert_eq!((output.status.code(), output.stderr), (Some(0), stored.into_bytes()));
}

#[test]
#[ignore = "accept"]
fn cmplog_solves_a_number_and_a_string_with_afl_5_02() {
    let fuzz = fuzz(Afl::DebianUnstable).option("-c", toy()).execs(200_000).until_crash();
    let campaign = fuzz.run(toy(), &["compare"]);
    assert_eq!((campaign.crashes().len(), campaign.stat("stability")), (1, 100.0));
    assert!(!campaign.path("shim/warnings.txt").exists());
}
