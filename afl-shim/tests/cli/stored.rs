//! What users have stored with earlier releases still opens, and nothing in it is lost.
//!
//! The files in `stored/` were written or read by commit 471115c, and are never made again. Only the folders in front
//! of programs' names were taken out. The campaign is an archive, since the times of its files matter.

use std::fs;

use serde_json::{Value, json};
use test_support::repository;

use crate::user::User;

const KINDS: [&str; 3] = ["heap-overflow", "integer", "unreachable"];

fn user_with_stored_files() -> User {
    let user = User::new();
    for file in fs::read_dir(repository("afl-shim/tests/cli/stored")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), user.join(file.file_name())).unwrap();
    }
    user.types("tar --warning=no-timestamp -xzf campaign.tar.gz && gunzip subprocess_logs.jsonl.gz").exits(0);
    user
}

/// Later releases may add keys.
#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    for (key, value) in then.as_object().unwrap() {
        assert_eq!(&now[key], value, "{key} in {now}");
    }
}

#[test]
fn a_stored_campaign_has_its_figures_findings_and_coverage() {
    let user = user_with_stored_files();
    let figures = json!({
        "seconds": 4, "execs": 741, "screened": 7802, "edges": 13, "crashes": 4, "hangs": 1,
        "stability": 100.0, "queue": 4, "goals": 1, "instances": 1,
    });
    assert_holds(&user.status("out"), &figures);

    let findings = user.types("afl-shim triage out --json").exits(1).json();
    let mut crashes = Vec::from_iter(findings.iter().filter(|one| one["outcome"] == "crash").map(|one| &one["kind"]));
    crashes.sort_by_key(|kind| kind.as_str());
    assert_eq!(crashes, KINDS);
    assert_eq!(Vec::from_iter(findings.iter().map(|one| &one["state"])), ["confirmed"; 4]);

    let functions = user.types("afl-shim cov out --json").exits(0).json();
    let take = functions.iter().find(|function| function["name"] == "take").unwrap();
    assert!(take["edges_reached"].as_u64() >= Some(11), "{take}");
}

#[test]
fn a_stored_campaign_resumes() {
    let user = user_with_stored_files();
    let queue = user.contents("out/default/queue/*");
    let screen = user.types("afl-shim fuzz pantry.toml -o out --timeout 100 --no-screening -- -s 1 -E 900").exits(1);
    KINDS.into_iter().fold(screen, |screen, kind| screen.shows(kind)).shows("env.give_up").lacks("a new build");
    let status = user.status("out");
    assert_holds(&status, &json!({"findings": 4, "screened": 7802, "instances": 1}));
    assert!(status["execs"].as_u64() >= Some(900), "{status}");
    let kept = user.contents("out/default/queue/*");
    assert!(queue.len() == 4 && queue.iter().all(|entry| kept.iter().any(|now| now.first() == entry.first())));
}

#[test]
fn a_stored_harness_gives_the_same_outcomes() {
    let user = user_with_stored_files();
    for (input, then) in [
        ("", json!({"outcome": "rejected", "kind": "require"})),
        ("a", json!({"outcome": "ok", "results": ["102"]})),
        ("g", json!({"outcome": "goal"})),
        ("r", json!({"outcome": "rejected", "kind": "import"})),
        ("u", json!({"outcome": "crash", "kind": "unreachable"})),
    ] {
        user.write("input", input);
        assert_holds(&user.types("afl-shim run every_key.toml --input input --json").json()[0], &then);
    }
}

#[test]
fn a_stored_sd_log_has_the_same_entries() {
    let user = user_with_stored_files();
    let then = user.types("cat subprocess_logs.jsonl").json();
    let now = user.types("afl-shim pi logs subprocess_logs --json").exits(0).lacks("damaged").json();
    assert_eq!((now.len(), then.len()), (6, 6));
    now.iter().zip(&then).for_each(|(now, then)| assert_holds(now, then));
}

#[test]
fn a_stored_recording_replays() {
    let user = user_with_stored_files();
    user.types("afl-shim pi diff recording.jsonl pi:qemu").exits(0).shows("4 the same, 0 different");
}

#[test]
fn a_stored_sweep_resumes() {
    let user = user_with_stored_files();
    let then: Value = serde_json::from_slice(&fs::read(user.join("sweep.json")).unwrap()).unwrap();
    let screen = user.types("afl-shim pi sweep pi:qemu --mask fffff000=d65f0000 -o sweep.json --json");
    assert_holds(&screen.exits(1).shows("after 4,096 words").json()[0], &then);
}
