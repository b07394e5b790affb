//! `pi sweep`, `pi diff` and `pi logs`, in QEMU.

use std::fs;

use nix::sys::signal::Signal;
use pi_client::disassembly::opcode_name;
use pi_client::emulator::Setup;
use pi_client::inputs;
use pi_protocol::sweep::{Verdict, decode_runs, encode_runs};
use pi_protocol::{Payload, Reply, Request, Run};
use serde_json::{Value, json};
use test_support::{CLANG, card, wait_until};

use crate::proxy::{Frame, Proxy};
use crate::user::User;

#[test]
fn a_sweep_groups_its_surprises() {
    let user = User::new();
    // ADD, with every shift; the last kind is reserved.
    let words = "--mask ff3f03ff=8b000020";
    user.types(&format!("afl-shim pi sweep pi:qemu {words}")).exits(0).shows("256 words: 64 undefined, 192 ran");
    let contrary = Proxy::start(&Setup::default(), |frame| {
        let Some(Reply::Swept(runs)) = Reply::decode(frame.payload) else { return frame.bytes() };
        let opposite = |verdict| if verdict == Verdict::Ran { Verdict::Undefined } else { Verdict::Ran };
        let (mut altered, mut payload) = (Payload::new(), Payload::new());
        encode_runs(
            decode_runs(runs).flat_map(|(verdict, count)| vec![opposite(verdict); count as usize]),
            &mut altered,
        );
        Reply::Swept(&altered).encode(&mut payload);
        Frame { payload: &payload, ..frame }.bytes()
    });
    let screen =
        user.types(&format!("afl-shim pi sweep pi:{} {words} -o other.json", contrary.port().display())).exits(1);
    let screen = screen.shows("and so does Armv8.0:\n  1000101111000000xxxxxx0000100000           64  from 0x8bc00020");
    screen.shows("but undefined:\n  10001011xx000000xxxxxx0000100000          192  from 0x8b000020  add x0, x1, x0");
    user.types("afl-shim pi sweep pi:qemu --range 0-ff -o sweep-qemu-*").refuses(&["is a sweep of ff3f03ff=8b000020"]);
    user.types("afl-shim pi sweep pi:qemu --mask 1=ff").refuses(&["bits outside the mask"]);
}

#[test]
fn a_killed_sweep_resumes() {
    let user = User::new();
    let mut requests = 0;
    let stalling = Proxy::start(&Setup::default(), move |frame| {
        requests += u32::from(matches!(Request::decode(frame.payload), Some(Request::Sweep(_))));
        // The first batch is late enough to be saved, and the later ones never end.
        if (1..3).contains(&requests) || requests > 3 { Vec::new() } else { frame.bytes() }
    });
    let words = "--mask 001fc3ff=001f4020 --json";
    let job = user.starts(&format!("afl-shim pi sweep pi:{} {words} -o part.json", stalling.port().display()));
    let done = || serde_json::from_slice::<Value>(&fs::read(user.join("part.json")).ok()?).ok()?["done"].as_u64();
    wait_until("a batch is saved", || done() > Some(0));
    job.stop(Signal::SIGKILL);

    let resumed =
        user.types(&format!("afl-shim pi sweep pi:qemu {words} -o part.json")).shows("after 3,072 words").json();
    assert_eq!(resumed, user.types(&format!("afl-shim pi sweep pi:qemu {words}")).shows("(100%)").json());
    assert_eq!(resumed[0]["done"], 1 << 15);
}

/// A board whose MADD is off by one, whose AESE does nothing, and whose RBIT is erratic.
fn faulty_board() -> Proxy {
    let (mut words, mut turns) = (Vec::new(), 0);
    Proxy::start(&Setup::default(), move |frame| {
        if let Some(Request::Run(run)) = Request::decode(frame.payload) {
            words = Run::words(&run).collect();
        }
        frame.with_report(|report| {
            let completed = report.trace.iter().filter(|step| step.class.is_none());
            for word in completed.map(|step| words[usize::from(step.slot)]) {
                turns += 1;
                match opcode_name(word).as_str() {
                    "madd" => report.after.x[word as usize % 32 % 31] += 1,
                    "aese" => report.after.v[0] = [0; 2],
                    "rbit" => report.after.x[0] = turns,
                    _ => {}
                }
            }
        })
    })
}

