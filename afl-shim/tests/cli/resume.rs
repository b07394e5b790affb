//! Coming back to an output folder.

use nix::sys::signal::Signal;
use test_support::{Afl, wait_until};

use crate::modules::{self, CRASH, HARMLESS};
use crate::user::User;

const FINDINGS: &str = "out/*/crashes*/id*";

#[test]
fn after_a_rebuild_only_the_findings_that_reproduce_count_and_none_is_deleted() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(CRASH);
        let fuzz = "afl-shim fuzz gate.wat check 1 -- -s 1 -E 500";
        user.types(fuzz).exits(1);
        let findings = user.contents(FINDINGS);
        assert!(!findings.is_empty());

        user.write("gate.wat", modules::gate(HARMLESS));
        user.types(fuzz).exits(0).shows("Still reproducing: 0 of");
        assert_eq!(user.status("out")["crashes"], 0);
        assert_eq!(user.contents(FINDINGS), findings);
        assert_eq!(user.contents("out/versions/*/gate.wat").len(), 2);

        user.write("gate.wat", modules::gate(CRASH));
        user.types(fuzz).exits(1).lacks("Still reproducing: 0 of");
    }
}

#[test]
fn a_queue_entry_that_a_rebuild_breaks_is_a_finding() {
    let user = User::new().with_gate(HARMLESS);
    user.types("afl-shim fuzz gate.wat check 1 -- -s 1 -E 500").exits(0);
    user.write("gate.wat", modules::gate(CRASH));
    let screen = user.types("afl-shim fuzz gate.wat check 1 -- -s 1 -E 1");
    screen.exits(1).shows("1 earlier input crashed or hung");
}

#[test]
fn resuming_adds_up_and_takes_each_new_seed_once() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        let mut execs = 0;
        for seed in [111, 222, 222] {
            let budget = execs + 300;
            let fuzz = format!("afl-shim fuzz gate.wat check {seed} -- -s 1 -E {budget}");
            user.types(&fuzz).exits(0);
            execs = user.status("out")["execs"].as_u64().unwrap();
            assert!(execs >= budget);
        }
        let queue = user.contents("out/default/queue/*");
        for seed in [111, 222] {
            let copies = queue.iter().filter(|entry| **entry == [seed, 0, 0, 0]);
            assert_eq!(copies.count(), 1, "{queue:?}");
        }
    }
}

#[test]
fn a_folder_that_was_archived_and_moved_resumes() {
    let user = User::new().with_gate(CRASH);
    user.types("afl-shim fuzz gate.wat check 1 -- -s 1 -E 500").exits(1);
    let moving = "tar -cf kept.tar out gate.wat && rm -r out && mkdir next && tar -xf kept.tar -C next";
    let line = format!("{moving} && cd next && afl-shim fuzz gate.wat check 1 -- -s 1 -E 1");
    user.types(&line).exits(1).shows("Resuming out\n");
}

#[test]
fn a_folder_of_the_first_format_still_resumes() {
    let user = User::new().with_gate(CRASH);
    let record = r#"{"version": 1, "name": "gate.wat", "current": "0", "since": 0,
                     "identity": {"module": "gate.wat", "function": "check"}}"#;
    user.write("old/campaign.json", record);
    user.write("old/default/crashes.2026-01-01-00:00:00/id:000000", [255; 4]);
    assert_eq!(user.status("old")["crashes"], 1);
    let screen = user.types("afl-shim fuzz gate.wat check -o old -- -s 1 -E 1");
    screen.exits(1).shows("Still reproducing: 1 of 1");
}

#[test]
fn the_folder_of_another_target_is_refused_by_name_unless_it_was_only_the_default() {
    let user = User::new().with_gate(HARMLESS);
    user.write("other.wat", modules::gate(HARMLESS));
    user.types("afl-shim fuzz gate.wat check -- -E 1").exits(0);
    let screen = user.types("afl-shim fuzz other.wat check -o out");
    screen.refuses(&["out belongs to gate.wat, not other.wat"]);
    let screen = user.types("afl-shim fuzz gate.wat --call 'check(1 + @i32())' -o out");
    screen.refuses(&["out belongs to gate.wat with another harness"]);
    let screen = user.types("afl-shim fuzz other.wat check -- -E 1");
    screen.exits(0).shows("other.wat in out-other\n");
}

#[test]
fn after_sigkill_the_same_command_resumes_with_every_finding() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(CRASH);
        let fuzz = "afl-shim fuzz gate.wat check 1 -j 2";
        let job = user.starts(fuzz);
        let first = user.waits_for_fuzzer("out/default", None);
        wait_until("it finds the crash", || user.contents(FINDINGS).iter().any(|input| !input.is_empty()));
        job.stop(Signal::SIGKILL);
        wait_until("the instances stop too", || user.processes().is_empty());
        let findings = user.contents(FINDINGS);

        let job = user.starts(fuzz);
        user.waits_for_fuzzer("out/default", Some(first));
        job.stop(Signal::SIGINT).exits(1).shows("Resuming out");
        let kept = user.contents(FINDINGS);
        assert!(findings.iter().all(|finding| kept.contains(finding)));
    }
}
