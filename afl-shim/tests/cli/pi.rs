//! Fuzzing a Raspberry Pi 4, and `pi exec`, in QEMU.

use std::fs;

use pi_client::emulator::{Emulator, Setup};
use serde_json::json;
use test_support::{Afl, Fuzz, files_in, wait_until};

use crate::proxy::{Noise, Proxy};
use crate::user::{AFL_SHIM, User};

#[test]
fn exec_shows_the_states_and_the_exception() {
    let user = User::new();
    let screen = user.types("afl-shim pi exec pi:qemu '40 05 80 d2' 000000f9 --start zero");
    screen.exits(0).shows("mov x0, #0x2a").shows("0x0  0x2a").shows("data abort writing 0x2a: not mapped");

    user.write("input", [0x40, 0x05, 0x80, 0xd2, 0xff]);
    let result =
        &user.types("afl-shim pi exec pi:qemu input --json").exits(0).shows("ignoring the last 1 byte").json()[0];
    assert_eq!((&result["after"]["x0"], &result["exception"]), (&json!("0x2a"), &json!(null)));
    assert_eq!((&result["before"]["pc"], &result["before"]["x1"]), (&json!("0x10000000"), &result["after"]["x1"]));

    let line = r"printf '00000000400580d2\r\n\n# a loop\n00000014' | SHIM_TARGET=pi:qemu afl-shim pi exec --json --on-fault stop";
    let results = user.types(line).exits(0).json();
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["ending"])), ["faulted", "preempted"]);
    assert_eq!(results[0]["exception"]["description"], "undefined instruction");
}

#[test]
fn the_self_test_passes_unless_an_answer_is_wrong() {
    let user = User::new();
    user.types("afl-shim pi exec pi:qemu --self-test").exits(0).shows("63 of 63 known answers hold");
    let proxy = Proxy::start(&Setup::default(), |frame| frame.with_report(|report| report.pace_matters = true));
    let line = format!("afl-shim pi exec pi:{} --self-test", proxy.port().display());
    user.types(&line).exits(1).shows("FAILED: arithmetic on core 2").shows("0 of 63");
}

#[test]
fn slips_are_explained() {
    let user = User::new();
    for (line, causes) in [
        ("afl-shim pi exec pi:qemu 0xd2800540", &["write 400580d2"][..]),
        ("afl-shim pi exec pi:qemu absent.bin", &["neither a file nor hex"]),
        ("afl-shim pi exec /dev/ttyACM0 00", &["does not name a board", "pi:/dev/ttyACM0"]),
        ("afl-shim fuzz pi:absent", &["there is no absent", "plugged in"]),
        ("afl-shim fuzz pi:absent -j 2", &["-j 2 is refused", "one device"]),
        ("afl-shim fuzz pi:qemu --engine wasmi", &["is a board"]),
        ("afl-shim fuzz gate.wat --observer bit", &["board options need a board"]),
        ("SHIM_OBSERVER=bits afl-shim fuzz pi:qemu", &["SHIM_OBSERVER", "const or bit or value or behaviour"]),
        ("shim=$(command -v afl-shim); PATH= $shim run pi:qemu", &["qemu-system-aarch64", "not installed"]),
    ] {
        user.types(line).refuses(causes);
    }
    assert!(!user.join("out").exists());
}

#[test]
fn a_seeded_campaign_is_stable_repeatable_and_scored() {
    for afl in Afl::BOTH {
        let user = User::with(afl);
        let scores = ["one", "two"].map(|out| {
            let screen = user.types(&format!("afl-shim fuzz pi:qemu --seed 7 --input-length 40 -o {out} -- -E 600"));
            screen.exits(0).shows("600 inputs: bits ").shows("100% stability").shows("0 crashes, 0 hangs");
            pi_client::score::read_csv(&user.join(out).join("default/shim/score.csv")).unwrap()[..6].to_vec()
        });
        assert_eq!(scores[0], scores[1]);
        let queue = user.contents("one/default/queue/id*");
        assert!(queue.len() > 50 && queue.iter().all(|input| input.len() == 40));
        wait_until("QEMU has ended", || user.processes().is_empty());

        user.types("afl-shim pi blind pi:qemu -n 150 -o blind.csv")
            .exits(0)
            .shows("100 inputs: ")
            .shows("150 inputs: ");
        user.types("afl-shim pi plot one blind.csv").exits(0);
        assert_eq!(fs::read_to_string(user.join("score.svg")).unwrap().matches("<polyline").count(), 4);
    }
}

#[test]
fn observers_and_feedback_decide_what_is_kept() {
    let user = User::new();
    let [constant, bit, value, sets] = ["const", "bit", "value", "bit --feedback value"].map(|observer| {
        let out = observer.replace(' ', "");
        user.types(&format!("afl-shim fuzz pi:qemu --seed 1 --observer {observer} -o {out} -- -E 400")).exits(0);
        user.status(&out)["queue"].as_u64().unwrap()
    });
    assert!(constant == 1 && (2..=38).contains(&bit) && value > bit && sets > bit, "{constant} {bit} {value} {sets}");
}

#[test]
fn bare_afl_fuzz_files_nothing_on_a_noisy_link() {
    for afl in Afl::BOTH {
        let proxy = Proxy::start(&Setup::default(), Noise::new(1, 60).filter());
        let target = format!("pi:{}", proxy.port().display());
        let campaign =
            Fuzz::new(afl).input([0x40, 0x05, 0x80, 0xd2]).execs(300).env("SHIM_TARGET", target).run(AFL_SHIM, &[]);
        assert_eq!((campaign.crashes(), campaign.hangs(), campaign.stat("stability")), (vec![], vec![], 100.0));
        assert!(campaign.queue().len() > 5);
    }
}

#[test]
fn afls_tools_and_other_shims_share_one_device() {
    let (user, emulator) = (User::new(), Emulator::start(&Setup::default()).unwrap());
    let target = format!("pi:{}", emulator.port().display());
    user.write("in/seed", [0x40, 0x05, 0x80, 0xd2]);
    user.types(&format!("afl-shim env {target} --observer bit > settings")).exits(0).lacks("error");
    let beside = user.starts(&format!("afl-shim fuzz {target} -- -E 500"));
    for _ in 0..3 {
        user.types(". settings; afl-showmap -q -o map -- afl-shim < in/seed").exits(0);
        // That the run took place, and that X0 changed.
        assert_eq!(fs::read_to_string(user.join("map")).unwrap(), "000001:1\n000002:1\n");
    }
    beside.finish().exits(0).shows("100% stability");
}

#[test]
fn a_lost_link_is_no_finding() {
    let user = User::new();
    let mut frames = 0;
    let proxy = Proxy::start(&Setup::default(), move |frame| {
        frames += 1;
        if frames < 200 { frame.bytes() } else { Vec::new() }
    });
    let screen = user.types(&format!("afl-shim fuzz pi:{} --restart-wait 1", proxy.port().display()));
    screen.exits(2).shows("then restart it: waiting 1 s").shows("no answer from a board").shows("out/suspects/");
    assert_eq!(files_in(user.join("out/suspects")).len(), 1);
    assert!(user.contents("out/default/{crashes,hangs}*/id*").is_empty());
}
