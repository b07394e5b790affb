//! Runs one input, in two passes from the same start.
//!
//! The first pass steps. It records what each instruction does, and its budget, counted in
//! instructions, decides whether the input ends. The second runs an input that ends at full speed,
//! as real programs run, and gives the result. Its timer is only a safety net: if that keeps
//! expiring, the first pass's result stands, so a reply never depends on a clock.

use arrayvec::ArrayVec;
use pi_protocol::{
    Breach, CODE_ADDRESS, Changed, Ending, Exception, MAX_TRACE_STEPS, OnFault, PAGE_WORDS, Report, Run, STEP_BUDGET,
    Start, State, Step, class,
};

use crate::swap::{self, StandIn};

/// The timer of each try at full speed. The longest input needs microseconds on a board.
const FULL_SPEED_MILLIS: [u32; 4] = [5, 20, 80, 320];

/// In the syndrome of a trapped wait: it was WFE, not WFI.
const WAS_WFE: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Stepped,
    FullSpeed { millis: u32 },
}

/// Why the guest gave the core back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Stepped,
    TimerExpired,
    Exception(Exception),
}

/// A core with a confined guest.
pub trait Cpu {
    /// Fills the code page with `words`, then zeros.
    fn load(&mut self, words: &[u32]);

    /// Puts other memory behind the code page, ahead of a [`Cpu::load`]. QEMU is slow to forget a
    /// page full of translated words, and has dropped them for free by the time that page comes back.
    fn turn_page(&mut self) {}

    /// Resets everything that a guest can write, except what [`Cpu::enter`] takes from its state.
    fn reset(&mut self, start: Start);

    /// Starts the timer for [`Pace::FullSpeed`], and stops it for [`Pace::Stepped`].
    fn set_pace(&mut self, pace: Pace);

    /// Runs from the general registers, PC and PSTATE of `state`, and updates those and SP. After
    /// an exception they are as the faulting instruction left them, with PC still on it.
    fn enter(&mut self, state: &mut State) -> Exit;

    /// Updates the vector registers, FPCR and FPSR of `state`.
    fn read_vectors(&self, state: &mut State);

    fn scratch_digest(&self) -> u64;

    /// Checks what the guest must not be able to change, and repairs it.
    fn take_breach(&mut self) -> Option<Breach>;
}

pub fn run(cpu: &mut impl Cpu, run: Run<'_>, report: &mut Report) {
    let words: ArrayVec<u32, PAGE_WORDS> = run.words().collect();
    let swapped = |&word: &u32| swap::stand_in(word).map_or(word, |_| swap::BREAKPOINT);
    cpu.load(&words.iter().map(swapped).collect::<ArrayVec<_, PAGE_WORDS>>());

    report.trace.clear();
    let (stepped_ending, stepped) = Pass::new(cpu, run, &words).stepped(&mut report.trace);
    let full_speed = (FULL_SPEED_MILLIS.iter())
        .take_while(|_| stepped_ending != Ending::Preempted)
        .find_map(|&millis| Pass::new(cpu, run, &words).full_speed(millis));
    cpu.set_pace(Pace::Stepped);

    report.pace_matters =
        (full_speed.as_ref()).is_some_and(|(ending, result)| *ending != stepped_ending || *result != stepped);
    let (ending, result) = full_speed.unwrap_or((stepped_ending, stepped));
    report.ending = ending;
    report.after = result.state;
    report.exception = result.first_exception;
    report.exception_count = result.exception_count;
    report.breach = cpu.take_breach();
}

#[derive(PartialEq, Eq)]
struct Progress {
    state: State,
    first_exception: Option<Exception>,
    exception_count: u32,
}

struct Pass<'a, C> {
    cpu: &'a mut C,
    words: &'a [u32],
    on_fault: OnFault,
    progress: Progress,
}

impl<'a, C: Cpu> Pass<'a, C> {
    fn new(cpu: &'a mut C, run: Run<'_>, words: &'a [u32]) -> Self {
        cpu.reset(run.settings.start);
        Self {
            cpu,
            words,
            on_fault: run.settings.on_fault,
            progress: Progress { state: run.settings.start.state().clone(), first_exception: None, exception_count: 0 },
        }
    }

    fn stepped(mut self, trace: &mut ArrayVec<Step, MAX_TRACE_STEPS>) -> (Ending, Progress) {
        self.cpu.set_pace(Pace::Stepped);
        let mut furthest = None;
        for _ in 0..STEP_BUDGET {
            if self.at_end() {
                break;
            }
            let before = self.progress.state.clone();
            let raised = match self.cpu.enter(&mut self.progress.state) {
                // QEMU reports a bad branch target ahead of the step. The next entry meets it again.
                Exit::Exception(exception) if exception.pc == before.pc => self.emulate(exception),
                _ => None,
            };
            self.cpu.read_vectors(&mut self.progress.state);
            self.progress.state.scratch = self.cpu.scratch_digest();

            let decoded = !before.in_aarch32() && !raised.is_some_and(|e| e.precedes_decoding());
            if let Some(slot) = self.slot(before.pc).filter(|_| decoded) {
                let step = Step {
                    slot: slot as u16,
                    class: raised.map(|exception| exception.class()),
                    changed: Changed::between(&before, &self.progress.state),
                };
                if Some(slot) > furthest || !trace.contains(&step) {
                    // A full trace leaves out the rest; the result is still whole.
                    let _ = trace.try_push(step);
                }
                furthest = furthest.max(Some(slot));
            }
            if let Some(ending) = raised.and_then(|exception| self.fault(exception)) {
                return (ending, self.progress);
            }
            // A branch to itself: the rest of the budget would change nothing.
            if self.progress.state.pc == before.pc && self.progress.state == before {
                break;
            }
        }
        let ending = match self.at_end() {
            true => Ending::Completed,
            false => Ending::Preempted,
        };
        (ending, self.progress)
    }

