//! One core's share of a sweep: each word is stepped alone, and only its verdict is kept.

use arrayvec::ArrayVec;
use pi_protocol::sweep::{Verdict, Words};
use pi_protocol::{CODE_ADDRESS, PAGE_WORDS, Start, class};

use crate::guest::{Cpu, Exit, Pace};

/// Hands `record` the verdicts in order. They do not depend on what registers or memory hold, so
/// a page of words shares one load and one reset.
pub fn sweep(cpu: &mut impl Cpu, words: Words, mut record: impl FnMut(Verdict)) {
    let start = Start::Pattern;
    let mut state = start.state().clone();
    let mut words = words.iter().peekable();
    cpu.set_pace(Pace::Stepped);
    while words.peek().is_some() {
        let page: ArrayVec<u32, PAGE_WORDS> = words.by_ref().take(PAGE_WORDS).collect();
        let mut verdicts = ArrayVec::<Verdict, PAGE_WORDS>::new();
        cpu.turn_page();
        cpu.load(&page);
        cpu.reset(start);
        for (pc, &word) in (CODE_ADDRESS..).step_by(4).zip(&page) {
            (state.pc, state.pstate) = (pc, start.state().pstate);
            let verdict = verdict(cpu.enter(&mut state), pc);
            verdicts.push(verdict);
            if verdict == Verdict::Ran {
                state.x = start.state().x;
                // Nothing is swapped here, so a system instruction may have moved the vectors.
                if word >> 24 == 0xd5 {
                    cpu.reset(start);
                }
            }
        }
        if cpu.take_breach().is_some() {
            verdicts.fill(Verdict::Breached);
        }
        verdicts.into_iter().for_each(&mut record);
    }
}

fn verdict(exit: Exit, pc: u64) -> Verdict {
    match exit {
        Exit::Exception(exception) if exception.pc == pc => match exception.class() {
            class::UNDEFINED => Verdict::Undefined,
            class::DATA_ABORT | class::DATA_ABORT_EL1 | class::SP_ALIGNMENT => Verdict::Ran,
            _ => Verdict::Trapped,
        },
        _ => Verdict::Ran,
    }
}
