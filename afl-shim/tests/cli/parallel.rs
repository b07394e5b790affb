//! Several instances, and stopping them.

use std::fs;

use nix::sys::signal::Signal;
use test_support::{Afl, repository, wait_until};

use crate::modules::{HARMLESS, MAGIC};
use crate::user::{User, send};

fn segments_made_by(pid: i32) -> usize {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    let creator = |line: &str| line.split_whitespace().nth(4)?.parse().ok();
    table.lines().filter(|line| creator(line) == Some(pid)).count()
}

fn command_line(pid: i32) -> String {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline"));
    line.unwrap().replace('\0', " ")
}

fn cores(pid: i32) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mut lines = status.lines();
    let list = lines.find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    list.unwrap().trim().to_owned()
}

#[test]
fn a_dead_instance_is_restarted_and_a_signal_leaves_nothing_behind() {
    for (afl, signal) in Afl::BOTH.into_iter().zip([Signal::SIGINT, Signal::SIGTERM]) {
        let user = User::with(afl).with_gate(HARMLESS);
        let job = user.starts("afl-shim fuzz gate.wat check -j 2");
        let main = user.waits_for_fuzzer("out/default", None);
        let doomed = user.waits_for_fuzzer("out/secondary1", None);
        assert!(command_line(main).contains(" -M default "));
        assert!(command_line(doomed).contains(" -S secondary1 "));
        assert!(command_line(doomed).contains(" -p "));
        let [one, other] = [main, doomed].map(|pid| cores(pid).parse::<u32>().unwrap());
        assert_eq!(one != other, cores(job.pid()).contains(['-', ',']));
        assert!(segments_made_by(doomed) > 0);

        let screen = user.types("afl-shim fuzz gate.wat check");
        screen.refuses(&["out is in use"]);

        send(doomed, Signal::SIGKILL);
        let heir = user.waits_for_fuzzer("out/secondary1", Some(doomed));
        let screen = job.stop(signal).exits(0);
        screen.shows("restarting instance secondary1").shows("by 2 instances");
        wait_until("no process is left", || user.processes().is_empty());
        assert_eq!([main, doomed, heir].map(segments_made_by), [0; 3]);
        assert_eq!(user.contents("out/logs/*.log").len(), 2);
    }
}

#[test]
fn instances_with_roles_share_a_folder_but_not_a_name() {
    let user = User::new().with_gate(HARMLESS);
    let fuzz = "afl-shim fuzz gate.wat check";
    let jobs = ["WAFL_INSTANCE_ID=0", "MASTER_AFL_NODE=False WAFL_INSTANCE_ID=b"]
        .map(|role| user.starts(&format!("env {role} {fuzz}")));
    assert!(command_line(user.waits_for_fuzzer("out/0", None)).contains(" -M 0 "));
    assert!(command_line(user.waits_for_fuzzer("out/b", None)).contains(" -S b "));
    user.types(&format!("{fuzz} --instance b")).refuses(&["out/b is in use"]);
    user.types(fuzz).refuses(&["out is in use"]);
    for job in jobs {
        job.stop(Signal::SIGTERM).exits(0);
    }
}

#[test]
fn status_is_fresh_while_an_old_afl_fuzz_runs() {
    let user = User::with(Afl::Debian).with_gate(HARMLESS);
    let job = user.starts("afl-shim fuzz gate.wat check");
    user.waits_for_fuzzer("out/default", None);
    wait_until("status moves", || user.status("out")["execs"].as_u64() > Some(1000));
    // afl-fuzz itself would not have said so until a minute was up.
    assert!(user.status("out")["seconds"].as_u64() < Some(60));
    job.stop(Signal::SIGTERM).exits(0);
}

#[test]
#[ignore = "accept"]
fn a_find_crosses_to_the_other_instance_within_three_minutes() {
    for afl in Afl::BOTH {
        let user = User::with(afl);
        // Only the main has the comparison feedback that this takes.
        user.write("magic.wat", MAGIC.replace("unreachable", "nop"));
        let job = user.starts("env AFL_NO_AUTODICT=1 afl-shim fuzz magic.wat check -j 2 --no-screening");
        wait_until("the secondary has the main's find", || {
            !user.contents("out/secondary1/queue/*sync:default*").is_empty()
        });
        job.stop(Signal::SIGTERM).exits(0);
    }
}

#[test]
#[ignore = "accept"]
fn the_scripts_build_and_fuzz() {
    let user = User::new();
    let checkout = repository("");
    let checkout = checkout.display();
    let target = format!("'{checkout}examples/fibo.wat' naive 10 --until-finding");
    for (script, instances) in [("wafl.sh", 1), ("multi-processing.sh 2", 2)] {
        let screen = user.types(&format!("'{checkout}'{script} {target} -o out{instances}"));
        user.types(screen.exits(1).replays()[0]).exits(1);
        let logs = user.contents(&format!("out{instances}/logs/*"));
        assert_eq!(logs.len(), instances);
    }
    let screen = user.types(&format!("'{checkout}multi-processing.sh' {target}"));
    screen.exits(2).shows("usage");
}
