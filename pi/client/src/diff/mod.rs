//! Replays recorded inputs on another target, and reduces each difference to its cause.

mod compare;
pub mod recording;
mod reproducer;

use std::collections::BTreeMap;

use anyhow::Result;
use pi_protocol::{Report, RunSettings};

pub use compare::{Case, known_difference};
use recording::Recorded;

use crate::{Answer, Board, disassembly, inputs};

const NOP: u32 = 0xd503_201f;
/// An input counts only if this many runs agree.
const RUNS: usize = 3;

/// A board, and how it runs inputs.
pub struct Side {
    pub board: Board,
    pub settings: RunSettings,
}

impl Side {
    fn run(&mut self, words: &[u32]) -> Result<Answer<Report>> {
        self.board.run(self.settings, &inputs::from_words(words))
    }

    /// `None` if the runs disagree. A freeze has been repeated already.
    pub fn run_repeatably(&mut self, words: &[u32]) -> Result<Option<Answer<Report>>> {
        let first = self.run(words)?;
        for _ in (1..RUNS).filter(|_| first != Answer::Froze) {
            if self.run(words)? != first {
                return Ok(None);
            }
        }
        Ok(Some(first))
    }
}

/// Inputs that differ in the same way, at the same opcode.
#[derive(Clone, Debug)]
pub struct Group {
    pub count: u64,
    /// The name of the input that `smallest` was reduced from.
    pub input: String,
    pub smallest: Case,
}

#[derive(Default)]
pub struct Findings {
    pub same: u64,
    pub not_repeatable: u64,
    /// By reason.
    pub known: BTreeMap<&'static str, u64>,
    /// By opcode, and by what differs.
    pub groups: BTreeMap<(String, Vec<&'static str>), Group>,
}

pub struct Comparison {
    /// Where the recording was made. Without it, inputs cannot be reduced.
    pub first: Option<Side>,
    pub second: Side,
    /// Also report what is known to differ between QEMU and a board.
    pub strict: bool,
    pub findings: Findings,
}

impl Comparison {
    pub fn add(&mut self, recorded: Recorded) -> Result<()> {
        let Recorded { name, words, answer } = recorded;
        if answer.is_some() && answer == Some(self.second.run(&words)?) {
            self.findings.same += 1;
            return Ok(());
        }
        let Some((first, second)) = answer.zip(self.second.run_repeatably(&words)?) else {
            self.findings.not_repeatable += 1;
            return Ok(());
        };
        let case = Case { words, answers: [first, second] };
        if case.answers[0] == case.answers[1] {
            self.findings.not_repeatable += 1;
            return Ok(());
        }
        let case = match self.without_known_differences(case)? {
            Ok(case) => self.reduce(case)?,
            Err(reason) => {
                *self.findings.known.entry(reason).or_default() += 1;
                return Ok(());
            }
        };
        let opcode = case.culprit(self.first.is_some()).map_or("(unknown)".to_owned(), disassembly::opcode_name);
        let new = Group { count: 0, input: name, smallest: case };
        let group = self.findings.groups.entry((opcode, new.smallest.aspects(self.strict))).or_insert(new.clone());
        let count = group.count + 1;
        if new.smallest.words.len() < group.smallest.words.len() {
            *group = new;
        }
        group.count = count;
        Ok(())
    }

    /// The case with such words replaced by NOPs, since they may hide another difference; or the
    /// reason why nothing is left of it.
    fn without_known_differences(&mut self, case: Case) -> Result<Result<Case, &'static str>> {
        if case.aspects(self.strict).is_empty() {
            return Ok(Err(compare::SYNDROME_DETAILS));
        }
        let Some(reason) = case.executed_words().find_map(known_difference).filter(|_| !self.strict) else {
            return Ok(Ok(case));
        };
        let plain = |&word: &u32| known_difference(word).map_or(word, |_| NOP);
        Ok(self.try_words(case.words.iter().map(plain).collect())?.ok_or(reason))
    }

    /// Removes ever shorter stretches of words for as long as the sides still differ.
    fn reduce(&mut self, mut case: Case) -> Result<Case> {
        let mut length = case.words.len().div_ceil(2);
        while length > 0 {
            let (mut start, before) = (0, case.words.len());
            while start < case.words.len() {
                let end = case.words.len().min(start + length);
                match self.try_words([&case.words[..start], &case.words[end..]].concat())? {
                    Some(smaller) => case = smaller,
                    None => start = end,
                }
            }
            length = if length == 1 && case.words.len() < before { 1 } else { length / 2 };
        }
        Ok(case)
    }

    /// The case, if both sides are at hand and differ on it repeatably.
    fn try_words(&mut self, words: Vec<u32>) -> Result<Option<Case>> {
        let Some(first) = &mut self.first else { return Ok(None) };
        let case = Case { answers: [first.run(&words)?, self.second.run(&words)?], words };
        let counts = !case.aspects(self.strict).is_empty()
            && (self.strict || case.executed_words().find_map(known_difference).is_none())
            && case.answers == [first.run(&case.words)?, self.second.run(&case.words)?];
        Ok(counts.then_some(case))
    }
}
