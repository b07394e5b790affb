//! What inputs do, in QEMU.

use pi_client::{explain, inputs};
use pi_protocol::{CODE_ADDRESS, Changed, Ending, OnFault, PAGE_WORDS, Report, Run, RunSettings, Start, Step, class};

use crate::{qemu, run, run_with};

const MOV_X0_42: u32 = 0xd280_0540;
const ADD_X0_1: u32 = 0x9100_0400;
const UDF: u32 = 0;
const ZERO: RunSettings = RunSettings { start: Start::Zero, on_fault: OnFault::Skip, core: 1, log: false };

#[test]
fn each_instruction_is_traced_with_what_it_changed() {
    let words = [
        MOV_X0_42,
        0xd503_201f, // nop
        UDF,
        0xeb00_001f, // cmp x0, x0
        0xf81f_0fe0, // str x0, [sp, #-16]!
        0x9e67_0000, // fmov d0, x0
        0xf940_0001, // ldr x1, [x0]
        0x1400_0002, // b .+8
        UDF,
        0xd400_0021, // svc #1
    ];
    let step = |slot, class, changed| Step { slot, class, changed: Changed(changed) };
    let report = run_with(&mut qemu(), ZERO, &words);
    let expected = [
        step(0, None, 0b00001),
        step(1, None, 0),
        step(2, Some(class::UNDEFINED), 0),
        step(3, None, 0b00100),
        step(4, None, 0b10010),
        step(5, None, 0b01000),
        step(6, Some(class::DATA_ABORT), 0),
        step(7, None, 0),
        step(9, Some(class::SVC), 0),
    ];
    assert_eq!(report.trace[..], expected);
    assert_eq!((report.ending, report.exception_count), (Ending::Completed, 3));
}

#[test]
fn a_fault_is_skipped_or_ends_the_run() {
    let mut board = qemu();
    for (on_fault, ending, x0, pc) in
        [(OnFault::Skip, Ending::Completed, 43, 12), (OnFault::Stop, Ending::Faulted, 42, 4)]
    {
        let report = run_with(&mut board, RunSettings { on_fault, ..ZERO }, &[MOV_X0_42, UDF, ADD_X0_1]);
        assert_eq!((report.ending, report.after.x[0], report.after.pc), (ending, x0, CODE_ADDRESS + pc));
        let exception = report.exception.unwrap();
        assert_eq!((exception.syndrome, exception.pc), (0x0200_0000, CODE_ADDRESS + 4));
    }
}

#[test]
fn the_start_states_are_what_the_host_believes() {
    let mut board = qemu();
    for start in Start::ALL {
        assert_eq!(run_with(&mut board, RunSettings { start, ..ZERO }, &[]), Report::unchanged(start));
    }
    // add x0, x1, x2; mov x3, v0.d[1]; ldr x4, [sp]
    let after = run(&mut board, &[0x8b02_0020, 0x4e18_3c03, 0xf940_03e4]).after;
    let (before, scratch) = (Start::Pattern.state(), Start::Pattern.scratch());
    assert_eq!([after.x[0], after.x[3], after.x[4]], [before.x[1] + before.x[2], before.v[0][1], scratch[256]]);
}

#[test]
fn odd_lengths_run_the_whole_words_that_fit() {
    let mut board = qemu();
    let long = inputs::from_words(&[ADD_X0_1; 2 * PAGE_WORDS]);
    for (length, words) in [(0, 0), (3, 0), (7, 1), (4096, 1024), (4099, 1024), (8192, 1024), (8, 2)] {
        let report = board.run(ZERO, &long[..length]).unwrap().required().unwrap();
        assert_eq!((report.ending, report.after.x[0], report.exception), (Ending::Completed, words, None), "{length}");
    }
}

#[test]
fn exceptions_are_put_in_words() {
    let mut board = qemu();
    for (words, ending, text) in [
        (&[MOV_X0_42, 0xf900_0000][..], Ending::Completed, "data abort writing 0x2a: not mapped"),
        (&[0x1000_0000, 0xf900_0000], Ending::Completed, "data abort writing 0x10000000: not permitted"),
        (&[0xd538_1000], Ending::Completed, "trapped system instruction reading S3_0_C1_C0_0"),
        // msr vbar_el1, x0, which the hypervisor swaps
        (&[0xd518_c000], Ending::Completed, "trapped system instruction writing S3_0_C12_C0_0"),
        (&[0xd400_0fe3], Ending::Completed, "secure monitor call 0x7f"),
        // br x0
        (&[0xd61f_0000, MOV_X0_42], Ending::Strayed, "instruction abort fetching 0x0: not mapped"),
        // mov x0, sp; br x0
        (&[0x9100_03e0, 0xd61f_0000], Ending::Strayed, "instruction abort fetching 0x10010800: not permitted"),
        // adr x0, .+2; br x0
        (&[0x5000_0000, 0xd61f_0000], Ending::Strayed, "misaligned PC"),
        // b .+64, into the zeros after the input
        (&[0x1400_0010], Ending::Strayed, "undefined instruction"),
    ] {
        let report = run_with(&mut board, ZERO, words);
        assert_eq!((report.ending, explain::exception(&report.exception.unwrap()).as_str()), (ending, text));
        assert!(!report.pace_matters, "{text}");
    }
}

#[test]
fn the_result_is_that_of_full_speed() {
    // ldxr x0, [sp]; stxr w1, x0, [sp]: an exception in between, as a step is, fails the store.
    let report = run_with(&mut qemu(), ZERO, &[0xc85f_7fe0, 0xc801_7fe0]);
    assert_eq!((report.after.x[1], report.pace_matters), (0, true));
}

#[test]
fn a_reply_depends_on_neither_history_nor_core() {
    let inputs: Vec<_> = inputs::random(1, 100).take(300).collect();
    let (mut forwards, mut backwards) = (qemu(), qemu());
    let settings = RunSettings::default();
    let expected: Vec<_> = inputs.iter().map(|input| forwards.run(settings, input).unwrap()).collect();
    for (turn, (input, expected)) in inputs.iter().zip(&expected).rev().enumerate() {
        let core = 1 + turn as u8 % 3;
        assert_eq!(&backwards.run(RunSettings { core, ..settings }, input).unwrap(), expected);
    }
}

#[test]
fn an_input_costs_under_half_the_bytes_of_whole_states() {
    let mut board = qemu();
    let before = board.traffic();
    for input in inputs::random(1, 100).take(200) {
        let report = board.run(RunSettings::default(), &input).unwrap().required().unwrap();
        assert!(explain::json(Run::new(RunSettings::default(), &input), &report)["after"]["v31"].is_string());
    }
    let after = board.traffic();
    let bytes = (after.bytes - before.bytes) / 200;
    // Even states of only X0 to X30, SP and PC would not change that.
    assert!(bytes <= (100 + 2 * 33 * 8) / 2, "{bytes}");
}