    /// `None` if the timer expired.
    fn full_speed(mut self, millis: u32) -> Option<(Ending, Progress)> {
        self.cpu.set_pace(Pace::FullSpeed { millis });
        let ending = loop {
            let Exit::Exception(exception) = self.cpu.enter(&mut self.progress.state) else {
                return None;
            };
            // What follows the input always faults, and that is how its end is noticed.
            if self.at_end() {
                break Ending::Completed;
            }
            if let Some(ending) = self.emulate(exception).and_then(|e| self.fault(e)) {
                break ending;
            }
        };
        self.cpu.read_vectors(&mut self.progress.state);
        self.progress.state.scratch = self.cpu.scratch_digest();
        Some((ending, self.progress))
    }

    /// AArch32 code never ends, since zeros are instructions to it.
    fn at_end(&self) -> bool {
        !self.progress.state.in_aarch32() && self.progress.state.pc == CODE_ADDRESS + 4 * self.words.len() as u64
    }

    fn slot(&self, pc: u64) -> Option<usize> {
        let slot = pc.checked_sub(CODE_ADDRESS)? / 4;
        (slot < self.words.len() as u64).then_some(slot as usize)
    }

    /// Carries out an instruction that the hypervisor stands in for. Returns what the guest is to see.
    fn emulate(&mut self, exception: Exception) -> Option<Exception> {
        let word = self.slot(exception.pc).map(|slot| self.words[slot]);
        let state = &mut self.progress.state;
        match (exception.class(), word.and_then(swap::stand_in)) {
            (class::BRK, Some(StandIn::Read { register, value })) => {
                if let Some(register) = state.x.get_mut(register) {
                    *register = value;
                }
            }
            (class::BRK, Some(StandIn::Trap { syndrome })) => {
                return Some(Exception { syndrome, ..exception });
            }
            // WFE traps only when no event is pending, which varies. It may always return at once.
            (class::WAIT, _) if exception.syndrome & WAS_WFE != 0 && !state.in_aarch32() => {}
            _ => return Some(exception),
        }
        state.pc += 4;
        None
    }

    /// Records the exception, and either ends the run or skips the instruction.
    fn fault(&mut self, exception: Exception) -> Option<Ending> {
        self.progress.first_exception.get_or_insert(exception);
        self.progress.exception_count += 1;
        if exception.precedes_decoding() || self.slot(exception.pc).is_none() {
            return Some(Ending::Strayed);
        }
        // In AArch32 the length of the instruction is not always known.
        if self.on_fault == OnFault::Stop || self.progress.state.in_aarch32() {
            return Some(Ending::Faulted);
        }
        self.progress.state.pc += 4;
        None
    }
}

#[cfg(test)]
mod tests {
    use pi_protocol::RunSettings;

    use super::*;

    /// Knows two instructions: 0 is undefined, and any other word is added to X0.
    #[derive(Default)]
    struct Adder {
        words: Vec<u32>,
        stepping: bool,
        expiries_to_come: usize,
        breach: Option<Breach>,
    }

    impl Cpu for Adder {
        fn load(&mut self, words: &[u32]) {
            self.words = words.to_vec();
        }

        fn reset(&mut self, _: Start) {}

        fn set_pace(&mut self, pace: Pace) {
            self.stepping = pace == Pace::Stepped;
        }

        fn enter(&mut self, state: &mut State) -> Exit {
            while let Some(&word @ 1..) = self.words.get((state.pc - CODE_ADDRESS) as usize / 4) {
                state.x[0] += u64::from(word);
                state.pc += 4;
                if self.stepping {
                    return Exit::Stepped;
                } else if self.expiries_to_come > 0 {
                    self.expiries_to_come -= 1;
                    return Exit::TimerExpired;
                }
            }
            Exit::Exception(Exception { syndrome: 0, pc: state.pc, address: 0 })
        }

        fn read_vectors(&self, _: &mut State) {}

        fn scratch_digest(&self) -> u64 {
            Start::Zero.state().scratch
        }

        fn take_breach(&mut self) -> Option<Breach> {
            self.breach.take()
        }
    }

    fn report_of(mut cpu: Adder) -> Report {
        let settings = RunSettings { start: Start::Zero, ..RunSettings::default() };
        let mut report = Report::unchanged(Start::Pattern);
        run(&mut cpu, Run::new(settings, &[1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0]), &mut report);
        report
    }

    #[test]
    fn a_timer_that_expires_on_a_short_input_changes_nothing() {
        let expected = report_of(Adder::default());
        assert_eq!((expected.ending, expected.after.x[0], expected.exception_count), (Ending::Completed, 3, 1));
        for expiries_to_come in [1, 2, usize::MAX] {
            assert_eq!(report_of(Adder { expiries_to_come, ..Adder::default() }), expected);
        }
    }

    #[test]
    fn a_breach_is_reported() {
        let breach = Some(Breach::GuardMemory);
        assert_eq!(report_of(Adder { breach, ..Adder::default() }).breach, breach);
    }
}
