//! Starting and stopping afl-fuzz, whatever is in its way.

use std::fs;

use nix::sys::signal::Signal;
use test_support::{Afl, wait_until};

use crate::modules::{CRASH, HARMLESS, MAGIC};
use crate::user::{User, send};

/// The processes that afl-fuzz has started: its shims and the screener.
fn children_of(user: &User, parent: i32) -> Vec<i32> {
    let line = format!("\nPPid:\t{parent}\n");
    let is_child =
        |pid: &i32| fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains(&line));
    user.processes().into_iter().filter(is_child).collect()
}

fn segments_made_by(creator: i32) -> usize {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    table.lines().filter(|line| line.split_whitespace().nth(4) == Some(&creator.to_string())).count()
}

/// Stopped shims stand for ones that compile, or are in a long run. afl-fuzz waits for them without a look at its clock.
fn stall_shims(user: &User) {
    let fuzzer = user.waits_for_fuzzer("out/default", None);
    wait_until("the screener is at work", || user.join("out/default/shim/screened").exists());
    children_of(user, fuzzer).into_iter().for_each(|child| send(child, Signal::SIGSTOP));
}

#[track_caller]
fn assert_ended_in_good_order(user: &User) {
    let log = String::from_utf8_lossy(&user.contents("out/logs/default.log")[0]).into_owned();
    assert!(log.contains("We're done here"), "{log}");
    assert!(user.status("out")["execs"].as_u64() > Some(0));
    wait_until("no process is left", || user.processes().is_empty());
}

#[test]
fn the_time_limit_holds_while_afl_fuzz_waits_for_its_shims() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        let job = user.starts("afl-shim fuzz gate.wat check 1 -V 5");
        stall_shims(&user);
        job.finish().exits(0);
        assert_ended_in_good_order(&user);
        let seconds = user.status("out")["seconds"].as_u64().unwrap();
        assert!((5..8).contains(&seconds), "{afl:?}: {seconds}");
    }
}

#[test]
fn ctrl_c_ends_an_afl_fuzz_that_waits_for_its_shims_and_keeps_its_figures() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        let job = user.starts("afl-shim fuzz gate.wat check 1");
        stall_shims(&user);
        job.stop(Signal::SIGINT).exits(0);
        assert_ended_in_good_order(&user);
    }
}

#[test]
fn no_shared_memory_is_left_when_both_the_supervisor_and_afl_fuzz_are_killed() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        let job = user.starts("afl-shim fuzz gate.wat check 1");
        let fuzzer = user.waits_for_fuzzer("out/default", None);
        assert!(segments_made_by(fuzzer) >= 3);
        send(job.pid(), Signal::SIGSTOP);
        send(fuzzer, Signal::SIGKILL);
        job.stop(Signal::SIGKILL);
        wait_until("the segments are gone", || segments_made_by(fuzzer) == 0);
    }
}

#[test]
fn the_output_folder_may_have_any_name() {
    let names = ["'a@@b'", "README.txt.d", "$'-a,b;c:d %s\\n\\xff\\'\"\\\\'"];
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(CRASH);
        for name in names {
            for _ in ["new", "resumed"] {
                let screen = user.types(&format!("afl-shim fuzz gate.wat check 1 -o ./{name} -- -s 1 -E 500"));
                screen.exits(1).lacks("error").lacks("warning");
            }
            assert!(user.status(&format!("./{name}"))["screened"].as_u64() > Some(0), "{afl:?}: {name}");
        }
    }
}

#[test]
fn a_boards_mutator_loads_from_a_folder_whose_name_has_afls_separators() {
    let user = User::new();
    user.types("afl-shim fuzz pi:qemu -o 'a,b;c:d' -- -s 1 -E 20").exits(0);
}

#[test]
fn whatever_lies_in_a_queue_is_fuzzed_or_set_aside() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        let fuzz = "afl-shim fuzz gate.wat check 1 -- -s 1 -E 100";
        user.types(fuzz).exits(0);
        let litter = "cd out/default/queue && mkdir notes id:000900 .state/other && echo kept > notes/a && echo mine > mine \
                      && touch empty id:000901 .DS_Store .state/auto_extras/x && truncate -s 70M large && mkfifo pipe \
                      && ln -s absent id:000902 && mkdir -p ../../idle/queue/id:000000";
        user.types(litter).exits(0);
        user.types(fuzz).exits(0).shows("moved out/default/queue/notes to out/default/not-inputs/1");

        assert!(user.contents("out/default/queue/id*").contains(&b"mine\n".to_vec()));
        assert_eq!(user.contents("out/default/not-inputs/1/notes/a"), [b"kept\n"]);
        let set_aside = user.types("LC_ALL=C ls -A out/default/not-inputs/1 | xargs; ls out/idle/not-inputs/1").stdout;
        assert_eq!(set_aside, ".DS_Store empty id:000900 id:000902 large notes pipe\nid:000000\n");
    }
}

#[test]
fn a_warning_of_a_shim_reaches_the_user_once() {
    let user = User::new().with_gate(HARMLESS);
    let script = format!(
        "#!/bin/sh\nmkdir -p out/default/shim\necho 'afl-shim: warning: mind this' > out/default/shim/warnings.txt\nexec {:?} \"$@\"\n",
        Afl::Latest.path("afl-fuzz")
    );
    user.write("wrapper/afl-fuzz", script);
    let screen = user.types("chmod +x wrapper/*; SHIM_AFL_DIR=wrapper afl-shim fuzz gate.wat check 1 -- -s 1 -E 500");
    assert_eq!(screen.exits(0).stderr.matches("mind this").count(), 1);
}

#[test]
fn a_command_as_the_target_of_afl_fuzz_says_what_to_type() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(HARMLESS);
        user.write("in/seed", "1234");
        let variables = Afl::ENVIRONMENT.map(|(name, value)| format!("{name}={value}")).join(" ");
        for command in ["run", "fuzz", "status", "--help"] {
            let screen = user.types(&format!(
                "{variables} afl-fuzz -i in -o out -- afl-shim {command} gate.wat > log 2>&1; cat log"
            ));
            screen.shows(&format!("Leave out `{command}`, as in `afl-fuzz -i in -o out -- afl-shim TARGET`"));
        }
    }
}

#[test]
#[ignore = "accept"]
fn afl_5_02_solves_a_magic_value_at_full_stability_and_an_older_version_resumes_after_it() {
    let user = User::with(Afl::DebianUnstable);
    user.write("magic.wat", MAGIC);
    let fuzz = "AFL_NO_AUTODICT=1 afl-shim fuzz magic.wat check --no-screening";
    user.types(&format!("{fuzz} --no-cmplog -o without -- -s 1 -E 5000")).exits(0);
    user.types(&format!("{fuzz} -- -s 1 -E 5000")).exits(1).shows("arguments: 1994462271264369438").lacks("warning");
    assert_eq!(user.status("out")["stability"], 100.0);

    user.types("afl-shim fuzz magic.wat check -o screened -- -s 1 -E 500").lacks("error");
    assert!(user.status("screened")["screened"].as_u64() > Some(0));
    let older = Afl::Debian.folder();
    user.types(&format!("SHIM_AFL_DIR={older:?} {fuzz} -- -s 1 -E 1")).exits(1).lacks("error");
}
