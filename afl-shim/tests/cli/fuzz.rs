//! A first campaign.

use test_support::Afl;

use crate::modules::{self, CRASH, HARMLESS, MAGIC, PARSER, SPIN};
use crate::user::User;

#[test]
fn a_crash_is_found_and_the_summary_replays_it() {
    for afl in Afl::BOTH {
        let user = User::with(afl);
        user.write("it's a $gate.wat", modules::gate(CRASH));
        let target = r#""it's a \$gate.wat" --call 'check(@i32() * 1)' -o 'my out'"#;
        let screen = user.types(&format!("SHIM_ENGINE=wasmi afl-shim fuzz {target} -- -s 1 -E 2000"));
        let screen = screen.exits(1).shows("crash (unreachable)").lacks("warning");
        let [replay] = screen.replays()[..] else {
            panic!("expected one finding in {}", screen.stdout);
        };
        assert!(replay.contains("--engine=wasmi"), "{replay}");
        user.types(replay).exits(1).shows("crash (unreachable)");

        let status = user.status("'my out'");
        assert!(status["execs"].as_u64() >= Some(2000), "{status}");
        assert!(status["edges"].as_u64() > Some(1), "{status}");
        assert!(status["crashes"].as_u64() >= Some(1), "{status}");
        assert!(status["screened"].as_u64() > Some(0), "{status}");
        assert_eq!(status["hangs"], 0);
        assert_eq!(status["stability"], 100.0);
    }
}

#[test]
fn a_hang_is_filed_as_one_and_fuzzing_goes_on() {
    for afl in Afl::BOTH {
        let user = User::with(afl).with_gate(SPIN);
        let screen = user.types("afl-shim fuzz gate.wat check 1 --timeout 100 -- -s 1 -E 150");
        let screen = screen.exits(1).shows("0 crashes");
        user.types(screen.replays()[0]).exits(1).shows("hang");
        assert!(user.status("out")["execs"].as_u64() >= Some(150));
    }
}

#[test]
fn a_hang_on_the_path_of_a_slow_input_is_not_lost() {
    // Every x over 1000 takes the same edges, until its count runs out. Only the largest never do.
    let count_down = "(local.set $n (select (i64.const -1) (i64.const 30000000)
                                            (i32.eq (local.get $x) (i32.const -1))))
                      (loop (br_if 0 (i64.ne (i64.const 0)
                        (local.tee $n (i64.sub (local.get $n) (i64.const 1))))))";
    let module = modules::gate(count_down).replace("(result i32)", "(result i32) (local $n i64)");
    let user = User::new();
    user.write("gate.wat", module);
    let fuzz = "afl-shim fuzz gate.wat check 1 --no-cmplog --no-screening --until-finding -- -s 1 -t 10 -E 3000";
    user.types(fuzz).exits(1).shows("arguments: -1");
}

#[test]
fn comparison_feedback_is_on_unless_turned_off() {
    for afl in Afl::BOTH {
        let user = User::with(afl);
        user.write("magic.wat", MAGIC);
        let fuzz = "AFL_NO_AUTODICT=1 afl-shim fuzz magic.wat check --no-screening";
        user.types(&format!("{fuzz} --no-cmplog -- -s 1 -E 5000")).exits(0);
        let screen = user.types(&format!("{fuzz} -o with -- -s 1 -E 5000"));
        screen.exits(1).shows("arguments: 1994462271264369438");
    }
}

#[test]
fn a_seed_that_crashes_is_a_finding_and_fuzzing_still_starts() {
    let user = User::new();
    user.write("magic.wat", MAGIC);
    let fuzz = "afl-shim fuzz magic.wat check 0x1badc0de5ca1ab1e --no-cmplog --no-screening -- -s 1 -E 100";
    let screen = user.types(fuzz).exits(1).shows("1 seed crashed or hung");
    user.types(screen.replays()[0]).exits(1);
    assert!(user.status("out")["execs"].as_u64() >= Some(100));
}

#[test]
fn a_target_that_always_crashes_is_a_finding_and_no_campaign() {
    let user = User::new();
    user.write("bad.wat", r#"(module (func (export "f") (param i32) unreachable))"#);
    let screen = user.types("afl-shim fuzz bad.wat f").exits(1);
    screen.shows("cannot start").shows("crash (unreachable)");
}

#[test]
fn seeds_that_get_nowhere_are_pointed_out() {
    let user = User::new();
    user.write("parser.wat", PARSER);
    user.write("good/seed", "OK then");
    user.write("bad/seed", "no");
    let fuzz = |options: &str| {
        let line = format!("afl-shim fuzz parser.wat {options} -- -s 1 -E 50");
        user.types(&line).exits(0)
    };
    let parse = "--call '@require(parse(@input, @len))'";
    fuzz(&format!("{parse} -i good -o 1")).lacks("warning");
    fuzz(&format!("{parse} -i bad -o 2")).shows("every seed is rejected (require)");
    fuzz("--call 'ignore(@input, @len)' -i good -o 3").shows("the same edges as junk");
    fuzz(&format!("{parse} -o 4")).shows("made-up seeds");
}

#[test]
fn a_doubtful_rejection_comes_with_the_flag_that_decides() {
    let user = User::new();
    let import = r#"(module (import "host" "give up" (func $give_up))"#;
    let module = modules::gate("call $give_up unreachable").replace("(module", import);
    user.write("gate.wat", module);
    let screen = user.types("afl-shim fuzz gate.wat check 1 -- -s 1 -E 500");
    let flag = "--import 'host.give up=crash'";
    let screen = screen.exits(0).shows("(unknown-import)").shows(flag);
    let replay = screen.replays()[0];
    user.types(replay).exits(0).shows("rejected");
    user.types(&format!("{replay} {flag}")).exits(1);
}

#[test]
fn the_log_level_silences_all_but_the_summary() {
    let user = User::new().with_gate(HARMLESS);
    let screen = user.types("LOG_LEVEL=ERROR afl-shim fuzz gate.wat check -V 1");
    assert_eq!(screen.exits(0).shows("0 crashes, 0 hangs").stderr, "");
}

#[test]
fn the_summary_lists_a_fault_once_however_it_was_reached() {
    let user = User::new();
    let module = r#"(module
      (func $panic unreachable)
      (func $one_fault (if (i32.const 1) (then call $panic))) (func $another call $panic)
      (func (export "f") (param $x i32)
        (if (i32.eq (local.get $x) (i32.const 0)) (then call $one_fault))
        (if (i32.eq (local.get $x) (i32.const 1)) (then call $one_fault))
        call $another))"#;
    user.write("faults.wat", module);
    let screen = user
        .types("afl-shim fuzz faults.wat f")
        .exits(1)
        .shows("3 crashes")
        .shows("2 distinct findings")
        .shows("[2 inputs]");
    assert_eq!(screen.replays().len(), 2);
}
