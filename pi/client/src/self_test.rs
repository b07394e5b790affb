//! Inputs whose results the architecture fixes, so that they hold on a board as in QEMU.

use anyhow::Result;
use pi_protocol::{
    CODE_ADDRESS, Ending, GUEST_CORES, OnFault, Report, RunSettings, SCRATCH_ADDRESS, Start, State, class,
};

use crate::{Answer, Board, explain, inputs};

struct Case {
    name: &'static str,
    words: &'static [u32],
    ending: Ending,
    class: Option<u8>,
    /// Turns the zero start state, with PC past the words, into the state expected.
    expect: fn(&mut State),
}

const fn completes(name: &'static str, words: &'static [u32], expect: fn(&mut State)) -> Case {
    Case { name, words, ending: Ending::Completed, class: None, expect }
}

/// The last word faults.
const fn faults(name: &'static str, words: &'static [u32], class: u8, expect: fn(&mut State)) -> Case {
    Case { ending: Ending::Faulted, class: Some(class), ..completes(name, words, expect) }
}

const CASES: &[Case] = &[
    completes("an empty input changes nothing", &[], |_| {}),
    // mov x0, #42; add x1, x0, x0, lsl #1; mul x2, x0, x1
    completes("arithmetic", &[0xd280_0540, 0x8b00_0401, 0x9b01_7c02], |state| {
        state.x[..3].copy_from_slice(&[42, 126, 5292]);
    }),
    // The same place as the last case's code: a stale instruction cache would give 42.
    // mov x0, #7
    completes("new code replaces old", &[0xd280_00e0], |state| state.x[0] = 7),
    // cmp x0, x0; msr daifset, #0xf
    completes("flags", &[0xeb00_001f, 0xd503_4fdf], |state| state.pstate |= 0x6000_03c0),
    // fmov d0, #1.5; fadd d1, d0, d0
    completes("floating point", &[0x1e6f_1000, 0x1e60_2801], |state| {
        (state.v[0][0], state.v[1][0]) = (1.5f64.to_bits(), 3f64.to_bits());
    }),
    // mov x0, #42; str x0, [sp, #-16]!; ldr x1, [sp]
    completes("memory", &[0xd280_0540, 0xf81f_0fe0, 0xf940_03e1], |state| {
        let mut page = *Start::Zero.scratch();
        state.sp -= 16;
        page[(state.sp - SCRATCH_ADDRESS) as usize / 8] = 42;
        (state.x[0], state.x[1], state.scratch) = (42, 42, pi_protocol::digest(&page));
    }),
    // ldur x1, [sp, #-16]
    completes("memory is reset", &[0xf85f_03e1], |_| {}),
    // mov x0, #1; msr tpidr_el1, x0; mrs x1, tpidr_el1
    completes("a system register", &[0xd280_0020, 0xd518_d080, 0xd538_d081], |state| {
        state.x[..2].fill(1);
    }),
    // mrs x1, tpidr_el1
    completes("system registers are reset", &[0xd538_d081], |_| {}),
    // mrs x0, cntvct_el0
    completes("the counter stands still", &[0xd53b_e040], |state| state.x[0] = 0x1234_5678),
    // 1: add x0, x0, #1; cmp x0, #100; b.ne 1b
    completes("a loop", &[0x9100_0400, 0xf101_901f, 0x54ff_ffc1], |state| {
        state.x[0] = 100;
        state.pstate |= 0x6000_0000;
    }),
    Case {
        ending: Ending::Preempted,
        // msr daifset, #0xf; 1: add x0, x0, #1; b 1b
        ..completes("an endless loop is pre-empted", &[0xd503_4fdf, 0x9100_0400, 0x17ff_ffff], |state| {
            state.x[0] = u64::from(pi_protocol::STEP_BUDGET) / 2;
            state.pc = CODE_ADDRESS + 8;
            state.pstate |= 0x3c0;
        })
    },
    faults("an undefined instruction", &[0], class::UNDEFINED, |_| {}),
    faults("svc", &[0xd400_0001], class::SVC, |_| {}),
    faults("hvc", &[0xd400_0002], class::HVC, |_| {}),
    faults("brk", &[0xd420_0000], class::BRK, |_| {}),
    faults("wfi traps", &[0xd503_207f], class::WAIT, |_| {}),
    // msr sctlr_el1, x0
    faults("the MMU's controls trap", &[0xd518_1000], class::SYSTEM, |_| {}),
    // dc isw, x0
    faults("cache operations trap", &[0xd508_7640], class::SYSTEM, |_| {}),
    // mov x0, #0x80000; ldr x1, [x0]
    faults("the hypervisor is out of reach", &[0xd2a0_0100, 0xf940_0001], class::DATA_ABORT, |state| {
        state.x[0] = 0x8_0000;
    }),
    // adr x0, .; str x0, [x0]
    faults("the code is read-only", &[0x1000_0000, 0xf900_0000], class::DATA_ABORT, |state| {
        state.x[0] = CODE_ADDRESS;
    }),
];

pub struct Check {
    pub name: &'static str,
    pub core: u8,
    /// What was not as expected. Empty if the check passed.
    pub faults: Vec<String>,
}

/// Runs every case on every guest core.
pub fn run(board: &mut Board) -> Result<Vec<Check>> {
    let cases = GUEST_CORES.flat_map(|core| CASES.iter().map(move |case| (core, case)));
    let check = |(core, case): (u8, &Case)| {
        let settings = RunSettings { start: Start::Zero, on_fault: OnFault::Stop, core, log: false };
        let faults = match board.run(settings, &inputs::from_words(case.words))? {
            Answer::Answered(report) => case.faults(&report),
            Answer::Froze => vec![explain::FREEZE.to_owned()],
        };
        let name = case.name;
        Ok(Check { name, core, faults })
    };
    cases.map(check).collect()
}

impl Case {
    fn faults(&self, report: &Report) -> Vec<String> {
        let mut state = Start::Zero.state().clone();
        state.pc += 4 * (self.words.len() - usize::from(self.class.is_some())) as u64;
        (self.expect)(&mut state);
        let facts = |state: &State, ending: Ending, class: Option<u8>| {
            let mut facts = explain::registers(state);
            facts.push(("the ending".into(), ending.name().into()));
            facts.push(("the exception".into(), class.map_or("none", explain::class_name).into()));
            facts
        };
        let found = facts(&report.after, report.ending, report.exception.map(|e| e.class()));
        (found.into_iter().zip(facts(&state, self.ending, self.class)))
            .filter(|(found, expected)| found != expected)
            .map(|((name, found), (_, expected))| format!("{name} is {found}, not {expected}"))
            .chain(report.pace_matters.then(|| "stepping gave another result".to_owned()))
            .chain(report.breach.map(explain::breach))
            .collect()
    }
}