#[test]
fn diff_reduces_one_class_of_differences_and_leaves_out_the_rest() {
    const MADD: u32 = 0x9b04_0c01; // madd x1, x0, x4, x3
    const AESE: u32 = 0x4e28_4820;
    const RBIT: u32 = 0xdac0_0000;
    const FILLER: [u32; 3] = [0x9100_0442, 0, 0xf81f_0fe0];
    let (user, board) = (User::new(), faulty_board());
    for (name, words) in [("a", &[][..]), ("b", &[MADD]), ("c", &[AESE, MADD + 1]), ("d", &[AESE]), ("e", &[RBIT])] {
        user.write(&format!("corpus/{name}"), inputs::from_words(&[&FILLER, words, &FILLER].concat()));
    }
    let board = format!("pi:{}", board.port().display());

    let summary = &user.types(&format!("afl-shim pi diff pi:qemu {board} -i corpus --json")).exits(1).json()[0];
    assert_eq!((&summary["same"], &summary["not_repeatable"]), (&json!(1), &json!(1)), "{summary}");
    assert_eq!(summary["known"], json!({"cryptographic instructions, which a Pi 4 lacks": 1}));
    let [group] = &summary["groups"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(
        [&group["opcode"], &group["count"], &group["smallest"]],
        [&json!("madd"), &json!(2), &json!("010c049b")]
    );

    let reproducer = group["reproducer"].as_str().unwrap();
    let shown = user.types(&format!("cat {reproducer}; {CLANG} --target=aarch64-none-elf -c {reproducer}")).exits(0);
    shown.shows(".inst 0x9b040c01 // madd x1, x0, x4, x3").shows("ldr x4, =0x").lacks("ldr x2,");

    let replay = format!("afl-shim pi diff diff/recording.jsonl {board} --strict");
    user.types(&replay).exits(1).shows("aese differs in vectors").shows("madd differs in registers");
    user.types("afl-shim pi diff corpus/a pi:qemu").refuses(&["is not a recording"]);
}

#[test]
fn two_cores_agree() {
    let user = User::new();
    inputs::random(1, 100)
        .take(50)
        .enumerate()
        .for_each(|(name, input)| drop(user.write(&format!("corpus/{name}"), input)));
    user.types("afl-shim pi diff pi:qemu pi:qemu --second-core 3 -i corpus")
        .exits(0)
        .shows("core 3: 50 the same, 0 different");
}

#[test]
fn a_recording_of_format_1_stays_readable() {
    let user = User::new();
    let heading =
        r#"{"format":1,"target":"pi:/dev/ttyACM0","real_board":true,"start":"pattern","on_fault":"skip","core":1}"#;
    // ldr x0, [sp], said to have given 43.
    user.write(
        "old.jsonl",
        format!("{heading}\r\n{}\r\n\r\n", r#"{"name":"a","input":"e00340f9","result":"0000000002802b200401"}"#),
    );
    user.types("afl-shim pi diff old.jsonl pi:qemu").exits(1).shows("--reference").shows("x0: 0x2b | 0x");
    user.types(&format!(
        "grep -q 'ldr x0, =scratch + 0x800' diff/ldr-*.s && {CLANG} --target=aarch64-none-elf -c diff/ldr-*.s"
    ))
    .exits(0);
}

#[test]
fn logs_reads_what_a_campaign_recorded() {
    let user = User::new();
    card::with_log(&user, 100 << 10);
    let screen = user.types("afl-shim fuzz pi:qemu --sd-log --card card.img -- -E 300");
    screen.exits(0).shows("subprocess_logs on the card is full").shows("300 inputs: ");
    let entries =
        user.types("afl-shim pi logs card.img --json --extract inputs").exits(0).shows("0 with no result").json();
    assert!(entries.len() > 90, "{}", entries.len());
    let again = &user.types("afl-shim pi exec pi:qemu inputs/00000090 --json").json()[0];
    assert_eq!([&again["input"], &again["after"]], [&entries[89]["input"], &entries[89]["after"]]);
    assert_eq!(user.types("afl-shim pi logs card.img --last 2").exits(0).stdout.lines().count(), 2);
}
